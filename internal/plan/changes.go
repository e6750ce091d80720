package plan

import "github.com/levada-streams/levada/internal/plan/delta"

// A node whose shape IsChanges gives a multiset of rows that have no keys, as a stream of changes to it.
// Filter, Project, Unnest and Union work on changes too, if all their inputs are such.
//
// The expressions of all these operators see a row as value, and must always give the same result for it. Where one fails, the
// row is left out and the error travels with the changes, to stand in the view's Errors until the row is taken back.

// ToChanges takes a stream's records, or the rows of a table, windowed or not, as changes. It keeps no state.
// The operators that keep state take any of those shapes, as if through a ToChanges with no Value.
type ToChanges struct {
	// Value, if set, makes the row. It sees the key too, and a stream's time.
	Value Expr
}

// Values gives constant rows, as changes. It has no input, and needs a Store.
type Values struct{ Rows []Expr }

// JoinKind says what a JoinChanges gives.
type JoinKind = delta.JoinKind

// The kinds of join. The last three give each left row at most once, and never a right one.
const (
	InnerJoin = delta.Inner
	LeftJoin  = delta.Left
	RightJoin = delta.Right
	FullJoin  = delta.Full
	SemiJoin  = delta.Semi
	AntiJoin  = delta.Anti
	// MarkJoin gives every left row. Its Value sees as right what SQL's IN would give: true if the row has a partner,
	// else null if the Condition is null for some row with its key, else false.
	MarkJoin = delta.Mark
)

// JoinChanges joins two inputs, many to many. It needs a Store. It gives changes, or a stream if it is an inner join of two
// streams. That stream is in no order of time, and a failure in it is a record error.
type JoinChanges struct {
	Kind JoinKind
	// Keys must all be equal. With none, one task does the whole join.
	Keys []JoinKey
	// Condition, if set, must be true too. It and Value see left and right, and null for a side that is missing.
	Condition, Value Expr
}

// JoinKey is an expression on each side's rows, which it sees as value. Equal values must have the same text.
type JoinKey struct {
	Left, Right Expr
	NullsMatch  bool
}

// GroupChanges gives a row for each group of its input, as changes. It needs a Store.
type GroupChanges struct {
	// By gives a row's group, as an array or an object in which equal values have the same text.
	// Without it all rows are one group, which has its row even while it is empty.
	By Expr
	// Fields may be empty, for DISTINCT. None may go by time.
	Fields Fields
	// Value makes the row. As after an Aggregate, it sees the group as key and an object of the fields as value.
	Value Expr
}

// Sort is one part of an order. By gives null, or a value that jsonval.AppendOrder sorts as is wanted.
type Sort struct {
	By                     Expr
	Descending, NullsFirst bool
}

// Numbering is a way to number rows that are in order.
type Numbering = delta.Numbering

// The numberings, as SQL has them. RowNumber settles a tie by the rows' text, so that it does not depend on arrival.
const (
	RowNumber = delta.RowNumber
	Rank      = delta.Rank
	DenseRank = delta.DenseRank
)

// NoLimit is the Limit of a TopChanges that only has an Offset.
const NoLimit = -1

// TopChanges keeps the rows whose number is over Offset and at most Offset+Limit, in each partition, as changes. It needs a Store.
type TopChanges struct {
	// Per gives a row's partition, like the By of a GroupChanges. Without it there is one.
	Per           Expr
	Order         []Sort
	Numbering     Numbering
	Offset, Limit int64
	// Value, if set, makes the row. It sees the input as left and its number as right, and needs a Limit.
	Value Expr
}

// OverChanges computes window functions that share their partitions and their order, and gives changes. It needs a Store.
// ntile, percent_rank and cume_dist follow from a number and a count.
type OverChanges struct {
	Per   Expr
	Order []Sort
	Calls []Call
	// Value makes the row. It sees the input as left, and as right an object with each call's result under its Name.
	Value Expr
}

// Call is one window function: a Numbering if that is set, and else the Field over the Frame. Of the functions, First and
// Last give Of for the frame's first and last row, null or not. So lag and lead are First over a frame of one row.
// Collect goes by the order of the rows. Those that need all of a group's values, such as Median, are not allowed.
type Call struct {
	Field
	Numbering Numbering
	Frame     Frame
	// Default, if set, is what First and Last give for an empty frame. It sees the current row.
	Default Expr
}

// Frame is the rows from one bound to another, both included. The zero value is the current row alone.
type Frame struct{ From, To Bound }

// Bound is one end of a frame. At most one field is set.
type Bound struct {
	// Rows is how many rows it lies after the current one, or before that if it is negative.
	Rows int64
	// Unbounded is the partition's first row or its last, and Peers that of the rows which tie with the current one.
	Unbounded, Peers bool
	// Range gives, for the current row, what the order's only By would give at the bound: say its value less five.
	Range Expr
}

// View makes a table of its input's rows. It needs a Store.
type View struct {
	// Key, if set, gives a key that no two rows share once the input is consumed, and that is not null.
	// Without it each row, and each duplicate of it, gets a key that is made of its hash.
	Key Expr
}

// Errors makes a table of the errors that stand in a View, which is its input. It needs a Store.
// A row is {"error": the message, "step": the failed node's Label, "rows": how many have it}.
type Errors struct{}

func (ToChanges) String() string                       { return "ToChanges" }
func (ToChanges) derive(n *Node) Rows                  { return Rows{Shape: IsChanges} }
func (ToChanges) lower(*lowering, *Node, []*flow) flow { panic("ToChanges is not written yet") }

func (Values) String() string                       { return "Values" }
func (Values) derive(n *Node) Rows                  { return Rows{Shape: IsChanges} }
func (Values) lower(*lowering, *Node, []*flow) flow { panic("Values is not written yet") }

func (JoinChanges) String() string                       { return "JoinChanges" }
func (JoinChanges) derive(n *Node) Rows                  { return Rows{Shape: IsChanges} }
func (JoinChanges) lower(*lowering, *Node, []*flow) flow { panic("JoinChanges is not written yet") }

func (GroupChanges) String() string                       { return "GroupChanges" }
func (GroupChanges) derive(n *Node) Rows                  { return Rows{Shape: IsChanges} }
func (GroupChanges) lower(*lowering, *Node, []*flow) flow { panic("GroupChanges is not written yet") }

func (TopChanges) String() string                       { return "TopChanges" }
func (TopChanges) derive(n *Node) Rows                  { return Rows{Shape: IsChanges} }
func (TopChanges) lower(*lowering, *Node, []*flow) flow { panic("TopChanges is not written yet") }

func (OverChanges) String() string                       { return "OverChanges" }
func (OverChanges) derive(n *Node) Rows                  { return Rows{Shape: IsChanges} }
func (OverChanges) lower(*lowering, *Node, []*flow) flow { panic("OverChanges is not written yet") }

func (View) String() string                       { return "View" }
func (View) derive(n *Node) Rows                  { return n.in().stored(IsTable, n.Store, nil) }
func (View) lower(*lowering, *Node, []*flow) flow { panic("View is not written yet") }

func (Errors) String() string                       { return "Errors" }
func (Errors) derive(n *Node) Rows                  { return n.in().stored(IsTable, n.Store, nil) }
func (Errors) lower(*lowering, *Node, []*flow) flow { panic("Errors is not written yet") }
