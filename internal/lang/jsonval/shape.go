package jsonval

import "github.com/levada-streams/levada/internal/lang/words"

// A shape is a flat object without its values. The records of a topic mostly have one, and comparing a record with it is
// quicker than finding where its names end.
type shape struct {
	fields []shapeField
	buckets
}

type shapeField struct {
	label              words.Label
	nameStart, nameEnd uint32 // in the label
}

// learn takes the shape of a flat object in place of the oldest. Where every record has another, that would double
// the cost of a scan, so it is done only now and then.
func (m *memo) learn(x *index) {
	const seldom, longest = 16, 64 << 10
	if m.misses++; m.misses%seldom != 1 || len(x.object) > longest {
		return
	}
	s := &m.shapes[m.misses/seldom%uint(len(m.shapes))]
	s.fields, s.buckets = s.fields[:0], x.buckets
	var from uint32
	for _, f := range x.members {
		s.fields = append(s.fields, shapeField{words.NewLabel(string(x.object[from:f.start])), f.nameStart - from, f.nameEnd - from})
		from = f.end
	}
}

// index fills an empty index if text has the shape. text ends with a brace.
func (s *shape) index(x *index, text string) bool {
	members, end := x.members, 0
	for i := range s.fields {
		f := &s.fields[i]
		if !f.label.Starts(text[end:]) {
			return false
		}
		from, start := uint32(end), end+len(f.label.Text)
		if end = scalarEnd(text, start); end == 0 {
			return false
		}
		members = append(members, member{from + f.nameStart, from + f.nameEnd, uint32(start), uint32(end)})
	}
	if end != len(text)-1 {
		return false
	}
	x.object, x.members, x.buckets = Value(text), members, s.buckets
	return true
}
