package delta

import (
	"github.com/levada-streams/levada/internal/model/graph"
)

// Flow is an operator's output in a topology.
type Flow struct{ out graph.Outlet }

// handler is an operator's input in one task. time is that of the record which caused the change, or of a later one.
type handler func(c Change, time int64) error

// Builder adds the operators of one step.
type Builder struct {
	graph.Builder
	// Step is what its failures call it.
	Step string
}

// outcome returns a row, or the failure that stands in for it.
func (b Builder) outcome(r Row, err error) Row {
	if err != nil {
		return failure(b.Step, err)
	}
	return r
}

// fanOut joins an operator's children into one handler, which drops a change that changes nothing.
func fanOut(children []any) handler {
	return func(c Change, time int64) error {
		if c.Was == c.Now {
			return nil
		}
		for _, child := range children {
			if err := child.(handler)(c, time); err != nil {
				return err
			}
		}
		return nil
	}
}

// stateless adds an operator whose inputs all go to what wire returns.
func (b Builder) stateless(op string, wire func(rt graph.Runtime, next handler) any, inputs ...graph.Outlet) Flow {
	n := &graph.Node{Op: op, Parents: inputs}
	n.Wire = func(rt graph.Runtime, next func(int) []any) (handlers []any) {
		for range inputs {
			handlers = append(handlers, wire(rt, fanOut(next(0))))
		}
		return handlers
	}
	b.Add(n)
	return Flow{graph.Outlet{Node: n}}
}

// From takes a stream or a table as changes. row is given pointers to a key and a value.
func (b Builder) From(streamOrTable any, row func(key, value any, s *graph.Stamp) (Row, error)) Flow {
	return b.stateless("MapChanges", func(rt graph.Runtime, next handler) any {
		var stamp graph.Stamp
		current := rt.Current()
		return graph.Replacer(func(key, was, now any, s graph.Stamp) error {
			var c Change
			if stamp = s; was != nil {
				c.Was = b.outcome(row(key, was, &stamp))
			}
			if now != nil {
				c.Now = b.outcome(row(key, now, &stamp))
			}
			current.Lasting = s.Extra() != nil && s.Extra().Last
			err := next(c, s.Time)
			current.Lasting = false
			return err
		})
	}, b.Tap(streamOrTable))
}

// Map replaces each row by what f returns, which may be none.
func (b Builder) Map(in Flow, f func(Row) (Row, error)) Flow {
	return b.mapAll(in, func(r Row) Row {
		if failed(r) {
			return r
		}
		return b.outcome(f(r))
	})
}

// mapAll is Map for a function that is given the failures too.
func (b Builder) mapAll(in Flow, f func(Row) Row) Flow {
	apply := func(r Row) Row {
		if r == "" {
			return r
		}
		return f(r)
	}
	return b.stateless("MapChanges", func(_ graph.Runtime, next handler) any {
		return handler(func(c Change, time int64) error { return next(Change{apply(c.Was), apply(c.Now)}, time) })
	}, in.out)
}

// FlatMap replaces each row by any number.
func (b Builder) FlatMap(in Flow, f func(Row) ([]Row, error)) Flow {
	apply := func(r Row) []Row {
		if r == "" || failed(r) {
			return []Row{r}
		}
		rows, err := f(r)
		if err != nil {
			return []Row{failure(b.Step, err)}
		}
		return rows
	}
	return b.stateless("FlatMapChanges", func(_ graph.Runtime, next handler) any {
		return handler(func(c Change, time int64) error {
			was, now := apply(c.Was), apply(c.Now)
			for i := range max(len(was), len(now)) {
				if err := next(Change{rowAt(was, i), rowAt(now, i)}, time); err != nil {
					return err
				}
			}
			return nil
		})
	}, in.out)
}

func rowAt(rows []Row, i int) Row {
	if i < len(rows) {
		return rows[i]
	}
	return ""
}

// Union gives the rows of all its inputs.
func (b Builder) Union(inputs ...Flow) Flow {
	var outlets []graph.Outlet
	for _, in := range inputs {
		outlets = append(outlets, in.out)
	}
	return b.stateless("Merge", func(_ graph.Runtime, next handler) any { return next }, outlets...)
}
