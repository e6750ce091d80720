package actors_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan/delta"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// The rare jobs are frozen with the kinds of data that a job which stops at a quiet moment does not have.

// kind is a sort of row in a store.
type kind struct {
	store   string
	segment int64
	// key and value are how those start.
	key, value string
	fate       fate
}

type fate int

const (
	mayStay fate = iota
	// goes says that there is none once the job has had all its input.
	goes
	// isWork goes too. It is work that is yet to be done, with a value that says where to go on.
	isWork
)

func (k kind) matches(key, value []byte) bool {
	return strings.HasPrefix(string(key), k.key) && strings.HasPrefix(string(value), k.value) && (k.fate != isWork || len(value) > 0)
}

// lastWindow is the first segment of the last window that the job in SQL has had.
var lastWindow = time.Date(2025, 3, 2, 10, 30, 0, 0, time.UTC).Unix() / 60 * 8

var rareJobs = map[string][]kind{
	"rare-go/job": {
		{store: "suppress", key: "o", fate: goes},
		{store: "minutes", segment: kv.Metadata, key: "cutoff"},
		{store: "minutes", segment: kv.Metadata, key: "closed before"},
		{store: "changed", segment: kv.Metadata, key: "forgotten"},
		{store: "prices", segment: kv.Metadata, key: "expired before"},
		{store: "prices", segment: kv.Metadata, key: "expired", value: "\x80"},
	},
	"rare-pipeline/job.yaml": {
		{store: "rates", segment: 2}, {store: "rates", segment: 4},
		{store: "current", segment: 2}, {store: "current", segment: 3},
		{store: "teams", segment: 6, fate: isWork},
		{store: "visited", segment: 7, fate: goes}, {store: "visited", segment: 8},
		{store: "lately", segment: 13},
		{store: "tagged", segment: 15, fate: isWork},
		{store: "sold-subscriptions", segment: 1, fate: isWork},
		{store: "pairs", segment: kv.Metadata, key: "unfinished", fate: isWork},
		{store: "hops", segment: kv.Metadata, key: "unfinished", fate: isWork},
		{store: "slides", segment: anySegment, key: "d"},
		{store: "sessions", segment: kv.Metadata, key: "longest"},
		{store: "best-ranking", key: "s"}, {store: "best-ranking", segment: kv.Metadata, key: "unsettled"},
		{store: "rounds-to-events-low", segment: anySegment, key: "low"},
		{store: "running", segment: 6}, {store: "running", segment: 7},
		{store: "strides", segment: 5}, {store: "strides", segment: kv.Metadata, key: "ledger"},
	},
	"rare-sql/job.sql": {
		{store: "rows-shares-group", segment: 1, value: "!", fate: goes},
		{store: "rows-shares-group", segment: 4, fate: goes},
		{store: "rows-shares-errors", fate: goes},
		{store: "rows-owners", segment: 64, key: "r", fate: goes},
		{store: "rows-sales-group", segment: kv.Metadata, key: "chores", fate: isWork},
		{store: "rows-scores-over", segment: kv.Metadata, key: "chores", fate: isWork},
		{store: "rows-sold-join-shops", segment: kv.Metadata, key: "chores", fate: isWork},
		{store: "rows-most-join-counted", segment: lastWindow, key: "l"},
		{store: "rows-most-group", segment: lastWindow + 2},
		{store: "rows-ranks-over", segment: lastWindow + 1},
	},
}

const anySegment = -2

// The job in SQL has yet to read, from the repartition of this join's left side, a row that can have no partner and an error.
const haltedJoin = "rows-pets-join-homes"

// holds reports whether a changelog of the store ends with such a row.
func (s snapshot) holds(k kind) bool {
	for name, topic := range s.Topics {
		if !strings.HasSuffix(name, "-"+k.store+"-changelog") { // a rescale changes how it starts
			continue
		}
		for _, p := range topic.Partitions {
			found := map[string]bool{}
			for _, r := range p.Records {
				segment, key := kv.Plain, r.Key[1:]
				if r.Key[0] == 0x11 {
					segment, key = int64(binary.BigEndian.Uint64(key)), key[8:]
				} else if r.Key[0] != 0x10 {
					segment = kv.Metadata
				}
				found[string(r.Key)] = (segment == k.segment || k.segment == anySegment && segment >= 0) && r.Value != nil && k.matches(key, r.Value)
			}
			if slices.Contains(slices.Collect(maps.Values(found)), true) {
				return true
			}
		}
	}
	return false
}

