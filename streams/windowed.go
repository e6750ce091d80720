package streams

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/serde"
)

// Windowed is a key in one window. Tumbling and hopping windows leave End out; sliding windows and sessions include it.
//
// Its default bytes are those that Kafka Streams gives a session's key: the key, the end and the start.
//
// A sink chooses the partition by all of those bytes. Set [Topic.Partition] to keep one key's windows together.
type Windowed[K any] struct {
	Key        K
	Start, End time.Time
}

// WindowedSerde makes a serde for windowed keys from one for keys; a zero key serde gives a zero one. With size 0 it has the
// default bytes, which suit any window. With the windows' size it leaves the end out, as Kafka Streams does for all but sessions.
func WindowedSerde[K any](key serde.Serde[K], size time.Duration) serde.Serde[Windowed[K]] {
	return wrapped(key, func(key serde.Serde[K]) serde.Serde[Windowed[K]] { return windowedSerde(key, size) })
}

func windowedSerde[K any](key serde.Serde[K], size time.Duration) serde.Serde[Windowed[K]] {
	encode := func(dst []byte, w Windowed[K]) ([]byte, error) {
		dst, err := key.Encode(dst, w.Key)
		if err != nil {
			return nil, err
		}
		return appendBounds(dst, w.Start, w.End, size)
	}
	decode := func(data []byte) (w Windowed[K], err error) {
		if data, w.Start, w.End, err = cutBounds(data, size); err == nil {
			w.Key, err = key.Decode(data)
		}
		return w, err
	}
	return serde.New(windowedFormat(key.Format(), size), encode, decode)
}

func (c *codec) wrapInWindow(inner *codec) {
	c.format = windowedFormat(inner.format, 0)
	c.enc = func(dst []byte, w ref) ([]byte, error) {
		key, start, end := c.windowed(w)
		dst, err := inner.enc(dst, key)
		if err != nil {
			return nil, err
		}
		return appendBounds(dst, *start, *end, 0)
	}
	c.dec = func(into ref, data []byte) (err error) {
		key, start, end := c.windowed(into)
		if data, *start, *end, err = cutBounds(data, 0); err != nil {
			return err
		}
		return inner.dec(key, data)
	}
}

func windowedFormat(key string, size time.Duration) string {
	if size == 0 {
		return "windowed " + key
	}
	return fmt.Sprintf("windowed %s, %v", key, size)
}

func appendBounds(dst []byte, start, end time.Time, size time.Duration) ([]byte, error) {
	if size == 0 {
		dst = binary.BigEndian.AppendUint64(dst, uint64(end.UnixMilli()))
	} else if end.Sub(start) != size {
		return nil, fmt.Errorf("the window is %v long, but its serde is for windows of %v", end.Sub(start), size)
	}
	return binary.BigEndian.AppendUint64(dst, uint64(start.UnixMilli())), nil
}

func cutBounds(data []byte, size time.Duration) (key []byte, start, end time.Time, err error) {
	suffix := 16
	if size != 0 {
		suffix = 8
	}
	if len(data) < suffix {
		return nil, start, end, fmt.Errorf("a windowed key needs at least %d bytes, and this has %d", suffix, len(data))
	}
	start = timeOf(int64(binary.BigEndian.Uint64(data[len(data)-8:])))
	if end = start.Add(size); size == 0 {
		end = timeOf(int64(binary.BigEndian.Uint64(data[len(data)-16:])))
	}
	return data[:len(data)-suffix], start, end, nil
}

func (*Windowed[K]) expose(t *goType) {
	if _, ok := t.zero.(*Windowed[K]); ok {
		t.inner = typeFor[K]()
		t.windowed = func(r ref) (ref, *time.Time, *time.Time) {
			w := r.(*Windowed[K])
			return &w.Key, &w.Start, &w.End
		}
	}
}

// windowMaker returns the function that makes a Windowed of type t, which is valid until the next call.
func (t *goType) windowMaker() func(key ref, w layout.Window) ref {
	room := t.new()
	inner, start, end := t.windowed(room)
	return func(key ref, w layout.Window) ref {
		t.inner.copy(inner, key)
		*start, *end = timeOf(w.Start), timeOf(w.End)
		return room
	}
}
