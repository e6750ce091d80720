package state

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/levada-streams/levada/internal/model/kv"
)

// runFile is segment 0 of an engine, and what it should hold.
type runFile struct {
	*testing.T
	*boltEngine
	want model
}

func newRunFile(t *testing.T) *runFile {
	f := &runFile{T: t, want: model{rows: map[rowID]string{}}}
	f.open(filepath.Join(t.TempDir(), "s"))
	t.Cleanup(func() { must(t, f.Close(false)) })
	return f
}

func (f *runFile) open(path string) {
	engine, err := Bolt(path)
	must(f, err)
	f.boltEngine = engine.(*boltEngine)
}

func (f *runFile) reopen() {
	must(f, f.Close(false))
	f.open(f.path)
}

func (f *runFile) write(values map[string][]byte) {
	var c Change
	for _, key := range slices.Sorted(maps.Keys(values)) {
		c.Rows = append(c.Rows, Row{Key: []byte(key), Value: values[key]})
		f.want.put(rowID{0, key}, values[key])
	}
	must(f, f.Write(c))
}

// fill writes one value, which may be nil, to a range of numbered keys.
func (f *runFile) fill(from, to int, value []byte) {
	values := map[string][]byte{}
	for n := from; n < to; n++ {
		values[stemOf(n)+"time"] = value
	}
	f.write(values)
}

func stemOf(n int) string { return fmt.Sprintf("w%05d\x00\x00", n) }

func stemRange(n int) kv.Range {
	return kv.Range{From: []byte(stemOf(n)), To: []byte(stemOf(n) + "z")}
}

func (f *runFile) scan(r kv.Range) (keys []string, err error) {
	err = f.Scan(0, r.From, r.To, r.Reverse, func(key, value []byte) bool {
		if keys = append(keys, string(key)); string(value) != f.want.rows[rowID{0, string(key)}] {
			f.Errorf("Scan gave %.20q for %q", value, key)
		}
		return true
	})
	return keys, err
}

func (f *runFile) check(r kv.Range) {
	f.Helper()
	got, err := f.scan(r)
	if want := f.want.keys(r); err != nil || !slices.Equal(got, want) {
		f.Fatalf("Scan(%q, %q, reverse: %t) = %q, %v; want %q", r.From, r.To, r.Reverse, got, err, want)
	}
}

func TestRunsMatchAModel(t *testing.T) {
	for seed := range 3 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			const stems = 300
			f, random := newRunFile(t), rand.New(rand.NewPCG(uint64(seed), 0))
			key := func() string { return stemOf(random.IntN(stems)) + "abcd"[:random.IntN(5)] }
			for round := range 50 {
				values, deleting := map[string][]byte{}, random.IntN(8)
				for range 1 << random.IntN(10) {
					values[key()] = bytes.Repeat([]byte{byte(round)}, random.IntN(1<<random.IntN(13)))
				}
				for range deleting * len(values) / 4 {
					values[key()] = nil
				}
				switch f.write(values); random.IntN(10) {
				case 0:
					f.reopen()
				case 1:
					f.shrinkFilters(f.filterBytes.Load() * random.Int64N(3) / 3)
				}
				f.check(kv.Range{Reverse: round%2 == 0})
				for i := range 20 {
					r, k := stemRange(random.IntN(stems)), key()
					if r.Reverse = i%2 == 0; i%4 < 2 {
						r.From, r.To = []byte(key()), []byte(key())
					}
					f.check(r)
					got, err := f.Get(0, []byte(k))
					if want, held := f.want.rows[rowID{0, k}]; err != nil || held != (got != nil) || string(got) != want {
						t.Fatalf("round %d: Get(%q) = %.20q, %v", round, k, got, err)
					}
				}
			}
		})
	}
}

func TestAHurryPutsOffMerging(t *testing.T) {
	f := newRunFile(t)
	f.hurry = true
	for round := range hurriedWidth / 2 {
		f.fill(10*round, 10*round+10, []byte("v"))
	}
	equal(t, len(f.runs(0)), hurriedWidth/2)
	f.hurry = false
	must(t, f.Write(Change{}))
	equal(t, len(f.runs(0)), 1)
}

func TestRunsStayFewAndFreeWhatIsGone(t *testing.T) {
	f := newRunFile(t)
	rows := func() (n int64) {
		for _, r := range f.runs(0) {
			n += r.rows
		}
		return n
	}
	for round := range 40 {
		if f.fill(10*round, 10*round+10, []byte("new")); len(f.runs(0)) > 2*mergeWidth {
			t.Fatalf("%d writes left %d runs", round+1, len(f.runs(0)))
		}
	}
	for range 10 {
		if f.fill(0, 400, []byte("old")); rows() >= mergeWidth*400 {
			t.Fatalf("400 keys take %d rows", rows())
		}
	}
	f.fill(0, 400, nil)
	f.fill(0, 400, nil)
	equal(t, rows(), 0)
	must(t, f.Write(Change{}))
	equal(t, f.buckets(), 1)
}

func (f *runFile) buckets() (n int) {
	must(f, f.view(func(tx *bbolt.Tx) error {
		return tx.ForEach(func([]byte, *bbolt.Bucket) error {
			n++
			return nil
		})
	}))
	return n
}

