// Package statetest checks that a storage engine keeps the contract of [state.Engine].
package statetest

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/state"
)

// TestEngine runs the conformance tests on engines from open, each at a new temporary path.
// An engine passes whether it keeps its data when it is reopened or forgets it,
// provided that its rows then match its checkpoint.
func TestEngine(t *testing.T, open state.Opener) {
	t.Helper()
	for _, test := range []struct {
		name string
		run  func(*subject)
	}{
		{"opens empty", opensEmpty},
		{"keeps unusual keys and values", keepsUnusualRows},
		{"follows random changes", followsRandomChanges},
		{"leaves returned values alone", leavesValuesAlone},
		{"reopens at a checkpoint", reopensAtCheckpoint},
		{"removes its data", removesData},
		{"reads during writes", readsDuringWrites},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := &subject{T: t, open: open, path: filepath.Join(t.TempDir(), "store"), want: rows{}}
			s.start()
			defer s.stop(false)
			test.run(s)
		})
	}
}

type (
	place struct {
		segment int64
		key     string
	}
	rows map[place]string
)

// subject is an engine, and what it should hold.
type subject struct {
	*testing.T
	open       state.Opener
	path       string
	engine     state.Engine
	want       rows
	checkpoint []byte
}

var segments = []int64{-1, 0, 1, 1 << 40}

func (s *subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *subject) start() {
	engine, err := s.open(s.path)
	s.must(err)
	s.engine = engine
}

func (s *subject) stop(remove bool) {
	if engine := s.engine; engine != nil {
		s.engine = nil
		s.must(engine.Close(remove))
	}
}

func (s *subject) write(c state.Change) {
	s.Helper()
	s.must(s.engine.Write(c))
	for _, r := range c.Rows {
		if at := (place{r.Segment, string(r.Key)}); r.Value == nil {
			delete(s.want, at)
		} else {
			s.want[at] = string(r.Value)
		}
	}
	maps.DeleteFunc(s.want, func(at place, _ string) bool { return slices.Contains(c.Drop, at.segment) })
	if c.Checkpoint != nil {
		s.checkpoint = c.Checkpoint
	}
}

func (s *subject) checkGet(at place) {
	s.Helper()
	got, err := s.engine.Get(at.segment, []byte(at.key))
	s.must(err)
	if want, held := s.want[at]; held != (got != nil) || string(got) != want {
		s.Fatalf("Get(%d, %.40q) = %.40q (nil: %t), want %.40q (nil: %t)", at.segment, at.key, got, got == nil, want, !held)
	}
}

