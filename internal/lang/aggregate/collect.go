package aggregate

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// MaxCollected is the most bytes that the values of one collect may have, with itemHead for each. Its result must fit in a record.
const MaxCollected = 900_000

// An item of collect is its time (8 bytes), the length of its JSON (4 bytes), and that.
const itemHead = 12

type item struct {
	at    int // where it starts
	time  int64
	value jsonval.Value
}

func itemOf(v jsonval.Value, time int64) string {
	head := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(make([]byte, 0, itemHead), uint64(time)), uint32(len(v)))
	return string(head) + string(v)
}

func (i item) end() int { return i.at + itemHead + len(i.value) }

// items ends before one that is cut short.
func items(list string) iter.Seq[item] {
	return func(yield func(item) bool) {
		for at := 0; at+itemHead <= len(list); {
			head := []byte(list[at : at+itemHead])
			end := at + itemHead + int(binary.BigEndian.Uint32(head[8:]))
			if end > len(list) || !yield(item{at, int64(binary.BigEndian.Uint64(head)), jsonval.Value(list[at+itemHead : end])}) {
				return
			}
			at = end
		}
	}
}

// addItems keeps records in order of time, and a table's rows in the order of their values.
func (c *cell) addItems(more *cell, f *Field) error {
	if len(c.more)+len(more.more) > MaxCollected {
		return fmt.Errorf("collect would hold %d values, which take more than %d bytes: collect less of each record, or in smaller groups", c.count, MaxCollected)
	}
	for added := range items(more.more) {
		at := len(c.more)
		if f.Inputs == OfRows || added.time < c.time {
			at = c.placeFor(added, f)
		}
		c.more, c.time = c.more[:at]+more.more[added.at:added.end()]+c.more[at:], max(c.time, added.time)
	}
	return nil
}

func (c *cell) placeFor(added item, f *Field) int {
	// A number that has no order is too long to compare, and so goes first. Its spelling settles a tie.
	order := func(dst []byte, v jsonval.Value) []byte {
		dst, _ = v.AppendOrder(dst[:0])
		return append(dst, v...)
	}
	own, other := order(nil, added.value), []byte(nil)
	for i := range items(c.more) {
		if f.Inputs == OfRows {
			other = order(other, i.value)
		}
		if i.time > added.time || bytes.Compare(other, own) > 0 {
			return i.at
		}
	}
	return len(c.more)
}

func (c *cell) removeItem(less *cell) {
	for i := range items(c.more) {
		if c.more[i.at:i.end()] == less.more {
			c.more = c.more[:i.at] + c.more[i.end():]
			return
		}
	}
}

func (c *cell) appendItems(dst []byte) []byte {
	dst = append(dst, '[')
	for i := range items(c.more) {
		if i.at > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, i.value...)
	}
	return append(dst, ']')
}
