package state

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

func TestReplayRefusesABatchWithABadRecord(t *testing.T) {
	for key, want := range map[string]error{
		"":                                     errMalformed,
		"\x00a":                                errMalformed,
		"\x11short":                            errMalformed,
		"\x11\xff\x00\x00\x00\x00\x00\x00\x00": errMalformed,
		"\x13":                                 errMalformed,
		"\x14":                                 errMalformed,
		"\x20a":                                kv.ErrNewerFormat,
	} {
		f := newFixture(t, kv.Spec{})
		log := new(record.Batch)
		log.Append(&record.Record{Key: []byte("\x10a"), Value: []byte("1")})
		log.Append(&record.Record{Offset: 1, Key: []byte(key), Value: []byte("1")})
		wantError(t, f.Replay(log, at(2)), want)
		equal(t, dump(t, f, 0), nil)
		equal(t, len(f.Checkpoint().Next), 0)
	}
}

func TestAStoredDropMarkerDropsTheSegmentsBelowIt(t *testing.T) {
	log := new(record.Batch)
	for i, r := range [][2]string{
		{"\x12n", "1"},
		{"\x11\x00\x00\x00\x00\x00\x00\x01\x01a", "1"},
		{"\x11\x00\x00\x00\x00\x00\x00\x01\x02b", "2"},
		{"\x13", "\x00\x00\x00\x00\x00\x00\x01\x02"},
	} {
		log.Append(&record.Record{Offset: int64(i), Key: []byte(r[0]), Value: []byte(r[1])})
	}
	f := newFixture(t, kv.Spec{})
	must(t, f.Replay(log, at(4)))
	equal(t, f.Segments(), []int64{258})
	equal(t, dump(t, f, 257), nil)
	equal(t, dump(t, f, 258), []string{"b=2"})
	equal(t, dump(t, f, kv.Metadata), []string{"n=1"})
}

func FuzzChangelogRecord(f *testing.F) {
	for _, c := range []changeRecord{{key: []byte("a")}, {segment: kv.Metadata}, {segment: 5, value: []byte("v")}, {drop: true, segment: 3}} {
		key, value := c.encode(nil)
		f.Add(key, value)
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		var c changeRecord
		err := c.parse(key, value)
		if err != nil {
			return
		}
		if k, v := c.encode(nil); !bytes.Equal(k, key) || !bytes.Equal(v, value) {
			t.Fatalf("%q=%q was read as %+v, which is written %q=%q", key, value, c, k, v)
		}
	})
}

// FuzzSummary gives its input a good checksum, so as to reach the parsers of the summary and of its checkpoint.
func FuzzSummary(f *testing.F) {
	p := progress{Checkpoint: at(9), floor: 2, firsts: map[int64]int64{2: 5}}
	p.Current = time.Unix(1e9, 1)
	f.Add(summary{runs: []listedRun{{2, 9, tally{1, 77}}}, checkpoint: p.encode()}.encode()[4:])
	f.Fuzz(func(t *testing.T, b []byte) {
		s, err := parseSummary(pack([]byte(summaryKey), b))
		var p progress
		if err == nil {
			p, err = parseProgress(s.checkpoint)
		}
		if errors.Is(err, kv.ErrDamaged) || errors.Is(err, kv.ErrNewerFormat) {
			return
		}
		must(t, err)
		s2, err := parseSummary(s.encode())
		must(t, err)
		p2, err := parseProgress(p.encode())
		must(t, err)
		if diff := cmp.Diff([]any{s, p}, []any{s2, p2}, cmp.AllowUnexported(s, p, listedRun{}, tally{})); diff != "" {
			t.Fatal(diff)
		}
	})
}
