package state

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/levada-streams/levada/internal/model/kv"
)

func TestScansOfAStemFindItsRowsAmongManyLeaves(t *testing.T) {
	const seed, stems = 1, 2000
	f, random, want := newFixture(t, kv.Spec{Engine: Opener(Memory)}), rand.New(rand.NewPCG(seed, 0)), model{rows: map[rowID]string{}}
	for i := range 20_000 {
		stem := fmt.Sprintf("k%d\x00\x00", random.IntN(1+random.IntN(2)*stems)) // half of the rows share a stem
		key, value := fmt.Sprint(stem, random.IntN(500)), []byte("v")
		if random.IntN(4) == 0 {
			value = nil
		}
		must(t, f.Put(kv.Plain, []byte(key), value))
		want.put(rowID{kv.Plain, key}, value)
		if f.Keep(); i%5000 == 4999 {
			f.commit()
			f.flush()
			f.Trim(f.Usage().Cached / 2)
		}
		if i%40 == 0 {
			r := kv.Range{From: []byte(stem + "2"), To: []byte(stem + "8"), Reverse: i%80 == 0}
			var got []string
			must(t, f.Scan(r, func(key, _ []byte) bool {
				got = append(got, string(key))
				return true
			}))
			equal(t, got, want.keys(r))
		}
	}
}
