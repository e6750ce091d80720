package partitions

import (
	"strconv"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

func TestWhatMovesAPartitionsAgreedTime(t *testing.T) {
	const minute, wallClock = 60_000, 10_000 * 60_000
	repeat := func(n int, records string) string { return strings.Repeat(records+" ", n) }
	for name, c := range map[string]struct {
		records string // each a key and a minute
		want    int64
	}{
		"steps within reach":                  {"a0 b10 a20", 20},
		"a lone leap":                         {"a0 a1 b500", 1},
		"a first record that is contradicted": {"a500 b0 b1", 1},
		"a gap that three records agree on":   {"a0 a1 b500 c501 b502", 502},
		"a gap in one key's records":          {"a0 a1 a500 a501 a502", 502},
		"a burst from one fast device":        {"a0 a1 " + repeat(200, "f51") + "a2", 2},
		"a few fast devices":                  {"a0 a1 f51 a1 " + repeat(20, "f51 g51 h51 a2"), 2},
		"a gap after those":                   {"a0 a1 f51 a1 " + repeat(16, "a500 b500"), 500},
		"a gap, with a clock that is stuck":   {"a100 a101 b500 z0 c501 z0 b502", 502},
		"three wild records of a known key":   {"a0 a1 a500 a501 a502 b2 c2 b3 c3 b3 c4 b4", 4},
		"two wild records at the start":       {"f500 f501 a0 a1 a2 a3 a4", 4},
		"a few stragglers after a gap":        {"a0 a1 b500 c501 b502 a2 a3 b503", 503},
		"stragglers once a gap is settled":    {"a0 a1 " + repeat(32, "b500 c501") + repeat(99, "a2"), 501},
		"a step past the wall clock":          {"a9998 a9999 f10005 a10000", 10_000},
	} {
		p := partitionTime{Leaps: step.Leaps{Agreed: record.NoTime}, reach: 10 * minute}
		for r := range strings.FieldsSeq(c.records) {
			at, _ := strconv.ParseInt(r[1:], 10, 64)
			p.take(at*minute, []byte(r[:1]), wallClock)
		}
		if p.Agreed != c.want*minute {
			t.Errorf("%s: the time is minute %d, want %d", name, p.Agreed/minute, c.want)
		}
	}
}
