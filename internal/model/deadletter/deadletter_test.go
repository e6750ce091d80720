package deadletter_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

var sample = deadletter.Failure{
	Input: record.Record{Offset: 41, Time: 5, Key: []byte("k"), Value: []byte{}, Headers: []record.Header{{Key: "own"}}},
	At:    record.Partition{Topic: "in", Index: 2},
	App:   "app", Stage: "in", Step: "vet", Cause: "no", Failures: 1, Clock: 4, Sender: -1, Redrive: "app-in-source-redrive", RedriveID: "0a",
}

// Later versions must read what this one writes.
func TestTheStoredForm(t *testing.T) {
	stored := record.Record{Time: 5, Key: []byte("k"), Value: []byte{}, Headers: []record.Header{{Key: "own"}}}
	for _, h := range [][2]string{
		{"letter", "1"}, {"app", "app"}, {"cause", "no"}, {"step", "vet"}, {"stage", "in"}, {"topic", "in"}, {"partition", "2"},
		{"offset", "41"}, {"time", "5"}, {"failures", "1"}, {"clock", "4"}, {"sender", "-1"},
		{"redrive", "app-in-source-redrive"}, {"redrive_id", "0a"},
	} {
		stored.Headers = append(stored.Headers, record.Header{Key: "levada." + h[0], Value: []byte(h[1])})
	}
	if diff := cmp.Diff(stored, sample.Record(100)); diff != "" {
		t.Errorf("written (-want +got):\n%s", diff)
	}
	if got, err := deadletter.Parse(&stored); err != nil || !cmp.Equal(sample, got) {
		t.Errorf("read %+v, %v", got, err)
	}
	const position = `{"levada":1,"next":7}`
	if next, err := deadletter.ParsePosition([]byte(position)); next != 7 || err != nil || string(deadletter.Position(7)) != position {
		t.Errorf("position 7 is written as %s and read as %d, %v", deadletter.Position(7), next, err)
	}

	stored.Headers[1].Value = []byte("3")
	if l, err := deadletter.Parse(&stored); !errors.Is(err, kv.ErrNewerFormat) || l.App != "app" {
		t.Errorf("a newer letter gave app %q and %v", l.App, err)
	}
	if _, err := deadletter.ParsePosition([]byte(`{"levada":2}`)); !errors.Is(err, kv.ErrNewerFormat) {
		t.Errorf("a newer position gave %v", err)
	}
}

func TestTheStoredFormOfAnExtraAndOfWhyALetterIsFinal(t *testing.T) {
	want, stored := sample, sample.Record(100)
	want.Extra, want.Final = "0169", "it is late"
	stored.Headers = append(stored.Headers,
		record.Header{Key: "levada.extra", Value: []byte("0169")}, record.Header{Key: "levada.final", Value: []byte("it is late")})
	if got, err := deadletter.Parse(&stored); err != nil || !cmp.Equal(want, got) {
		t.Errorf("read %+v, %v", got, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(uint8(7), []byte("-1"))
	f.Add(uint8(7), []byte("4294967296"))
	f.Add(uint8(3), deadletter.Position(1))
	f.Fuzz(func(t *testing.T, header uint8, value []byte) {
		if next, _ := deadletter.ParsePosition(value); next < 0 {
			t.Errorf("read the position %d", next)
		}
		r := sample.Record(100)
		r.Headers[int(header)%len(r.Headers)].Value = value
		if l, err := deadletter.Parse(&r); err == nil && (l.Route(3).Index < 0 || l.Route(3).Index > 2) {
			t.Errorf("a letter goes to %v", l.Route(3))
		}
	})
}

func TestARecordThatWaitedIsKeptBeforeItsWayBack(t *testing.T) {
	l := sample
	l.WaitedIn, l.Resume = "step", "AA=="
	r := l.Record(100)
	if got, err := deadletter.Parse(&r); err != nil || !cmp.Equal(l, got) || string(r.Headers[1].Value) != "2" {
		t.Errorf("read %+v, %v from %v", got, err, r.Headers)
	}
	l.Input.Value, l.Resume = make([]byte, 600_000), string(make([]byte, 800_000))
	r = l.Record(100)
	if got, err := deadletter.Parse(&r); err != nil || len(got.Input.Value) != 600_000 || got.Final == "" || got.Redrive != "" {
		t.Errorf("read %d bytes, final %q, redrive %q, %v", len(got.Input.Value), got.Final, got.Redrive, err)
	}
}