func TestAMergeOfManyStepsSurvivesACrashBetweenThem(t *testing.T) {
	const keys = 1000
	f, value := newRunFile(t), make([]byte, stepBytes/keys)
	for i := range mergeWidth - 1 {
		f.fill(i*keys, (i+1)*keys, value)
	}
	w := f.newWriter(mergeWidth * keys)
	must(t, f.update(nil, func(tx *bbolt.Tx, _ *manifest) error {
		rest, err := w.copyStep(tx, f.runs(0), nil, false)
		equal(t, rest != nil, true)
		return err
	}))
	f.reopen()
	f.check(kv.Range{})
	f.fill(2*keys+keys/2, 3*keys+keys/2, bytes.Repeat([]byte("v"), len(value))) // takes the unfinished run's id
	equal(t, len(f.runs(0)), 1)
	f.check(kv.Range{})
	f.reopen()
	f.check(kv.Range{Reverse: true})
}

// A wrecked engine refuses each read that reaches its file.
func TestFewReadsOfWhatIsAbsentReachTheFile(t *testing.T) {
	const keys = 2000
	f, values := newRunFile(t), map[string][]byte{}
	for n := range keys {
		values[stemOf(2*n)+"time"] = []byte("v")
	}
	f.write(values)
	for range 2 {
		f.wrecked.Store(true)
		reached := 0
		for n := range keys {
			if _, err := f.Get(0, []byte(stemOf(2*n)+"another time")); err != nil {
				reached++
			}
			if _, err := f.scan(stemRange(2*n + 1)); err != nil {
				reached++
			}
		}
		if reached > 2*keys/20 {
			t.Fatalf("%d of %d reads reached the file", reached, 2*keys)
		}
		_, err := f.scan(stemRange(2))
		wantError(t, err, kv.ErrDamaged)
		f.wrecked.Store(false)
		f.reopen()
	}
}

func TestAScanDoesNotStepOverTheSameDeletionsTwice(t *testing.T) {
	f := newRunFile(t)
	f.fill(0, 1000, []byte("v"))
	f.fill(0, 100, nil)
	f.check(kv.Range{})
	f.wrecked.Store(true)
	f.check(kv.Range{To: []byte(stemOf(100))})
	f.wrecked.Store(false)
	f.fill(50, 51, []byte("again"))
	f.check(kv.Range{})
}

func TestALostBlockIsDamage(t *testing.T) {
	f := newRunFile(t)
	f.fill(0, 1000, []byte("v"))
	var lost []byte
	must(t, f.db.Load().Update(func(tx *bbolt.Tx) error {
		c := tx.Bucket(bucketName(f.lastRun)).Cursor()
		key, _ := c.Seek(appendRowKey(nil, []byte(stemOf(500))))
		lost = bytes.Clone(key[1:])
		return c.Delete()
	}))
	_, err := f.Get(0, lost)
	wantError(t, err, kv.ErrDamaged)
	for _, reverse := range []bool{false, true} {
		_, err = f.scan(kv.Range{Reverse: reverse})
		wantError(t, err, kv.ErrDamaged)
	}
	f.reopen()
	equal(t, len(f.stacks), 0)
}

func TestFiltersAreCountedAndKeepToAThirdOfTheLimit(t *testing.T) {
	f := newFixture(t, kv.Spec{})
	for n := range 10_000 {
		f.put(0, stemOf(n), "v")
	}
	f.commit()
	f.flush()
	filters := &f.Backed.(*store).engine.(*boltEngine).filterBytes
	whole := filters.Load()
	f.Trim(3 * whole)
	equal(t, filters.Load(), whole)
	f.Trim(2 * whole)
	equal(t, filters.Load(), whole/2)
	f.Trim(100)
	equal(t, f.Usage(), kv.Usage{Cached: 32})
	equal(t, len(dump(t, f, 0)), 10_000)
}

func TestAFlushSortsKeysThatStartAlike(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var keys [][]byte
	var order []ranked
	for i := range 3000 {
		key := []byte(strings.Repeat("\x00", random.IntN(80)))
		for range random.IntN(4) {
			key = append(key, byte(random.IntN(3)))
		}
		keys, order = append(keys, key), append(order, ranked{place: i})
	}
	sortByKey(order, func(place int) []byte { return keys[place] }, 0)
	equal(t, slices.IsSortedFunc(order, func(a, b ranked) int {
		return cmp.Or(bytes.Compare(keys[a.place], keys[b.place]), a.place-b.place)
	}), true)
}

func TestALargeWriteIsOneRunOfSeveralTransactions(t *testing.T) {
	const keys = 100
	f := newRunFile(t)
	f.fill(0, keys, make([]byte, 4*stepBytes/keys))
	equal(t, len(f.runs(0)), 1)
	must(t, f.view(func(tx *bbolt.Tx) error {
		equal(t, tx.ID() > 4, true)
		return nil
	}))
	rows := 0
	must(t, f.Scan(0, nil, nil, false, func(_, _ []byte) bool {
		rows++
		return true
	}))
	equal(t, rows, keys)
}
