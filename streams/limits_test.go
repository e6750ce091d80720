package streams_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

func TestPartsOfAMillisecondAreRefused(t *testing.T) {
	const odd = 1500 * time.Microsecond
	id := func(k, _ string) string { return k }
	for name, build := range map[string]func(*streams.Topology){
		"dedupe": func(top *streams.Topology) {
			streams.Dedupe(streams.ReadStream(top, tablesLeft), "x", id, time.Microsecond)
		},
		"dedupe per key": func(top *streams.Topology) { streams.DedupePerKey(streams.ReadStream(top, tablesLeft), "x", id, odd) },
		"window size":    func(top *streams.Topology) { streams.NewWindowStore[int, int](top, "x", odd, time.Hour) },
		"retention":      func(top *streams.Topology) { streams.NewWindowStore[int, int](top, "x", time.Millisecond, odd) },
		"sessions":       func(top *streams.Topology) { streams.NewSessionStore[int, int](top, "x", odd) },
		"history":        func(top *streams.Topology) { streams.NewVersionedStore[int, int](top, "x", odd) },
	} {
		top := streams.NewTopology()
		build(top)
		if err := top.Validate(); err == nil || !strings.Contains(err.Error(), "whole number of milliseconds") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestForeignKeyLosesOnlyThePairThatFails(t *testing.T) {
	for _, long := range []string{"a", "c", "e"} {
		top := streams.NewTopology()
		tablesSkip(top)
		orders, customers := streams.ReadTable(top, "orders", tablesLeft), streams.ReadTable(top, "customers", tablesRight)
		size := streams.Inner(func(order, customer string) (int64, error) {
			if order == "x.bad" {
				return 0, fmt.Errorf("cannot join %s", order)
			}
			return int64(len(customer)), nil
		})
		streams.JoinForeignKey(orders, customers, "joined", tablesReference, size).To(tablesSums)
		d := streamtest.New(t, top, onePartition)
		sendAt(d, tablesLeft, "b", "x", 1)
		sendAt(d, tablesLeft, "bb", "x.bad", 1)
		sendAt(d, tablesLeft, "d", "x", 1)
		sendAt(d, tablesLeft, strings.Repeat(long, 20_000), "x", 1) // too long for one record with the customer
		sendAt(d, tablesRight, "x", strings.Repeat("v", 990_000), 2)
		expect(t, d, tablesSums, "b=990000@2", "d=990000@2")
		expectCount(t, d, "skipped", 2)
	}
}

func TestCoalesceAddsNothingToALogOfEveryChange(t *testing.T) {
	top := streams.NewTopology()
	streams.ReadTable(top, "rows", tablesLeft).Coalesce().To(tablesOut)
	top.Configure("rows", streams.StoreOptions{Changelog: streams.LogEveryChange})
	job, _ := ttlJob(t, top)
	ttlFill(job, "left", 0, 5)
	if err := job.Finish(false); err != nil {
		t.Fatal(err)
	}
	if updates, logged := len(job.Read("out", 0)), len(job.Read(memrun.App+"-rows-changelog", 0)); updates != 5 || logged != 1+5 { // the task opens with one
		t.Errorf("5 changes gave %d updates and %d changelog records", updates, logged)
	}
}

// Whatever an operator takes in, it must be able to replace, expire and restore: by then there is no record left to skip.
func TestRowsAtTheLimitsAreRefusedOrKeptInFull(t *testing.T) {
	for name, o := range map[string]streams.StoreOptions{
		"versioned":            {History: time.Second},
		"versioned with a TTL": {History: time.Second, TTL: shortTTL},
		"restored":             {Changelog: streams.RestoreFromSource},
		"restored with a TTL":  {Changelog: streams.RestoreFromSource, TTL: shortTTL},
	} {
		t.Run(name, func(t *testing.T) {
			top := streams.NewTopology()
			tablesSkip(top)
			table := streams.ReadTable(top, "rows", tablesRight)
			top.Configure("rows", o)
			job, _ := ttlJob(t, top)
			send := func(key string, value []byte, at int64) {
				job.Produce("right", 0, record.Record{Key: []byte(key), Value: value, Time: at})
			}
			var keys []string
			for _, spare := range []int{0, 4, 9, 12, 60} {
				keys = append(keys, strings.Repeat("k", 32_000-spare), fmt.Sprintf("%02d", spare))
				send(keys[len(keys)-2], []byte("x"), 1)
				send(keys[len(keys)-1], make([]byte, 999_998-spare), 1)
			}
			taken := ttlRows(t, job, table)
			job.Crash(true)
			if restored := ttlRows(t, job, table); restored != taken || taken < 2 {
				t.Fatalf("%d rows were taken, and %d restored", taken, restored)
			}
			if send("last", []byte("x"), 100); o.TTL == 0 {
				for _, key := range keys {
					send(key, nil, 100)
				}
			}
			if left := ttlRows(t, job, table); left != 1 {
				t.Errorf("%d rows are left, want the last alone", left)
			}
		})
	}
}

func TestWhatWouldHaveNoEffectIsRefused(t *testing.T) {
	type stream = streams.Stream[string, string]
	type table = streams.Table[string, string]
	const zero = "is the zero value"
	join := func(o streams.StoreOptions) func(*streams.Topology, stream, table) {
		return func(top *streams.Topology, s stream, r table) {
			streams.Join(s, r, "x", tablesInner)
			top.Configure("x", o)
		}
	}
	for i, c := range []struct {
		want  string
		build func(*streams.Topology, stream, table)
	}{
		{zero, func(_ *streams.Topology, s stream, _ table) { stream{}.Merge(s).To(tablesOut) }},
		{zero, func(_ *streams.Topology, _ stream, r table) { streams.Join(stream{}, r, "x", tablesInner) }},
		{zero, func(_ *streams.Topology, _ stream, r table) { streams.JoinTables(table{}, r, "x", tablesInner) }},
		{zero, func(_ *streams.Topology, _ stream, r table) {
			streams.JoinForeignKey(table{}, r, "x", tablesReference, tablesInner)
		}},
		{zero, func(_ *streams.Topology, s stream, _ table) {
			streams.JoinStreams(stream{}, s, "x", streams.JoinWindow{}, tablesInner)
		}},
		{"configure its table", join(streams.StoreOptions{History: time.Hour})},
		{"configure its table", join(streams.StoreOptions{Tasks: 7})},
	} {
		top := streams.NewTopology()
		c.build(top, streams.ReadStream(top, tablesLeft), streams.ReadTable(top, "rows", tablesRight))
		if err := top.Validate(); err == nil || !strings.Contains(err.Error(), c.want) || !strings.HasPrefix(err.Error(), "limits_test.go:") {
			t.Errorf("case %d: want a placed mistake with %q, got %v", i, c.want, err)
		}
	}
}