func (s snapshot) hasUnread(topic string, test func(record.Record) bool) bool {
	return slices.ContainsFunc(s.Topics[topic].Partitions, func(p savedPartition) bool {
		return slices.ContainsFunc(p.Records, func(r record.Record) bool { return r.Offset >= p.Committed.Next && test(r) })
	})
}

func checkRareKinds(t *testing.T, path string, s snapshot) {
	for _, k := range rareJobs[path] {
		if !s.holds(k) {
			t.Errorf("the snapshot lacks %+v", k)
		}
	}
	if topic := "frozen-" + haltedJoin + "-left-repartition"; filepath.Ext(path) == ".sql" {
		rig.Equal(t, s.hasUnread(topic, func(r record.Record) bool { return r.Key[0] == 'n' }), true)
		rig.Equal(t, s.hasUnread(topic, func(r record.Record) bool { return strings.Contains(string(r.Value), `!{"error"`) }), true)
	}
}

func newRareJob(t *testing.T, path string) frozenFile {
	return frozenFile{newFrozenJob(t), filepath.Join("testdata", "frozen", path)}
}

func (j frozenFile) isGo() bool { return filepath.Ext(j.path) == "" }

func (j frozenFile) rareTopology() *streams.Topology {
	if j.isGo() {
		return rareInGo(10*time.Minute, 3)
	}
	return j.load(false)
}

func rareInGo(grace time.Duration, tasks int) *streams.Topology {
	top := streams.NewTopology()
	read := func(topic string) streams.Stream[string, string] {
		return streams.ReadStream(top, streams.Topic[string, string]{Name: topic})
	}
	write := func(topic string, s streams.Stream[string, int64]) {
		streams.MapValues(s, func(_ string, n int64) (string, error) { return fmt.Sprintf(`{"n":%d}`, n), nil }).
			To(streams.Topic[string, string]{Name: topic})
	}
	write("rows-counts", streams.AggregateTable(streams.Count(read("in"), "count").Suppress("suppress", 5*time.Minute), "counts",
		func(_ string, n int64) string { return fmt.Sprint(n) },
		func(_ string, keys, _ int64) (int64, error) { return keys + 1, nil },
		func(_ string, keys, _ int64) (int64, error) { return keys - 1, nil }).Updates())

	minutes := streams.CountWindows(read("ticks"), "minutes", streams.Tumbling(time.Minute).Grace(grace).Retain(time.Hour).Final())
	top.Configure("minutes", streams.StoreOptions{Tasks: tasks})
	write("events-minutes", streams.KeyBy(minutes.Updates(), func(w streams.Windowed[string], _ int64) string {
		return w.Key + "@" + w.Start.UTC().Format("15:04")
	}))

	streams.FromChanges(streams.ReadStream(top, streams.Topic[string, streams.Maybe[string]]{Name: "changes"}), "changed").
		To(streams.Topic[string, string]{Name: "rows-changed"})

	prices := streams.ReadTable(top, "prices", streams.Topic[string, string]{Name: "prices"})
	top.Configure("prices", streams.StoreOptions{Tasks: tasks})
	streams.Join(read("buys"), prices, "priced", streams.Left(func(_ string, price streams.Maybe[string]) (string, error) { return price.Value, nil })).
		Filter(func(key, _ string) bool { return key == "a" }).To(streams.Topic[string, string]{Name: "events-priced"})
	return top
}

// begin gives the job the first part of its input.
func (j frozenFile) begin() {
	if j.feed(processed); j.isGo() { // or it would get a partition for each task
		for _, sink := range []string{"rows-counts", "events-minutes", "rows-changed", "events-priced"} {
			_, err := j.CreateTopic(j.Ctx, sink, 1, map[string]string{"retention.ms": "-1"})
			rig.Must(j.t, err)
		}
	}
}

// overworked is a task that must commit after every step.
type overworked struct {
	graph.Runtime
	weight int
}

func (*overworked) Full() bool { return true }

func (o *overworked) Weight() int {
	o.weight += 1 << 20
	return o.weight
}

// stall has an operator stop as soon as its store holds a kind of work, as if the job had been killed after the commit there.
func stall(n *graph.Node, s *graph.Store, k kind) {
	wire := n.Wire
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		handlers, clock := wire(&overworked{Runtime: rt}, next), rt.Clock(n)
		stalled := func() (found bool) {
			_ = rt.Store(s).Scan(kv.Range{Segment: k.segment, From: []byte(k.key)}, func(key, value []byte) bool { // a failure ends the task
				found = k.matches(key, value)
				return false
			})
			return found
		}
		advance := clock.Advance
		clock.Flush, clock.Advance = nil, func() (done bool, err error) {
			for !done && err == nil && !stalled() {
				done, err = advance()
			}
			return true, err
		}
		return handlers
	}
}

