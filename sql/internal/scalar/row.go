package scalar

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// Place is where a column is found at run time.
type Place struct {
	Variable expression.Variable
	// Field is empty if the column is all of the variable, such as a record's time. In a key that is an array, it is an index.
	Field string
	// AnyCase is for a source's field. It lets one whose name differs only in case stand in for a missing one, and
	// refuses a number for a timestamp that is far more likely seconds than milliseconds.
	AnyCase bool
	// Wanted, if not nil, is set to true once a program has been compiled that reads the column.
	Wanted *bool
}

// Layout has the place of every column that an expression reads.
type Layout map[ColumnID]Place

// frame is the memory of one run.
type frame struct {
	// raw has each column's JSON, which is empty if it is missing. Its first use puts it in values, and sets ready.
	raw    []jsonval.Value
	values []Value
	ready  []bool

	stack []Value  // the arguments of the calls that are under way
	pair  [2]Value // those of the operator in ANY or ALL
	// text is the result, with the bounds of its fields; order is that of CompileOrder before it becomes text.
	text, order []byte
	bounds      []uint32
}

// reader finds the columns that some expressions use, with one pass over each object.
type reader struct {
	inputs []input
	slots  map[ColumnID]int // in a frame
}

// input is a variable's columns, which have neighbouring slots.
type input struct {
	variable expression.Variable
	anyCase  bool
	whole    bool
	fields   []string
	ids      []ColumnID
}

func newReader(at Layout, exprs []*Expr) reader {
	r := reader{slots: map[ColumnID]int{}}
	for _, id := range (&Expr{Kind: IsCall, Args: exprs}).Columns() {
		place, ok := at[id]
		if !ok {
			panic(fmt.Sprintf("column %d of %v has no place", id, exprs))
		}
		if place.Wanted != nil {
			*place.Wanted = true
		}
		whole := place.Field == ""
		i := slices.IndexFunc(r.inputs, func(in input) bool {
			return in.variable == place.Variable && in.anyCase == place.AnyCase && !in.whole && !whole
		})
		if i < 0 {
			i, r.inputs = len(r.inputs), append(r.inputs, input{variable: place.Variable, anyCase: place.AnyCase, whole: whole})
		}
		r.inputs[i].fields, r.inputs[i].ids = append(r.inputs[i].fields, place.Field), append(r.inputs[i].ids, id)
	}
	for _, in := range r.inputs {
		for _, id := range in.ids {
			r.slots[id] = len(r.slots)
		}
	}
	return r
}

func (r *reader) newFrame() *frame {
	n := len(r.slots)
	return &frame{raw: make([]jsonval.Value, n), values: make([]Value, n), ready: make([]bool, n)}
}

func (r *reader) load(row *frame, s *expression.Scope) error {
	clear(row.ready)
	raw := row.raw
	for i := range r.inputs {
		in := &r.inputs[i]
		switch json := s.Get(in.variable); {
		case in.whole:
			raw[0] = json
		case json[0] == '{' || json == jsonval.Null:
			json.Pick(in.fields, in.anyCase, raw)
		case in.variable == expression.Key:
			pickElements(json, in.fields, raw)
		default:
			return fmt.Errorf("the row %s is not a JSON object, so it has no column %s", json.Brief(), in.fields[0])
		}
		raw = raw[len(in.fields):]
	}
	return nil
}

func (r *reader) column(e *Expr) code {
	slot, t := r.slots[e.Column], e.Type
	doubted := (t.Base() == Timestamp || t.Base() == Timestamptz) &&
		slices.ContainsFunc(r.inputs, func(in input) bool { return in.anyCase && slices.Contains(in.ids, e.Column) })
	return func(row *frame) (Value, error) {
		if !row.ready[slot] {
			v, err := t.Read(row.raw[slot])
			if doubted && err == nil {
				err = doubt(row.raw[slot], v)
			}
			if err != nil {
				return Value{}, fmt.Errorf("the column %s: %w", e.Name, err)
			}
			row.values[slot], row.ready[slot] = v, true
		}
		return row.values[slot], nil
	}
}

func pickElements(array jsonval.Value, indexes []string, into []jsonval.Value) {
	n := 0
	for element := range array.Elements() {
		if i := slices.Index(indexes, strconv.Itoa(n)); i >= 0 {
			into[i] = element
		}
		n++
	}
}
