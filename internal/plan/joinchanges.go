package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/plan/delta"
)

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
// streams that are never corrected. That stream is in no order of time, and a failure in it is a record error.
type JoinChanges struct {
	Kind JoinKind
	// Keys must all be equal. With none, one task does the whole join.
	Keys []JoinKey
	// Condition, if set, must be true too. It and Value see left and right, and null for a side that is missing.
	Condition, Value Expr
	// Windows are set for both sides, or for neither.
	Windows [2]Expiry
}

// JoinKey is an expression on each side's rows, which it sees as value. Equal values must have the same text.
type JoinKey struct {
	Left, Right Expr
	NullsMatch  bool
}

func (j JoinChanges) String() string { return j.text(Expr.String) }

func (j JoinChanges) text(show func(Expr) string) string {
	var keys []string
	for _, k := range j.Keys {
		equals := " = "
		if k.NullsMatch {
			equals = " is not distinct from "
		}
		keys = append(keys, show(k.Left)+equals+show(k.Right))
	}
	return fmt.Sprintf("%v join on %s%s%s", j.Kind, cmp.Or(strings.Join(keys, " and "), "no key, in one task"),
		shown(show, "where", j.Condition), shown(show, "as", j.Value))
}

func (j JoinChanges) derive(n *Node) Rows {
	rows := n.keepsChanges(j.text)
	if n.Store.grows = "every row of both sides"; j.Kind == InnerJoin && n.Inputs[0].appendOnly() && n.Inputs[1].appendOnly() {
		rows.Shape = IsStream
	}
	j.Windows[0].limit(n.Store)
	return rows
}

func (j JoinChanges) lower(l *lowering, n *Node, in []*flow) flow {
	b := l.builder(n)
	joined := b.Join(n.Store.Name, delta.Join{
		Kind: j.Kind, Condition: onPair(j.Condition), Value: onPair(j.Value), Fallible: n.Shape == IsStream, Timed: n.Shape == IsStream,
		Windows: [...]delta.WindowEnd{j.Windows[0].ofRow(), j.Windows[1].ofRow()},
		Keys: [...]func(delta.Row) (string, bool, error){
			j.key(func(k JoinKey) Expr { return k.Left }), j.key(func(k JoinKey) Expr { return k.Right }),
		},
	}, in[0].asChanges(b, nil), in[1].asChanges(b, nil))
	if n.Shape == IsStream {
		return flow{stream: b.Stream(joined)}
	}
	return flow{delta: joined}
}

// key returns the function that gives the rows of one side their keys.
func (j JoinChanges) key(side func(JoinKey) Expr) func(delta.Row) (string, bool, error) {
	return func(r delta.Row) (key string, ok bool, err error) {
		scope := expression.Scope{Value: r}
		for _, k := range j.Keys {
			part, err := side(k).Eval(scope)
			if err != nil || part == jsonval.Null && !k.NullsMatch {
				return "", false, err
			}
			key += string(part) + ","
		}
		return key, true, nil
	}
}
