package delta

import (
	"math"
	"strconv"

	"github.com/levada-streams/levada/internal/lang/aggregate"
)

// Top keeps the rows whose number is over Offset and at most Offset+Limit. Its work grows with those two, and not with a partition.
type Top struct {
	// Per, Order and Window are as in Over.
	Window    WindowEnd
	Per       func(Row) (string, error)
	Order     func(dst []byte, r Row) ([]byte, error)
	Numbering Numbering
	// Limit is negative for none.
	Offset, Limit int64
	// Value is nil for the row itself.
	Value func(r, number Row) (Row, error)
	// AppendOnly says that no row is ever taken back, so those past the limit need not be kept.
	AppendOnly bool
}

// Top adds t.
func (b Builder) Top(name string, t Top, in Flow) Flow {
	const never = math.MaxInt64 / 4
	offset, limit := min(t.Offset, never), min(t.Limit, never)
	if limit > 0 && offset+limit <= longestSieve {
		in = b.sieve(t, int(offset+limit), in)
	}
	return b.Over(name, Over{
		Per: t.Per, Order: t.Order, Window: t.Window, Calls: []Call{{Numbering: t.Numbering, Field: aggregate.Field{Name: "n"}}},
		ceiling: offset + max(limit, 0) + 1, forgets: t.AppendOnly && limit >= 0,
		Value: func(r, results Row) (Row, error) {
			number := results.Field("n")
			switch n, err := strconv.ParseInt(string(number), 10, 64); {
			case n <= offset || limit >= 0 && n > offset+limit:
				return "", err
			case t.Value == nil:
				return r, nil
			}
			return t.Value(r, number)
		},
	}, in)
}
