package plan

import (
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// A sink hears of a corrected result by getting its new version. If that fails a filter or has another key, or the result was a session
// that has merged into another, the sink has to be told that the old one is gone. Where no repartition lies between, that takes no state:
// the old version comes back as a retraction right after the new one, in the same unit of work.

// losesCorrections reports whether that is so for the stream which n gives.
func (n *Node) losesCorrections() (loses bool) {
	for ; ; n = n.Inputs[0] {
		switch op := n.Op.(type) {
		case Filter, KeyBy:
			loses = true
		case Project, Results, Write, WritePostgres:
		case Over, Lag:
			return loses
		case JoinStreams:
			return loses && op.Kind != "inner"
		case Aggregate:
			return op.Window != nil && op.Window.Final && (loses || op.Window.Session)
		default:
			return false
		}
	}
}

// resultsOf reports whether n gives the results of an operator that passes a test.
func (n *Node) resultsOf(test func(Op) bool) (found bool) {
	n.climb(map[*Node]bool{}, func(n *Node) []*Node {
		switch n.Op.(type) {
		case Filter, Project, Unnest, KeyBy, Union, Results, Top, Named, Write, WritePostgres:
			return n.Inputs
		case LookUp:
			return n.Inputs[:1]
		}
		found = found || test(n.Op)
		return nil
	})
	return found
}

func extendsRecords(op Op) bool {
	switch op.(type) {
	case Over, Lag:
		return true
	}
	return false
}

// corrects reports whether op gives each result once, unless a record that is behind changes it.
func corrects(op Op) bool {
	switch op := op.(type) {
	case Aggregate:
		return op.Window != nil && op.Window.Final
	case JoinStreams:
		return op.Kind != "inner"
	}
	return extendsRecords(op)
}

// withdrawals returns the records of such a stream, which from gives, and a deletion for each that is taken back with none under its key to replace it.
// keyOf gives the key that the sink will write.
func (l *lowering) withdrawals(from *Node, in stream, keyOf func(Key, jsonval.Value) (Key, error)) (out streams.Stream[Key, update]) {
	b := graph.BuilderOf(l.Topology)
	n := &graph.Node{Op: "Withdrawals", Parents: []graph.Outlet{b.Tap(in)}}
	n.Wire = func(rt graph.Runtime, children func(int) []any) []any {
		w := &withdrawer{rt: rt, keyOf: keyOf, next: children(0)[0].(graph.Replacer), sharesKeys: from.resultsOf(extendsRecords), revisedIn: -1}
		return []any{graph.Replacer(func(key, was, now any, s graph.Stamp) error {
			if rt.Current().Node = n.ID; now == nil {
				return w.withdraw(key.(*Key), *was.(*jsonval.Value), s.WithoutExtra())
			}
			return w.add(key.(*Key), *now.(*jsonval.Value), s.WithoutExtra())
		})}
	}
	b.Add(n)
	b.Stream(&out, graph.Outlet{Node: n})
	return out
}

type withdrawer struct {
	rt    graph.Runtime
	keyOf func(Key, jsonval.Value) (Key, error)
	next  graph.Replacer
	// sharesKeys says that many results have one key, so a deletion has to say which of them it is for.
	sharesKeys bool

	// revised is the key of the last new version, and revisedIn its unit.
	revised   Key
	revisedIn int
	update    update
}

func (w *withdrawer) add(key *Key, row jsonval.Value, s graph.Stamp) (err error) {
	if slices.ContainsFunc(s.Headers(), func(h record.Header) bool { return h.Key == streams.RevisionHeader }) {
		if w.revised, err = w.keyOf(*key, row); err != nil {
			return err
		}
		w.revised.Value, w.revisedIn = strings.Clone(w.revised.Value), w.rt.Unit()
	}
	w.update = update{row: row}
	return w.next(key, nil, &w.update, s)
}

func (w *withdrawer) withdraw(key *Key, row jsonval.Value, s graph.Stamp) error {
	written, err := w.keyOf(*key, row)
	if err != nil || written.OK && written == w.revised && w.revisedIn == w.rt.Unit() {
		return err
	}
	if w.update = (update{row: row, deleted: true}); !written.OK || w.sharesKeys {
		s = s.WithHeaders(record.Withdrawing(s.Headers(), []byte(row)))
	}
	return w.next(key, nil, &w.update, s)
}
