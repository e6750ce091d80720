package serde_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/levada-streams/levada/serde"
)

// The fields have short names, so that the fuzzer soon moves a value from one to another.
type (
	scalars struct {
		A int64
		B uint8 `json:"b,omitempty"`
		C float64
		D float64 `json:"d,omitzero"`
		E bool
		K string `json:"k"`
		S string `json:"s,omitempty"`
		U uint64 `json:"a_b"`
		V int32  `json:"A_B"`
		W string `json:"é<"`
		X int    `json:"-"`
	}
	containers struct {
		A []int16
		B []bool
		C [2]float64
		D map[string]*containers `json:",omitempty"`
		E **string
		K map[int8]bool
		S []scalars `json:",omitzero"`
		U map[uint]string
		V [2]byte
	}
	Shared struct{ A, K, S string }
	mixed  struct {
		*Shared
		origin
		A time.Time
		B *time.Time `json:",omitempty"`
		C time.Duration
		D json.Number
		E time.Time `json:",omitzero"`
	}
	withMethods struct {
		A big.Int
		B *big.Rat
		C json.RawMessage
		D map[netip.Addr]int
		E netip.Addr `json:",omitzero"`
		K []ownStamp
		S *json.RawMessage `json:",omitempty"`
	}
	quoted struct {
		A int64   `json:",string"`
		C float64 `json:",string"`
		E *bool   `json:",string"`
		K string  `json:",string"`
	}
	// templated suits a template, and the three after it just fail to.
	templated struct {
		A int64
		K string `json:"k"`
		S struct {
			B bool
			C time.Duration
			K string
		}
		U struct{}
	}
	blobs    struct{ B, K []byte }
	numbered struct{ K json.Number }
	shouting struct{ K loud }
	twice    struct {
		A int
		B int `json:"A"`
	}
	loud   string
	narrow struct{ D float32 }
	open   struct {
		A any
		B []any `json:",omitempty"`
		C float64
		D map[string]any
		K string
	}
)

func (l loud) MarshalText() ([]byte, error) { return bytes.ToUpper([]byte(l)), nil }

