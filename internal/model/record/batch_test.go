package record_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/record"
)

func unpack(b *record.Batch) []record.Record {
	var records []record.Record
	for r := range b.All() {
		records = append(records, *r)
	}
	return records
}

// randomField is null, empty, or of a length on either side of a varint's first boundary.
func randomField(random *rand.Rand) []byte {
	lengths := []int{-1, 0, 1, 126, 127, 128, 300}
	n := lengths[random.IntN(len(lengths))]
	if n < 0 {
		return nil
	}
	return bytes.Repeat([]byte{byte(random.Uint32())}, n)
}

func randomRecord(random *rand.Rand) record.Record {
	times := []int64{record.NoTime, -1, 0, random.Int64N(1 << 42), record.EndOfTime}
	r := record.Record{
		Offset: random.Int64N(1 << 40), Time: times[random.IntN(len(times))],
		Key: randomField(random), Value: randomField(random),
	}
	for range random.IntN(3) {
		r.Headers = append(r.Headers, record.Header{Key: string(randomField(random)), Value: randomField(random)})
	}
	return r
}

func TestBatchGivesBackWhatWasAppendedAndNotCut(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		batch := record.NewBatch(random.IntN(100))
		var want []record.Record
		for range 10 {
			mark, size := batch.Mark(), batch.Size()
			var added []record.Record
			for range random.IntN(4) {
				r := randomRecord(random)
				batch.Append(&r)
				added = append(added, r)
			}
			if random.IntN(3) > 0 {
				want = append(want, added...)
			} else if batch.Cut(mark); batch.Size() != size {
				t.Fatalf("seed %d: size is %d after the cut, want %d", seed, batch.Size(), size)
			}
		}
		if diff := cmp.Diff(want, unpack(batch)); diff != "" || batch.Len() != len(want) {
			t.Fatalf("seed %d: Len is %d, want %d\n%s", seed, batch.Len(), len(want), diff)
		}
		cursor, keys := batch.Cursor(), make([][]byte, len(want)+1)
		if n := cursor.Keys(keys); n != len(want) {
			t.Fatalf("seed %d: %d keys, want %d", seed, n, len(want))
		}
		for i, r := range want {
			if !bytes.Equal(keys[i], r.Key) {
				t.Fatalf("seed %d: key %d is %q, want %q", seed, i, keys[i], r.Key)
			}
		}
		batch.Release() // the next seed may get it back, and must find it empty
	}
}

func TestNilBatchIsEmpty(t *testing.T) {
	var batch *record.Batch
	if cursor := batch.Cursor(); batch.Len() != 0 || batch.Size() != 0 || !cursor.Done() || unpack(batch) != nil {
		t.Error("a nil batch holds something")
	}
}

func TestAppendingToAKeyLeavesTheBatchAlone(t *testing.T) {
	want := []record.Record{{Key: []byte("key"), Value: []byte("value")}}
	var batch record.Batch
	batch.Append(&want[0])
	_ = append(unpack(&batch)[0].Key, "more"...)
	if diff := cmp.Diff(want, unpack(&batch)); diff != "" {
		t.Error(diff)
	}
}
