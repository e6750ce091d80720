package plan

import (
	"encoding/binary"
	"errors"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/serde"
)

// tagged is a value with a text that a later operator needs: the key of another table or of a group,
// or a record's own key while it travels under another.
type tagged[V any] struct {
	tag   Key
	value V
}

func tagOf[K, V any](_ K, t tagged[V]) Key { return t.tag }

// otherKey is tagOf for a join, to which a null key means that there is nothing to look up.
func otherKey[K, V any](_ K, t tagged[V]) (Key, bool) { return t.tag, t.tag.OK }

// taggedSerde writes the tag's length plus one, or 0 for none, as a varint; then the tag; then the value.
func taggedSerde[V any](values serde.Serde[V]) serde.Serde[tagged[V]] {
	encode := func(dst []byte, t tagged[V]) ([]byte, error) {
		if !t.tag.OK {
			return values.Encode(append(dst, 0), t.value)
		}
		dst = binary.AppendUvarint(dst, uint64(len(t.tag.Value))+1)
		return values.Encode(append(dst, t.tag.Value...), t.value)
	}
	decode := func(data []byte) (t tagged[V], err error) {
		if t.tag, data, err = cutTag(data); err != nil {
			return t, err
		}
		t.value, err = values.Decode(data)
		return t, err
	}
	return serde.New("tagged "+values.Format(), encode, decode)
}

func cutTag(data []byte) (tag Key, rest []byte, err error) {
	length, size := binary.Uvarint(data)
	if size <= 0 || length > uint64(len(data)-size)+1 {
		return tag, nil, errors.New("the stored value is damaged")
	}
	if data = data[size:]; length > 0 {
		tag, data = Key{Value: string(data[:length-1]), OK: true}, data[length-1:]
	}
	return tag, data, nil
}

// Input implements graph.Parkable.
func (t tagged[V]) Input() graph.ParkedValue {
	if inner, ok := any(t.value).(graph.Parkable); ok {
		return inner.Input()
	}
	value, _ := any(t.value).(jsonval.Value)
	return graph.ParkedValue(value)
}
