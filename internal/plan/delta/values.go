package delta

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
)

// Values gives constant rows, once in the life of a job.
func (b Builder) Values(name string, rows int, row func(i int64) (Row, error)) Flow {
	// Tasks exist only to read a topic, so it gets one, which stays empty.
	via := newShuffle(name)
	via.Writer.Parents = []graph.Outlet{{Node: via.Reader, Port: 1}}
	via.Writer.Wire = func(rt graph.Runtime, _ func(int) []any) []any {
		rt.Shuffle(via)
		return []any{nil}
	}
	b.Add(via.Reader)
	b.Add(via.Writer)
	out := b.stateful(name, valuesKind, func(t *task) operator {
		if t.rt.Partition() == 0 {
			t.rt.OnStart(func() error { return t.leave(nil, nil) })
		}
		return &constants{t, rows, row}
	}, graph.Outlet{Node: via.Reader})
	out.out.Node.Unprompted = true
	return out
}

type constants struct {
	*task
	rows int
	row  func(i int64) (Row, error)
}

// emittedKey has how many of the rows have been emitted.
var emittedKey = []byte("emitted")

func (*constants) apply(int, []byte, Change) error { return nil }

func (o *constants) resume(_, _ []byte) error {
	emitted, err := countAt(o.store, kv.Plain, emittedKey)
	if err != nil || emitted >= int64(o.rows) {
		return err
	}
	if err := o.emit(Change{Now: o.outcome(o.row(emitted))}); err != nil {
		return err
	}
	if _, err := addCount(o.store, kv.Plain, emittedKey, 1); err != nil {
		return err
	}
	return o.leave(nil, nil)
}
