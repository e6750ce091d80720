package jsonval

import (
	"math"
	"strings"
	"sync"
)

// index says where the fields of one object are.
type index struct {
	object  Value
	members []member
	buckets
}

// buckets finds members by name.
type buckets struct {
	// latest has, for each bucket of names, one more than the place of the last member in it. It is of no use once unsorted is set.
	latest [64]uint8
	// unsorted says that a name has a backslash, or that there are too many.
	unsorted bool
}

// bucket is a hash of a name that costs next to nothing.
func bucket(name string) int {
	if name == "" {
		return 0
	}
	return (len(name)*9 + int(name[0])*5 + int(name[len(name)-1])) % 64
}

// note adds a member. text is that of the object, up to the member at least.
func (x *index) note(text string, m member, escaped bool) {
	x.members = append(x.members, m)
	x.latest[bucket(text[m.nameStart+1:m.nameEnd-1])] = uint8(len(x.members))
	x.unsorted = x.unsorted || escaped || len(x.members) > math.MaxUint8
}

// member is one field: its name with the quotes, and its value.
type member struct{ nameStart, nameEnd, start, end uint32 }

// memo has the indexes of the last few objects. A record passes from step to step as text, and each looks up some of its fields,
// so only the first has to scan it. An index is found by the object's text, and so is never wrong.
type memo struct {
	recent [4]index
	oldest int

	shapes [3]shape
	misses uint // flat objects that had none of those
}

// A goroutine mostly gets back the memo that it last returned.
var memos = sync.Pool{New: func() any { return new(memo) }}

func borrowMemo() *memo { return memos.Get().(*memo) }

func (m *memo) release() { memos.Put(m) }

// vacate returns an index of nothing, in place of the oldest but for keep.
func (m *memo) vacate(keep *index) *index {
	x := &m.recent[m.oldest]
	if m.oldest = (m.oldest + 1) % len(m.recent); x == keep {
		return m.vacate(nil)
	}
	*x = index{members: x.members[:0]}
	return x
}

// of returns an index that lasts until the memo's next use. What is no object has no members.
func (m *memo) of(object Value) *index {
	for i := range m.recent {
		if m.recent[i].object == object {
			return &m.recent[i]
		}
	}
	x, text := m.vacate(nil), string(object)
	for i := skipGap(text, 1); i < len(text) && text[0] == '{' && text[i] == '"'; {
		nameEnd, escaped := textEnd(text, i)
		start := skipGap(text, nameEnd)
		end := valueEnd(text, start)
		if end <= start { // a key that a query gives may be any text
			break
		}
		x.note(text, member{uint32(i), uint32(nameEnd), uint32(start), uint32(end)}, escaped)
		i = skipGap(text, end)
	}
	x.object = object
	return x
}

func (x *index) name(m *member) string {
	if x.unsorted {
		return x.object[m.nameStart:m.nameEnd].Text()
	}
	return string(x.object[m.nameStart+1 : m.nameEnd-1])
}

func (x *index) value(m *member) Value { return x.object[m.start:m.end] }

// find returns the value of the last field with a name, or "".
func (x *index) find(name string) Value {
	from := int(x.latest[bucket(name)])
	if x.unsorted {
		from = len(x.members)
	}
	for i := from - 1; i >= 0; i-- {
		if m := &x.members[i]; (x.unsorted || int(m.nameEnd-m.nameStart) == len(name)+2) && x.name(m) == name {
			return x.value(m)
		}
	}
	return ""
}

// findInAnyCase returns the value of the first field whose name differs at most in case, or "".
func (x *index) findInAnyCase(name string) Value {
	for i := range x.members {
		if own := x.name(&x.members[i]); len(own) == len(name) && strings.EqualFold(own, name) {
			return x.value(&x.members[i])
		}
	}
	return ""
}
