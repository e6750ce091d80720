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

func TestTheBytesOfAnEnvelopeWithEveryPart(t *testing.T) {
	stored := []byte{2, 243, 3, 3, 5, 2, 4, 14, 2, 12, 4, 1, 'i', 'v'}
	want := envelope{
		flags: safe | hasPosition | hasPartitionTime | hasSenderTime | hasExtra | hasOrigin, sender: 3, partitionTime: 998, senderTime: 997,
		position: step.Position{Time: 1001, Origin: 2*graph.OffsetsPerPartition + 7}, origin: graph.OffsetsPerPartition + 6, extra: []byte{1, 'i'},
	}
	if got := want.appendTo(nil, 1000, []byte("v")); !bytes.Equal(got, stored) {
		t.Errorf("written as %v", got)
	}
	var got envelope
	if value, err := got.parse(stored, 1000); err != nil || string(value) != "v" || !reflect.DeepEqual(got, want) {
		t.Errorf("read as %+v, %q, %v", got, value, err)
	}
}

func TestExtraBytes(t *testing.T) {
	for stored, want := range map[string]*graph.Extra{
		"\x01in":                       {Input: []byte("in")},
		"\x06\xe8\x07\x0a\x03\x02id":   {Result: []byte("id"), Start: 1000, End: 1010, Turn: 3, Replaces: true},
		"\x0b\xe8\x07\x0a\x03\x02idin": {Result: []byte("id"), Start: 1000, End: 1010, Turn: 3, Retracts: true, Input: []byte("in")},
	} {
		if got := want.Append(nil); string(got) != stored {
			t.Errorf("%q is written as %q", stored, got)
		}
		if got, err := graph.ParseExtra([]byte(stored)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q is read as %+v, %v", stored, got, err)
		}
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
