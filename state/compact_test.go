package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/model/kv"
)

// The model's histories have too few keys to fill a leaf of an index.
func TestScansStayInOrderAsManyKeysComeAndGo(t *testing.T) {
	const keys, seed = 16 * maxLeaf, 1
	random, f, m := rand.New(rand.NewPCG(seed, 0)), newFixture(t, kv.Spec{Engine: Memory}), model{rows: map[rowID]string{}}
	key := func() string { return stemOf(random.IntN(4)) + fmt.Sprint(random.IntN(keys/4)) }
	for round := range 24 {
		for range keys {
			k, value := key(), []byte("v")
			if deleting := round%8 >= 4; deleting != (random.IntN(20) == 0) {
				value = nil
			}
			must(t, f.Put(0, []byte(k), value))
			m.put(rowID{0, k}, value)
			f.Keep()
		}
		f.commit()
		one := stemRange(round % 4)
		for _, r := range []kv.Range{
			{}, {Reverse: true}, {From: []byte(key())}, {From: []byte(key()), To: []byte(key()), Reverse: true},
			one, {From: one.From, To: one.To, Reverse: true},
		} {
			for _, reader := range []kv.Reader{f.Backed, f.Committed()} {
				var got []string
				must(t, reader.Scan(r, func(key, _ []byte) bool {
					got = append(got, string(key))
					return true
				}))
				if want := m.keys(r); !slices.Equal(got, want) {
					t.Fatalf("seed %d, round %d: %T.Scan(%+v) gave %v, want %v", seed, round, reader, r, got, want)
				}
			}
		}
	}
}

func TestAValueThatWasReadOutlastsEvictionAndCompaction(t *testing.T) {
	for _, size := range []int{maxInline, maxInline + 1, maxPacked + 1} {
		f, want := newFixture(t, kv.Spec{Engine: Memory}), strings.Repeat("a", size)
		f.put(0, "k", want)
		f.commit()
		own, err := f.Get(0, []byte("k"))
		must(t, err)
		committed, err := f.Committed().Get(0, []byte("k"))
		must(t, err)
		for i := range 1000 {
			if f.put(0, fmt.Sprint(i), strings.Repeat("b", size)); i%100 == 0 {
				f.evict()
			}
		}
		equal(t, []string{string(own), string(committed)}, []string{want, want})
	}
}

func TestOverwrittenValuesAreFreedBeforeTheCommit(t *testing.T) {
	f := newFixture(t, kv.Spec{Engine: Memory})
	for i := range 2000 {
		f.put(0, "k", strings.Repeat("v", 100+i%2*900))
	}
	if spent := f.Backed.(*store).segments[0].arena.spent; spent > 2*minWaste {
		t.Fatalf("one value holds %d bytes", spent)
	}
}
