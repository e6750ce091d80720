package algebra

import (
	"fmt"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// Relation is a source, a table or a view.
type Relation struct {
	Name    string
	Columns []Attribute
	// Key has the indexes of columns in which no two rows are equal, if Keyed is set. With none there is at most one row.
	Key   []int
	Keyed bool
	// ByKey says that, if Node gives a table, its keys are what query.KeyOf gives for the columns of Key.
	ByKey bool
	// Time is set if a WATERMARK is stated for a column, which then has the time of the node's records.
	Time *EventTime
	// Node gives the rows, in any shape. A table that is joined FOR SYSTEM_TIME AS OF must have as its keys
	// what query.KeyOf gives for the columns of Key.
	Node *plan.Node
}

// Attribute is a column of a Relation.
type Attribute struct {
	Name string
	Type scalar.Type
	// Place is where a row of the node has it.
	Place scalar.Place
	// Inferred says that its name is from a file, so that a name without quotes finds it in any case.
	Inferred bool
	// NotNull is certain, and not merely stated.
	NotNull bool
	// ToWindowEnd is set if it is a window's bound, and leads from its value to the end of the latest window that can change the row.
	ToWindowEnd *time.Duration
}

// EventTime says which column is a relation's time.
type EventTime struct {
	Column int
	// Delay is that of the WATERMARK: how far behind a row may be before it is late.
	Delay time.Duration
}

// Scan reads a relation.
type Scan struct {
	Relation *Relation
	// Columns has one for each of the relation's.
	Columns []Column
	// AsChanges takes even a stream as changes, so that an expression which fails on a row is no record error.
	AsChanges bool
}

// Rewrite implements Op.
func (s Scan) Rewrite(func(*scalar.Expr) *scalar.Expr) Op { return s }

func (s Scan) String() string { return "scan " + s.Relation.Name }

// Key returns the columns of the relation's key.
func (s Scan) Key() []Column { return Map(s.Relation.Key, func(i int) Column { return s.Columns[i] }) }

func (s Scan) derive(r *Rel) {
	if r.Columns = s.Columns; s.Relation.Keyed {
		r.Keys = []Set{SetOf(s.Key()...)}
	}
	if t := s.Relation.Time; t != nil && s.Relation.Node.Shape == plan.IsStream {
		r.Times, r.Delay = SetOf(s.Columns[t.Column]), t.Delay
	}
}

// Values gives rows of expressions that read no column.
type Values struct {
	Columns []Column
	Rows    [][]*scalar.Expr
}

// One returns a row with no columns, which is what a query without FROM reads.
func One() *Rel { return New(Values{Rows: [][]*scalar.Expr{nil}}) }

// IsOne recognises what One returns.
func (r *Rel) IsOne() bool {
	v, ok := r.Op.(Values)
	return ok && len(v.Columns) == 0 && len(v.Rows) == 1
}

// Rewrite implements Op.
func (v Values) Rewrite(func(*scalar.Expr) *scalar.Expr) Op { return v }

func (v Values) String() string {
	return fmt.Sprintf("%d rows%s", len(v.Rows), clause("of", v.Columns))
}

func (v Values) derive(r *Rel) {
	if r.Columns = v.Columns; len(v.Rows) <= 1 {
		r.Keys = []Set{nil}
	}
}

// Shared is a part of a query that is computed once, however often it is read. It has no Outer columns.
// Rules replace its Rel with one that gives the same rows.
type Shared struct {
	Name string
	Rel  *Rel
}

// Read reads a Shared. Each definition is one of its columns under a new id.
type Read struct {
	Shared *Shared
	Defs   []Def
}

// Read returns a reader of all of s, whose columns are in the same order.
func (s *Shared) Read(ids *IDs) *Rel {
	return New(Read{s, Map(s.Rel.Columns, func(c Column) Def { return ids.Define(c.Name, c) })})
}

// Rewrite implements Op.
func (rd Read) Rewrite(func(*scalar.Expr) *scalar.Expr) Op { return rd }

func (rd Read) String() string { return "read " + rd.Shared.Name }

func (rd Read) derive(r *Rel) { r.project(rd.Shared.Rel, rd.Defs) }

// Shared returns all that r reads, directly or not, each before those that it reads itself.
func (r *Rel) Shared() (all []*Shared) {
	seen := map[*Shared]bool{}
	var visit func(*Rel)
	visit = func(part *Rel) {
		if read, ok := part.Op.(Read); ok && !seen[read.Shared] {
			seen[read.Shared] = true
			read.Shared.Rel.Visit(visit)
			all = append(all, read.Shared)
		}
	}
	r.Visit(visit)
	slices.Reverse(all)
	return all
}
