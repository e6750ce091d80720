package delta

import "github.com/levada-streams/levada/internal/lang/jsonval"

// OnDemand gives the rows of in, but its failures only while askers has a row for which asks is true, or fails.
func (b Builder) OnDemand(name string, in, askers Flow, asks func(Row) (Row, error)) Flow {
	rows := b.mapAll(in, func(r Row) Row {
		if failed(r) {
			return ""
		}
		return r
	})
	failures := b.mapAll(in, func(r Row) Row {
		if failed(r) {
			return r[1:]
		}
		return ""
	})
	demand := b.mapAll(askers, func(r Row) Row {
		if !failed(r) {
			r = b.outcome(asks(r))
		}
		if failed(r) || r == jsonval.True {
			return jsonval.True
		}
		return ""
	})
	oneKey := func(Row) (string, bool, error) { return "", true, nil }
	return b.Union(rows, b.Join(name, Join{
		Kind: Semi, Keys: [...]func(Row) (string, bool, error){oneKey, oneKey},
		Value: func(unmarked, _ Row) (Row, error) { return Row(failureMark) + unmarked, nil },
	}, failures, demand))
}
