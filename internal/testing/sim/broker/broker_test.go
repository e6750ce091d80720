package broker_test

import (
	"errors"
	"testing"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/sim/broker"
)

var input = record.Partition{Topic: "in"}

// rig is a broker with one log, whose markers and timeouts wait until a test runs them.
type rig struct {
	*testing.T
	*broker.Broker
	log               *broker.Log
	markers, timeouts []func()
}

func (r *rig) After(_ int64, f func()) { r.timeouts = append(r.timeouts, f) }
func (r *rig) Soon(f func())           { r.markers = append(r.markers, f) }

func runAll(list *[]func()) {
	for _, f := range *list {
		f()
	}
	*list = nil
}

func (r *rig) want(err, want error) {
	if r.Helper(); !errors.Is(err, want) {
		r.Fatalf("got %v, want %v", err, want)
	}
}

func (r *rig) reads(want string) {
	r.Helper()
	f, err := r.log.Fetch(0, 100)
	r.want(err, nil)
	got := ""
	for rec := range f.Batch.All() {
		got += string(rec.Key) + string(rec.Value)
	}
	if got != want {
		r.Fatalf("a reader sees %q, want %q", got, want)
	}
}

// opened returns a broker with an open transaction that holds a record, sent twice, and an offset. A plain record follows.
func opened(t *testing.T) (*rig, broker.Identity) {
	r := &rig{T: t}
	r.Broker = broker.New(r, 1)
	r.Grow("out", 1)
	r.log = r.Topic("out")[0]
	id, err := r.Fence("task")
	r.want(errors.Join(err, r.AddPartitions(id, r.Topic("out")), r.AddGroup(id)), nil)
	batch := record.NewBatch(0)
	batch.Append(&record.Record{Key: []byte("a"), Value: []byte("1")})
	for range 2 {
		_, err = r.Produce(id, r.log, 1, batch)
		r.want(err, nil)
	}
	r.want(r.CommitOffsets(id, map[record.Partition]record.Offset{input: {Next: 7}}), nil)
	r.log.Append(&record.Record{Key: []byte("b"), Value: []byte("2")})
	return r, id
}

func (r *rig) offset() (int64, error) {
	offsets, err := r.Committed([]record.Partition{input})
	return offsets[input].Next, err
}

func TestACommitShowsOnlyWithItsMarkers(t *testing.T) {
	r, id := opened(t)
	r.want(r.End(id), nil)
	r.reads("")
	_, err := r.offset()
	r.want(err, broker.ErrBusy)
	r.want(r.AddGroup(id), broker.ErrBusy)
	runAll(&r.markers)
	runAll(&r.timeouts)
	r.reads("a1b2")
	if next, err := r.offset(); next != 7 || err != nil {
		t.Errorf("the offset is %d, %v", next, err)
	}
}

func TestAFenceOrATimeoutAborts(t *testing.T) {
	for _, abort := range []func(*rig){
		func(r *rig) { runAll(&r.timeouts) },
		func(r *rig) { _, err := r.Fence("task"); r.want(err, broker.ErrBusy) },
	} {
		r, id := opened(t)
		abort(r)
		runAll(&r.markers)
		r.want(r.End(id), broker.ErrFenced)
		r.reads("b2")
		if next, err := r.offset(); next != 0 || err != nil {
			t.Errorf("the offset is %d, %v", next, err)
		}
	}
}

func TestCompactionKeepsATombstoneForItsRetention(t *testing.T) {
	r, id := opened(t)
	r.log.Append(&record.Record{Key: []byte("a")})
	r.log.Compact(100, 100, 1, 10) // nothing is stable yet
	r.want(r.End(id), nil)
	runAll(&r.markers)
	r.reads("a1b2a")
	r.log.Compact(100, 100, 20, 10)
	r.reads("b2a")
	r.log.Compact(100, 100, 30, 10)
	r.reads("b2")
}
