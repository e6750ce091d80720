package step

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/record"
)

// everyField is stored by this version, and must be read by all later ones.
const everyField = `{"levada":2,"time":1,"idle":true,` +
	`"leaps":{"agreed":2,"count":3,"least":4,"latest":5,"alone":true,"doubt":6,"former":7,"for":8,"against":9},` +
	`"key":10,"idle_since":11,"taken":[{"below":12,"t":13,"o":14,"at":15}],"handed_over":true,"run":16,"began":17,"shift":18,` +
	`"logs":{"c":{"end":26,"losses":27}},"clocks":{"a":20},"safe":{"a":19},"outlets":{"b":{"time":21,"lag":22,"idle":true,"dormant":true,"t":23,"o":24,"furthest":25}},` +
	`"busy":true,"lane":"n1"}`

func TestTheStoredFormOfMetadata(t *testing.T) {
	want := Metadata{
		Version: 2, Time: new(int64(1)), Idle: true,
		Leaps: &Leaps{Agreed: 2, Count: 3, Least: 4, Latest: 5, Alone: true, Doubt: 6, Former: 7, For: 8, Against: 9},
		Key:   10, IdleSince: 11, Taken: []Taken{{Below: 12, Position: Position{Time: 13, Origin: 14}, At: 15}},
		HandedOver: true, Run: 16, Began: new(int64(17)), Shift: 18, Busy: true,
		Logs: map[string]Reach{"c": {End: 26, Losses: 27}},
		Times: Times{
			Clocks: map[string]int64{"a": 20}, Safe: map[string]int64{"a": 19},
			Outlets: map[string]Outlet{"b": {Time: 21, Lag: 22, Idle: true, Dormant: true, Position: Position{Time: 23, Origin: 24}, Furthest: 25}},
		},
	}
	if got := WithLane(want.Encode(), "n1"); got != everyField {
		t.Errorf("written as %s", got)
	}
	wantMetadata(t, everyField, want)
}

func TestTheStoredNameOfAChangelog(t *testing.T) {
	if got := LogName(record.Partition{Topic: "job-n-changelog", Index: 2}, record.TopicID{0: 0xab, 15: 1}); got != "32uyx6wk" {
		t.Errorf("it is named %s", got)
	}
}

// Only reading is pinned, since another release of Go may deflate to other bytes.
func TestTheStoredFormOfPackedMetadata(t *testing.T) {
	const stored = `{"levada":2,"packed":"7cEhDsAgEEXBu3yNaVLM3mZDEQRIBQRDuHuPUfNmtlpe/rjsCpqlZ1kMSu1Ndci2HAAAAAAA/E52n/MB","lane":"n1"}`
	want := Metadata{Version: 1, Time: new(int64(5)), Times: Times{Clocks: map[string]int64{strings.Repeat("a", 4000): 4}}}
	wantMetadata(t, stored, want)

	written := WithLane(want.Encode(), "n1")
	if !strings.HasPrefix(written, `{"levada":2,"packed":"`) {
		t.Errorf("written as %.100s", written)
	}
	wantMetadata(t, written, want)
}

func wantMetadata(t *testing.T, stored string, want Metadata) {
	t.Helper()
	got, err := ParseMetadata(stored)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, -want +got:\n%s", err, diff)
	}
	if lane := LaneIn(stored); lane != "n1" {
		t.Errorf("the lane is %q", lane)
	}
}