func standardEncoding[T any](v T) ([]byte, error) {
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	err := e.Encode(&v)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

func standardDecoding[T any](text []byte) (v T, ok bool) {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	ok = json.Valid(text) && d.Decode(&v) == nil
	return v, ok
}

// agreement returns a check that a text, and then its value, come out as they do with encoding/json.
func agreement[T any]() func(*testing.T, []byte) {
	s := serde.JSON[T]()
	return func(t *testing.T, text []byte) {
		borrowed := bytes.Clone(text)
		got, err := s.Decode(borrowed)
		clear(borrowed)
		_, _ = s.Decode(bytes.ToUpper(text)) // overwrites any buffer that the decoder reuses
		want, ok := standardDecoding[T](text)
		if ok != (err == nil) || ok && !reflect.DeepEqual(got, want) {
			t.Fatalf("%q as %T is\n%+v, %v; want\n%+v, accepted: %t", text, got, got, err, want, ok)
		}
		if !ok {
			return
		}
		out, err := s.Encode(nil, got)
		standard, errStandard := standardEncoding(want)
		if ok := errStandard == nil && utf8.Valid(standard); ok != (err == nil) || ok && !bytes.Equal(out, standard) {
			t.Fatalf("%q as %T is encoded as\n%s, %v; want\n%s, %v", text, got, out, err, standard, errStandard)
		}
	}
}

func FuzzJSONText(f *testing.F) {
	for _, seed := range []string{
		`{"A":-9223372036854775808,"b":255,"C":1e-7,"d":3.4e38,"E":true,"k":"a\u00e9\ud83d\ude00\n<","a_b":18446744073709551615,"é<":"é"}`,
		`{"a":1,"A":null,"\u212a":"kelvin","ſ":"long s","A_b":3,"X":1,"-":2,"c":-0,"z":[{"y":[1.5e+3,"\"",null,false]}]}`,
		`{"k":"\ud800 \udc00\ud800 \u2028\u2029\ufffd \b\f\u007f"}`, "{\"k\":\"\xff\xe2\x80\",\"\xff\":1}", "{\"k\":\"\t\"}",
		`{"C":2.2250738585072011e-308,"d":16777217.0000000001}`, `{"C":1e999}`, `{"d":3.5e38}`, `{"A":1.0}`, `{"A":1e2}`, `{"b":-0}`, `{"b":256}`,
		`{"A":[1,2,3],"A":[null],"C":[1,2,3],"C":[4],"D":{"x":{"E":"s"},"x":{},"":null},"K":{"-1":true,"+2":null},"U":{"07":""},"V":[1]}`,
		`{"B":"AQ\nID","K":[1,2]}`, `{"d":7.038531e-26}`,
		`{"B":[true],"S":[{"A":1},{"k":"x"}],"S":[{"b":2}],"S":[{},{}],"E":null}`, `{"B":"AQ==","B":null}`, `{"B":""}`, `{"A":[],"D":{}}`,
		`{"A":"2025-04-03T14:05:06.789+02:00","B":"2025-04-03T4:05:06,1Z","C":5,"D":1.50,"K":"k","host":"h"}`,
		`{"A":"2025-04-03T14:05:06\u005a"}`, `{"E":"2025-04-03T14:05:06+24:00"}`, `{"D":"1e5"}`, `{"D":"x"}`, `{"D":""}`, `{"S":null}`,
		`{"A":123456789012345678901234567890,"B":"1/3","C":[ 1, "<` + "\u2028" + `" ],"D":{"::1":1,"10.0.0.1":2},"E":"::2","K":[[1,2]],"S":null}`,
		`{"A":"12","C":"1.5","E":"true","K":"\"x\""}`, `{"A":"+1"}`, `{"C":"NaN"}`, `{"C":"Inf"}`, `{"C":".5"}`, `{"E":"null"}`,
		`{"A":{"x":[1e400,0.10,{}],"x":"y"},"A":[true],"B":[null],"D":{"b":1,"a":2}}`,
		` null `, `[]`, `1`, `"2025-04-03T14:05:06Z"`, ``, `{} {}`, "{}\x00", "\ufeff{}", `{"A":1,}`, `{"z":01}`, `{"z":"\x"}`,
	} {
		f.Add([]byte(seed))
	}
	for _, value := range []string{
		`0`, `-0`, `-`, `01`, `-12`, `1.0`, `1e2`, `999999999999999999`, `9223372036854775808`, `-9223372036854775808`, `null`, `true`, `false`, `tru`, ` 1`,
		`""`, `"`, `"x"`, `"1"`, `"longer than a word"`, `"São Paulo, Brasil"`, `"one word\" and \\"`, `"one word\u00e9"`, "\"one word\x1f and more\"",
		"\"one word\xff\"", "\"\xe2\x80\"", "\"\u2028\x7f<\"",
	} {
		for _, form := range []string{
			`{"A":%s,"k":"x","S":{"B":true,"C":1,"K":""},"U":{}}`, `{"A":1,"k":%s,"S":{"B":true,"C":1,"K":""},"U":{}}`,
			`{"A":1,"k":"x","S":{"B":%s,"C":1,"K":""},"U":{}}`, `{"A":1,"k":"x","S":{"B":false,"C":1,"K":%s},"U":{}}`,
			`{"A":1,"k":"x","S":{"B":false,"C":1,"K":""},"U":{}}%s`, `{"A":1,"k":%s`, `{"A":%s`, `{"K":%s}`, `{"A":1,"A":%s}`,
		} {
			f.Add(fmt.Appendf(nil, form, value))
		}
	}
	checks := []func(*testing.T, []byte){
		agreement[scalars](), agreement[*containers](), agreement[mixed](), agreement[withMethods](), agreement[quoted](),
		agreement[blobs](), agreement[narrow](), agreement[open](), agreement[any](), agreement[map[string]float64](), agreement[time.Time](),
		agreement[templated](), agreement[numbered](), agreement[shouting](), agreement[twice](),
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, check := range checks {
			check(t, text)
		}
	})
}

// FuzzJSONValues reaches the values that text seldom does: any bits of a float, and strings that are not UTF-8.
func FuzzJSONValues(f *testing.F) {
	f.Add("plain", uint64(1))
	f.Add("\u2028<\x00\x7f\"\ufffd", math.Float64bits(1e21))
	f.Add("caf\xe9", math.Float64bits(1e-7))
	f.Add("", uint64(math.MaxUint64))
	type values struct {
		Scalars scalars
		Narrow  narrow
		Names   map[string]any
		At      time.Time
	}
	s, templates, check := serde.JSON[values](), serde.JSON[templated](), agreement[values]()
	f.Fuzz(func(t *testing.T, text string, bits uint64) {
		v := values{
			scalars{A: int64(bits), C: math.Float64frombits(bits), K: text, U: bits},
			narrow{math.Float32frombits(uint32(bits))},
			map[string]any{text: []byte(text), text[len(text)/2:]: bits, "\n": nil, "A": text},
			time.UnixMicro(int64(bits) >> 6).In(time.FixedZone("", int(int8(bits))*900)),
		}
		got, err := s.Encode([]byte("head"), v)
		want, errWant := standardEncoding(v)
		ok := errWant == nil && utf8.ValidString(text) && utf8.ValidString(text[len(text)/2:])
		if ok != (err == nil) || ok && string(got) != "head"+string(want) {
			t.Fatalf("%+v is encoded as\n%s, %v; want\n%s, %v", v, got, err, want, errWant)
		}
		check(t, want)

		flat := templated{A: int64(bits), K: text}
		got, err = templates.Encode([]byte("head"), flat)
		if want, _ = standardEncoding(flat); utf8.ValidString(text) != (err == nil) || err == nil && string(got) != "head"+string(want) {
			t.Fatalf("%+v is encoded as\n%s, %v; want\n%s", flat, got, err, want)
		}
	})
}
