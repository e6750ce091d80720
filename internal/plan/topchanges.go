package plan

import (
	"cmp"
	"fmt"

	"github.com/levada-streams/levada/internal/plan/delta"
)

// Numbering is a way to number rows that are in order.
type Numbering = delta.Numbering

// The numberings, as SQL has them. RowNumber settles a tie by the rows' hashes, so that it does not depend on arrival.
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
	// Window may be nil.
	Window Expiry
}

func (t TopChanges) String() string { return t.text(Expr.String) }

func (t TopChanges) text(show func(Expr) string) string {
	text := fmt.Sprintf("rows with %v from %d", t.numbering(), t.Offset+1)
	if t.Limit != NoLimit {
		text += fmt.Sprint(" to ", uint64(t.Offset)+uint64(t.Limit))
	}
	return text + order(t.Order).text(show) + partitions(show, t.Per) + shown(show, "as", t.Value)
}

func (t TopChanges) numbering() Numbering { return cmp.Or(t.Numbering, RowNumber) }

func partitions(show func(Expr) string, per Expr) string {
	return cmp.Or(shown(show, "per", per), ", in one task")
}

func (t TopChanges) derive(n *Node) Rows {
	switch {
	case t.Limit == NoLimit || !n.Inputs[0].appendOnly():
		n.Store.grows = "every row"
	case t.Per != nil || t.numbering() != RowNumber:
		n.Store.grows = "the rows up to the limit in each partition"
	default:
		n.Store.bound = "the rows up to the limit"
	}
	t.Window.limit(n.Store)
	return n.keepsChanges(t.text)
}

func (t TopChanges) lower(l *lowering, n *Node, in []*flow) flow {
	b := l.builder(n)
	return flow{delta: b.Top(n.Store.Name, delta.Top{
		Per: keyOfRow(t.Per), Order: order(t.Order).ofRow, Numbering: t.numbering(), Offset: t.Offset, Limit: t.Limit,
		Value: onPair(t.Value), Window: t.Window.ofRow(), AppendOnly: n.Inputs[0].appendOnly(),
	}, in[0].asChanges(b, nil))}
}
