package partitions

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

func TestEnvelopeBytes(t *testing.T) {
	at := step.Position{Time: 1001, Origin: 2*graph.OffsetsPerPartition + 7}
	e := envelope{flags: hasPosition, sender: 3, partitionTime: 998, senderTime: record.NoTime, position: at, origin: at.Origin}
	if got, want := e.appendTo(nil, 1000, []byte("v")), []byte{2, 18, 3, 3, 2, 4, 14, 'v'}; !bytes.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	// In format 1 the second flag said that the sender had caught up.
	value, err := e.parse([]byte{1, 18, 3, 3, 'v'}, 1000)
	if want := (envelope{flags: hasPartitionTime, sender: 3, partitionTime: 998, senderTime: record.NoTime}); err != nil ||
		string(value) != "v" || !reflect.DeepEqual(e, want) {
		t.Errorf("format 1 gave %+v, %q, %v", e, value, err)
	}
	if _, err := e.parse([]byte{3, 0, 0}, 0); !errors.Is(err, kv.ErrNewerFormat) {
		t.Errorf("a newer format gave %v", err)
	}
}

func FuzzEnvelope(f *testing.F) {
	whole := envelope{safe | hasPosition, 1, 5, record.EndOfTime, step.Position{Time: 6, Origin: 9}, 8, []byte("extra")}
	f.Add(whole.appendTo(nil, 7, []byte{}), int64(7))
	f.Add([]byte{1, byte(timeOnly | nullValue), 3}, int64(9))
	f.Add([]byte(`{"not":"ours"}`), int64(0))
	f.Fuzz(func(t *testing.T, data []byte, at int64) {
		var e, again envelope
		value, err := e.parse(data, at)
		if err != nil {
			return
		}
		_, _ = graph.ParseExtra(e.extra)
		const implied = hasPartitionTime | hasSenderTime | hasExtra | hasOrigin
		e.flags &^= implied
		sameValue, err := again.parse(e.appendTo(nil, at, value), at)
		if again.flags &^= implied; len(e.extra) == 0 {
			e.extra = nil
		}
		if err != nil || !reflect.DeepEqual(again, e) || !bytes.Equal(value, sameValue) || (value == nil) != (sameValue == nil) {
			t.Errorf("%+v %q came back as %+v %q, error %v", e, value, again, sameValue, err)
		}
	})
}