func (s *subject) checkScan(segment int64, from, to []byte, reverse bool, limit int) {
	s.Helper()
	var got, want [][2]string
	for at, value := range s.want {
		if at.segment == segment && at.key >= string(from) && (to == nil || at.key < string(to)) {
			want = append(want, [2]string{at.key, value})
		}
	}
	slices.SortFunc(want, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
	if reverse {
		slices.Reverse(want)
	}
	want = want[:min(limit, len(want))]
	s.must(s.engine.Scan(segment, from, to, reverse, func(key, value []byte) bool {
		got = append(got, [2]string{string(key), string(value)})
		return len(got) < limit
	}))
	if !slices.Equal(got, want) {
		s.Fatalf("Scan(%d, %q, %q, reverse: %t), stopped after %d rows:\n got %.40q\nwant %.40q", segment, from, to, reverse, limit, got, want)
	}
}

func (s *subject) checkAll() {
	s.Helper()
	listed, checkpoint, err := s.engine.Contents()
	s.must(err)
	if !bytes.Equal(checkpoint, s.checkpoint) || (checkpoint == nil) != (s.checkpoint == nil) || !slices.IsSorted(listed) {
		s.Fatalf("Contents() = %v, %q; want sorted segments and %q", listed, checkpoint, s.checkpoint)
	}
	for at := range s.want {
		if !slices.Contains(listed, at.segment) {
			s.Fatalf("Contents() lists %v, without segment %d", listed, at.segment)
		}
		s.checkGet(at)
	}
	for _, segment := range segments {
		s.checkScan(segment, nil, nil, false, len(s.want)+1)
		s.checkScan(segment, nil, nil, true, len(s.want)+1)
	}
}

func row(key, value string) state.Row {
	return state.Row{Key: []byte(key), Value: []byte(value)}
}

func opensEmpty(s *subject) {
	s.checkAll()
	s.checkGet(place{0, "a"})
	s.write(state.Change{Rows: []state.Row{{Key: []byte("never written")}}, Drop: []int64{1}})
	s.checkAll()
}

func keepsUnusualRows(s *subject) {
	s.write(state.Change{Checkpoint: []byte{0}, Rows: []state.Row{
		row("", "empty key"), row("\x00", ""), row("\x00\x00", "\x00"), row("large", strings.Repeat("v", 1<<20)),
		row(strings.Repeat("x", kv.MaxKey), "long key"), row("\xff\xff", "last"),
	}})
	s.checkAll()
	for _, reverse := range []bool{false, true} {
		s.checkScan(0, nil, []byte{}, reverse, 9)
		s.checkScan(0, []byte{}, []byte{0}, reverse, 9)
		s.checkScan(0, []byte("z"), []byte("a"), reverse, 9)
	}
}

func followsRandomChanges(s *subject) {
	random := rand.New(rand.NewPCG(1, 1))
	key := func(n int) []byte { return fmt.Appendf(nil, "%03d", n) }
	for round := range 40 {
		var c state.Change
		for _, segment := range segments {
			if random.IntN(12) == 0 {
				c.Drop = append(c.Drop, segment)
				continue
			}
			deletes := random.IntN(5) // in fourths
			for n, step := random.IntN(200), 1+random.IntN(8); n < 400; n += 1 + random.IntN(step) {
				r := state.Row{Segment: segment, Key: key(n)}
				if random.IntN(4) >= deletes {
					r.Value = bytes.Repeat(key(round), random.IntN(40))
				}
				c.Rows = append(c.Rows, r)
			}
		}
		if round%3 > 0 {
			c.Checkpoint = key(round)
		}
		s.write(c)
		s.checkAll()
		for range 20 {
			segment := segments[random.IntN(len(segments))]
			s.checkGet(place{segment, string(key(random.IntN(420)))})
			s.checkScan(segment, key(random.IntN(420)), key(random.IntN(420)), random.IntN(2) == 0, 1+random.IntN(30))
		}
	}
}

func leavesValuesAlone(s *subject) {
	s.write(state.Change{Rows: []state.Row{row("a", "first")}})
	got, err := s.engine.Get(0, []byte("a"))
	s.must(err)
	for range 5 {
		s.write(state.Change{Rows: []state.Row{row("a", "later")}})
		s.checkAll()
	}
	s.stop(true)
	if string(got) != "first" {
		s.Fatalf("a value that Get returned has become %q", got)
	}
}

func reopensAtCheckpoint(s *subject) {
	history := map[string]rows{"": {}}
	for i, c := range []state.Change{
		{Rows: []state.Row{row("a", "1"), row("b", "1"), {Segment: 1, Key: []byte("c"), Value: []byte("1")}}},
		{Rows: []state.Row{{Key: []byte("a")}, row("b", "2")}, Drop: []int64{1}},
	} {
		c.Checkpoint = []byte(strconv.Itoa(i))
		s.write(c)
		history[string(c.Checkpoint)] = maps.Clone(s.want)
	}
	s.stop(false)
	s.start()
	_, checkpoint, err := s.engine.Contents()
	s.must(err)
	if s.want, s.checkpoint = history[string(checkpoint)], checkpoint; s.want == nil {
		s.Fatalf("the checkpoint %q was never written", checkpoint)
	}
	s.checkAll()
}

func removesData(s *subject) {
	s.write(state.Change{Rows: []state.Row{row("a", "1")}, Checkpoint: []byte("1")})
	s.stop(true)
	s.start()
	s.want, s.checkpoint = rows{}, nil
	s.checkAll()
}

// readsDuringWrites reads a row that the writes leave alone, while they grow and split all that is around it.
func readsDuringWrites(s *subject) {
	steady := row("m", "steady")
	s.write(state.Change{Rows: []state.Row{steady}})
	done := make(chan struct{})
	var readers sync.WaitGroup
	defer readers.Wait()
	defer close(done)
	for range 2 {
		readers.Go(func() {
			for {
				got, err := s.engine.Get(0, steady.Key)
				var scanned string
				if err == nil {
					err = s.engine.Scan(0, steady.Key, []byte("n"), false, func(_, value []byte) bool {
						scanned += string(value)
						return true
					})
				}
				if err != nil || string(got) != "steady" || scanned != "steady" {
					s.Errorf("during a write, Get gave %q and Scan %q, with error %v", got, scanned, err)
					return
				}
				select {
				case <-done:
					return
				default:
					runtime.Gosched()
				}
			}
		})
	}
	for round := range 10 {
		var c state.Change
		for n := range 400 {
			c.Rows = append(c.Rows, row(fmt.Sprintf("%c%03d-%d", "az"[n/200], n, round), strings.Repeat("v", 100)))
		}
		s.write(c)
	}
	s.checkAll()
}
