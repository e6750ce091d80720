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

// canWithdraw reports whether a sink of in, the stream which n gives, needs to be told that, and can be.
func (l *lowering) canWithdraw(n *Node, in stream) bool {
	return n.losesCorrections(false) && !graph.BuilderOf(l.Topology).Shuffled(in)
}

// losesCorrections reports whether a result of n may be left with no new version. below says that a later step may drop one, or give it another key.
func (n *Node) losesCorrections(below bool) bool {
	switch op := n.Op.(type) {
	case Filter, KeyBy, Unnest:
		return n.Inputs[0].losesCorrections(true)
	case Project, Results, Write, WritePostgres:
		return n.Inputs[0].losesCorrections(below)
	case LookUp:
		return op.Grace == 0 && n.Inputs[0].losesCorrections(below || op.Kind != "left")
	case Union:
		return !n.resultsOf(replacesOtherwise) && slices.ContainsFunc(n.Inputs, func(in *Node) bool { return in.losesCorrections(below) })
	case Aggregate:
		return corrects(op) && (below || op.Window.Session)
	}
	return below && corrects(n.Op)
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

// correctsRecords reports whether op corrects results of which a key has many, with no window to tell them apart.
func correctsRecords(op Op) bool {
	switch op := op.(type) {
	case Over, Lag:
		return true
	case JoinStreams:
		return op.Kind != "inner"
	}
	return false
}

// corrects reports whether op gives each result once, unless a record that is behind changes it.
func corrects(op Op) bool {
	a, _ := op.(Aggregate)
	return a.Window != nil && a.Window.Final || correctsRecords(op)
}

// replacesOtherwise reports whether op takes results back as a matter of course, or says so in records of its own.
func replacesOtherwise(op Op) bool {
	switch op.(type) {
	case Absent, Sequence:
		return true
	}
	return keepsRows(op) && !corrects(op)
}

func keepsRows(op Op) bool {
	switch op.(type) {
	case Aggregate, JoinTables:
		return true
	}
	return false
}

// withdrawals returns the records of such a stream, and a deletion for each that is taken back with none under its key to replace it.
// keyOf gives the key that the sink will write.
func (l *lowering) withdrawals(in stream, sharesKeys bool, keyOf func(Key, jsonval.Value) (Key, error)) (out streams.Stream[Key, update]) {
	b := graph.BuilderOf(l.Topology)
	n := &graph.Node{Op: "Withdrawals", Parents: []graph.Outlet{b.Tap(in)}}
	n.Wire = func(rt graph.Runtime, children func(int) []any) []any {
		w := &withdrawer{rt: rt, keyOf: keyOf, next: children(0)[0].(graph.Replacer), sharesKeys: sharesKeys}
		return []any{graph.Replacer(func(key, was, now any, s graph.Stamp) error {
			if rt.Current().Node = n.ID; now == nil {
				return w.withdraw(key.(*Key), *was.(*jsonval.Value), s)
			}
			return w.add(key.(*Key), *now.(*jsonval.Value), s)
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

	// revised has the keys of the new versions that the latest correction has given.
	revised    []Key
	correction correction
	update     update
}

// correction tells one from the next. Where results share keys, one unit of work may correct several of them, each in a turn of its own.
type correction struct {
	unit int
	turn uint64
}

func (w *withdrawer) enter(s graph.Stamp) {
	now := correction{unit: w.rt.Unit()}
	if w.sharesKeys && s.Extra() != nil {
		now.turn = s.Extra().Turn
	}
	if now != w.correction {
		w.correction, w.revised = now, w.revised[:0]
	}
}

func (w *withdrawer) add(key *Key, row jsonval.Value, s graph.Stamp) error {
	if slices.ContainsFunc(s.Headers(), func(h record.Header) bool { return h.Key == streams.RevisionHeader }) {
		written, err := w.keyOf(*key, row)
		if err != nil {
			return err
		}
		if w.enter(s); written.OK {
			w.revised = append(w.revised, Key{Value: strings.Clone(written.Value), OK: true})
		}
	}
	w.update = update{row: row}
	return w.next(key, nil, &w.update, s.WithoutExtra())
}

func (w *withdrawer) withdraw(key *Key, row jsonval.Value, s graph.Stamp) error {
	written, err := w.keyOf(*key, row)
	if w.enter(s); err != nil || slices.Contains(w.revised, written) {
		return err
	}
	if w.update = (update{row: row, deleted: true}); !written.OK || w.sharesKeys {
		s = s.WithHeaders(record.Withdrawing(s.Headers(), []byte(row)))
	}
	return w.next(key, nil, &w.update, s.WithoutExtra())
}