// stalling returns the job with each kind of work stalled. If halting, haltedJoin fails at its first record.
func (j frozenFile) stalling(kinds []kind, halting bool) *streams.Topology {
	top := j.rareTopology()
	g, err := graph.Of(top)
	rig.Must(j.t, err)
	for _, n := range g.Nodes {
		for _, k := range kinds {
			if k.fate == isWork && n.Name == k.store && len(n.Stores) > 0 {
				stall(n, n.Stores[0], k)
			}
		}
		if wire := n.Wire; halting && n.Name == haltedJoin+"-left" && n.Input != nil {
			n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
				return []any{halted{wire(rt, next)[0].(graph.Source)}}
			}
		}
	}
	return top
}

type halted struct{ graph.Source }

func (halted) Emit(graph.Stamp) error { return errors.New("halted") }

func TestFreezeRare(t *testing.T) {
	if *freeze == "" {
		t.Skip("it needs -freeze")
	}
	defer func(stride int) { delta.Stride = stride }(delta.Stride)
	delta.Stride = 0
	for path, kinds := range rareJobs {
		t.Run(filepath.Dir(path), func(t *testing.T) {
			j := newRareJob(t, path)
			if j.begin(); j.isGo() {
				j.finish(rareInGo(time.Minute, 2))
				rig.Must(t, j.app(rareInGo(time.Minute, 3)).Rescale(j.Ctx, actors.StateOptions{}))
			} else {
				j.finish(j.rareTopology())
			}
			lines := j.lines(halfway)
			isUnread := func(line string) bool { return strings.HasPrefix(line, "pets") }
			j.produce(slices.DeleteFunc(slices.Clone(lines), isUnread))
			j.finish(j.stalling(kinds, false))
			if first := slices.IndexFunc(lines, isUnread); first >= 0 {
				j.produce(lines[first:])
				wantError(t, j.start(j.stalling(kinds, true)).wait(), "halted")
			}
			s := j.snapshot()
			checkRareKinds(t, path, s)
			s.write(t, j.beside(*freeze+".json.gz"))
		})
	}
}

// A node compares the file with what it would write itself, so to pin the writing is to pin the reading.
func TestTheStoredFormOfTheFoldersVersion(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	j.finish(top)
	g, err := graph.Of(top)
	rig.Must(t, err)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(j.config.Dir, j.config.ID, name))
		rig.Must(t, err)
		return string(text)
	}
	rig.Equal(t, read("version"), strings.TrimSpace(read("job"))+" "+g.Version()+" [] []\n1")
}

func (j frozenFile) finishRare(kinds []kind) *node {
	j.feed(afterwards)
	n := j.finish(j.rareTopology(), func(c *actors.Config) { c.CloseWindows = true })
	rig.Equal(j.t, j.result(), strings.Split(j.read("result.txt"), "\n"))
	s := j.snapshot()
	for _, k := range kinds {
		if k.fate != mayStay && s.holds(k) {
			j.t.Errorf("the job has ended with %+v", k)
		}
	}
	return n
}

func TestEveryFrozenRareKindGoesOnToTheRightResult(t *testing.T) {
	t.Parallel()
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		t.Skip("the state files are from a little-endian machine")
	}
	for path, kinds := range rareJobs {
		t.Run(filepath.Dir(path)+" never stopped", func(t *testing.T) {
			t.Parallel()
			j := newRareJob(t, path)
			j.begin()
			j.feed(halfway)
			j.finishRare(kinds)
		})
		snapshots, err := filepath.Glob(filepath.Join("testdata", "frozen", filepath.Dir(path), "*.json.gz"))
		rig.Must(t, err)
		rig.Equal(t, len(snapshots) > 0, true)
		for _, saved := range snapshots {
			for _, from := range []string{"state files", "changelogs"} {
				t.Run(filepath.Dir(path)+" "+filepath.Base(saved)+" from "+from, func(t *testing.T) {
					t.Parallel()
					j, s := newRareJob(t, path), readSnapshot(t, saved)
					if checkRareKinds(t, path, s); from == "changelogs" {
						s.Files = nil
					}
					j.restore(s)
					rig.Equal(t, j.finishRare(kinds).Counters()["restored"] > 0, from == "changelogs")
				})
			}
		}
	}
}
