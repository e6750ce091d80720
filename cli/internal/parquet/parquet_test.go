package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/levada-streams/levada/internal/files/rows"
)

func read(file []byte, o rows.Options) (got []string, err error) {
	err = Read(bytes.NewReader(file), int64(len(file)), "f", o, func(_ int, row []byte) error {
		got = append(got, string(row))
		return nil
	})
	return got, err
}

func write[T any](t *testing.T, values []T, options ...pq.WriterOption) []byte {
	t.Helper()
	var file bytes.Buffer
	w := pq.NewGenericWriter[T](&file, options...)
	_, err := w.Write(values)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// oneValue returns a file with one row, whose column v has the value.
func oneValue(t *testing.T, column pq.Node, value any) []byte {
	t.Helper()
	var file bytes.Buffer
	w := pq.NewWriter(&file, pq.NewSchema("", pq.Group{"v": column}))
	_, err := w.WriteRows([]pq.Row{{pq.ValueOf(value).Level(0, 0, 0)}})
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestEachType(t *testing.T) {
	const at = 1743688800
	for _, c := range []struct {
		column pq.Node
		value  any
		want   string
	}{
		{pq.Leaf(pq.BooleanType), true, `true`},
		{pq.Int(32), int32(-5), `-5`},
		{pq.Int(64), int64(math.MinInt64), `-9223372036854775808`},
		{pq.Uint(32), uint32(math.MaxUint32), `4294967295`},
		{pq.Uint(64), uint64(math.MaxUint64), `18446744073709551615`},
		{pq.Leaf(pq.FloatType), float32(0.1), `0.1`},
		{pq.Leaf(pq.DoubleType), math.NaN(), `"NaN"`},
		{pq.Leaf(pq.FloatType), float32(math.Inf(-1)), `"-Infinity"`},
		{pq.Decimal(2, 9, pq.Int32Type), int32(-5), `-0.05`},
		{pq.Decimal(2, 18, pq.Int64Type), int64(125050), `1250.50`},
		{pq.Decimal(0, 9, pq.Int32Type), int32(0), `0`},
		{pq.Decimal(3, 21, pq.FixedLenByteArrayType(9)), [9]byte{0xfe, 8: 1}, `-36893488147419103.231`},
		{pq.Date(), int32(-1), `"1969-12-31"`},
		{pq.Time(pq.Millisecond), int32(50400001), `"14:00:00.001"`},
		{pq.Timestamp(pq.Millisecond), int64(at * 1e3), `"2025-04-03T14:00:00.000Z"`},
		{pq.TimestampAdjusted(pq.Microsecond, false), int64(at*1e6 + 1), `"2025-04-03T14:00:00.000001"`},
		{pq.Timestamp(pq.Nanosecond), int64(-1), `"1969-12-31T23:59:59.999999999Z"`},
		{pq.Leaf(pq.Int96Type), deprecated.Int96{1, 1, 2440589}, `"1970-01-02T00:00:04.294967297Z"`},
		{pq.UUID(), [16]byte{1, 15: 0xff}, `"01000000-0000-0000-0000-0000000000ff"`},
		{pq.String(), "é\"\n", `"é\"\n"`},
		{pq.JSON(), `{"a": [1.50]}`, `{"a":[1.50]}`},
		{pq.Leaf(pq.ByteArrayType), []byte{0xff, 0}, `"/wA="`},
	} {
		got, err := read(oneValue(t, c.column, c.value), rows.Options{})
		if want := `{"v":` + c.want + `}`; err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("%v: got %s, %v; want %s", c.column.Type(), got, err, want)
		}
	}
}

type order struct {
	ID    int64            `json:"id"    parquet:"id,delta"`
	Note  *string          `json:"note"  parquet:"note,dict"`
	Buyer *buyer           `json:"buyer" parquet:"buyer"`
	Lines []line           `json:"lines" parquet:"lines,list"`
	Grid  [][]int32        `json:"grid"  parquet:"grid,list"`
	Fees  map[int32]string `json:"fees"  parquet:"fees"`
}

type buyer struct {
	Age *int32 `json:"age" parquet:"age"`
}

type line struct {
	Tags  []string `json:"tags"  parquet:"tags"`
	Buyer *buyer   `json:"buyer" parquet:"buyer"`
}

const seed = 5

// orders returns random ones, and their JSON.
func orders(t *testing.T, n int) (all []order, want []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	someone := func() *buyer { return []*buyer{nil, {}, {new(random.Int32())}}[random.IntN(3)] }
	for id := range n {
		o := order{ID: int64(id), Note: []*string{nil, new(""), new("gift")}[random.IntN(3)], Buyer: someone(), Lines: []line{}, Grid: [][]int32{}, Fees: map[int32]string{}}
		for range random.IntN(4) {
			o.Lines = append(o.Lines, line{[]string{"a", "b", "c"}[:random.IntN(4)], someone()})
			o.Grid = append(o.Grid, []int32{1, 2}[:random.IntN(3)])
		}
		for key := range random.Int32N(3) {
			o.Fees[key] = fmt.Sprint(random.Int32())
		}
		text, err := json.Marshal(o)
		if err != nil {
			t.Fatal(err)
		}
		all, want = append(all, o), append(want, string(text))
	}
	return all, want
}

var codecs = []compress.Codec{&pq.Uncompressed, &pq.Snappy, &pq.Gzip, &pq.Zstd, &pq.Lz4Raw, &pq.Brotli}

func TestNestedRowsAcrossPagesAndRowGroups(t *testing.T) {
	all, want := orders(t, 500)
	for _, codec := range codecs {
		for version := 1; version <= 2; version++ {
			file := write(t, all, pq.Compression(codec), pq.DataPageVersion(version), pq.PageBufferSize(512), pq.MaxRowsPerRowGroup(200))
			got, err := read(file, rows.Options{})
			if diff := cmp.Diff(want, got); diff != "" || err != nil {
				t.Fatalf("seed %d, %v, pages of version %d: %v\n%.2000s", seed, codec, version, err, diff)
			}
		}
	}
}

func TestDamageIsAnErrorOfTheFile(t *testing.T) {
	all, _ := orders(t, 30)
	random := rand.New(rand.NewPCG(seed, 0))
	for _, codec := range codecs {
		whole := write(t, all, pq.Compression(codec))
		if _, err := read(whole[:len(whole)/2], rows.Options{}); !strings.HasPrefix(fmt.Sprint(err), "f: the Parquet file lacks its footer") {
			t.Errorf("half a file: %v", err)
		}
		found := 0
		for range 300 {
			file := slices.Clone(whole)
			copy(file[random.IntN(len(file)):], [][]byte{{byte(random.Int32())}, {0xff, 0xff, 0xff, 0xff, 7}}[random.IntN(2)])
			got, err := read(file, rows.Options{})
			if errors.As(err, new(*rows.Error)) {
				found++
			} else if err != nil || len(got) != len(all) || slices.ContainsFunc(got, func(row string) bool { return !json.Valid([]byte(row)) }) {
				t.Errorf("seed %d, %v: %v, with the rows %s", seed, codec, err, got)
			}
		}
		if found < 100 {
			t.Errorf("seed %d, %v: only %d damaged files were refused", seed, codec, found)
		}
	}
}

func TestNoDamageMakesTheReaderAskForMuchMemory(t *testing.T) {
	type row struct {
		Number int32  `parquet:"number,delta,optional"`
		Kind   string `parquet:"kind,dict"`
		Name   string `parquet:"name,delta"`
		Note   string `parquet:"note"`
	}
	var all []row
	for i := range int32(40) {
		all = append(all, row{i * i % 7, fmt.Sprint(i * i % 5), fmt.Sprint("n", i*i), fmt.Sprint(i * i * i)})
	}
	for _, c := range []struct {
		codec   compress.Codec
		version int
	}{{&pq.Uncompressed, 1}, {&pq.Uncompressed, 2}, {&pq.Snappy, 2}, {&pq.Zstd, 1}} {
		whole := withoutChecksums(t, write(t, all, pq.Compression(c.codec), pq.DataPageVersion(c.version)))
		if got, err := read(whole, rows.Options{}); len(got) != len(all) {
			t.Fatal(err)
		}
		for at := range len(whole) - int(binary.LittleEndian.Uint32(whole[len(whole)-8:])) {
			file := slices.Clone(whole)
			copy(file[at:], []byte{0xfe, 0xff, 0xff, 0xff, 3}) // as a varint, about a billion
			before := allocated()
			_, err := read(file, rows.Options{})
			if asked := allocated() - before; asked > maxPage {
				t.Fatalf("%v, pages of version %d, damage at %d: %d MiB were asked for, and the error is %v", c.codec, c.version, at, asked>>20, err)
			}
		}
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// withoutChecksums sets each page's to zero, which stands for none, in a varint of the same length.
func withoutChecksums(t *testing.T, file []byte) []byte {
	t.Helper()
	opened, err := pq.OpenFile(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		t.Fatal(err)
	}
	end := int64(len(magic))
	for _, column := range opened.Metadata().RowGroups[0].Columns {
		end += column.MetaData.TotalCompressedSize
	}
	for at := len(magic); at < int(end); {
		var header format.PageHeader
		r := bytes.NewReader(file[at:])
		if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(r)).Decode(&header); err != nil {
			t.Fatal(err)
		}
		sum := binary.AppendVarint(nil, int64(header.CRC))
		copy(file[at+bytes.Index(file[at:], sum):], append(bytes.Repeat([]byte{0x80}, len(sum)-1), 0))
		at = len(file) - r.Len() + int(header.CompressedPageSize)
	}
	return file
}

func TestColumnsAreMatchedAsATablesAre(t *testing.T) {
	file := write(t, []struct {
		Price int32  `parquet:"Unit Price"`
		Name  []byte `parquet:"NAME"`
	}{{3, []byte("ana")}})
	o := rows.Options{Wanted: []rows.Wanted{{Name: "unit_price", By: "job:3"}}, Text: []string{"name"}, Kinds: new(rows.Kinds)}
	o.Kinds.Learn(strings.NewReader("name,unit_price\nbo,1\n"), "first.csv", o)
	if got, err := read(file, o); err != nil || !slices.Equal(got, []string{`{"name":"ana","unit_price":3}`}) {
		t.Errorf("got %s, %v", got, err)
	}
	_, err := read(file, rows.Options{Wanted: []rows.Wanted{{Name: "names", By: "job:3"}}})
	if want := `f: the file has no column "names", which job:3 names: did you mean "NAME"?`; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestTextThatIsNotUTF8NamesItsRowAndColumn(t *testing.T) {
	_, err := read(write(t, []struct{ S string }{{"a"}, {"\xff"}}), rows.Options{})
	if want := `f:2: column "S": "\xff" is not UTF-8, as text must be`; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
