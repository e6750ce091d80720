package delta

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// MaxRow is the most bytes of a row that goes to an operator with state. With its key it must fit in a record.
const MaxRow = 950_000

// limited refuses a row that is too long.
func limited(r Row, err error) (Row, error) {
	if err == nil && len(r) > MaxRow {
		return "", fmt.Errorf("a row has %d bytes, and the limit is %d", len(r), MaxRow)
	}
	return r, err
}

var formats = graph.Formats{Key: "change-key", Value: "change"}

// A route returns the key by which a row finds its task, and what is sent in its place: mostly the row itself, or none.
type route func(Row) (key string, sent Row, err error)

// by routes each row by a function of it, and all to one task if that is nil.
func by(key func(Row) (string, error)) route {
	return func(r Row) (string, Row, error) {
		if key == nil {
			return "", r, nil
		}
		text, err := key(r)
		return shortKey(text), r, err
	}
}

// keyed is a handler that is also given a change's key, which it must copy to keep.
type keyed func(key []byte, c Change, time int64) error

// exchange sends changes through a repartition topic. The children of the result are keyed.
func (b Builder) exchange(name string, in Flow, to route) graph.Outlet {
	return b.exchangeBy(name, in, addressing{route: to})
}

// addressing says where an exchange sends each row.
type addressing struct {
	route route
	// window is set if the reader expires.
	window WindowEnd
	// toGroups says that the reader is a Group, and toOneGroup that all rows are in one.
	toGroups, toOneGroup bool
}

func (b Builder) exchangeBy(name string, in Flow, to addressing) graph.Outlet {
	to.route = to.window.after(to.route)
	via := newShuffle(name)
	// Windows stay open while their input is silent, so what they will meet must be kept too.
	via.Timeless, via.Writer.NeverDormant = to.window == nil, to.window != nil
	via.Writer.Parents = []graph.Outlet{in.out}
	via.Writer.Wire = func(rt graph.Runtime, _ func(int) []any) []any {
		s := &sender{Builder: b, rt: rt, addressing: to, write: rt.Shuffle(via), out: record.Record{Key: []byte{}}}
		return []any{handler(s.send)}
	}
	b.Add(via.Writer)
	b.Add(via.Reader)
	return graph.Outlet{Node: via.Reader}
}

// newShuffle leaves it to the caller to wire the writer. It carries no time.
func newShuffle(name string) *graph.Shuffle {
	via := &graph.Shuffle{Name: name, Formats: formats, Timeless: true}
	via.Writer = &graph.Node{Op: "Repartition", Name: name, Output: &graph.Output{Shuffle: via}}
	via.Reader = &graph.Node{Op: "Repartitioned", Name: name, Input: &graph.Input{Shuffle: via}}
	via.Reader.Wire = func(_ graph.Runtime, next func(int) []any) []any { return []any{&receiver{children: next(0)}} }
	return via
}

type sender struct {
	Builder
	addressing
	rt    graph.Runtime
	write func(*record.Record, graph.Stamp) error
	out   record.Record
}

// address returns a row's key and what to send. A failure goes by its own hash, unless its group is known.
func (s *sender) address(r Row) (key string, sent Row) {
	if r == "" {
		return "", ""
	} else if failed(r) && s.toOneGroup {
		return "", r
	} else if failed(r) {
		return textID(r), r
	}
	key, sent, err := s.route(r)
	if err != nil {
		return s.address(failure(s.Step, err))
	}
	if sent = s.outcome(limited(sent, nil)); failed(sent) && !s.toGroups {
		return textID(sent), sent
	}
	return key, sent
}

// send keeps a change whole if both its rows have one key, so that the reader never sees the row missing.
func (s *sender) send(c Change, time int64) error {
	from, was := s.address(c.Was)
	to, now := s.address(c.Now)
	if from == to && len(was)+len(now) <= MaxRow {
		return s.post(to, Change{was, now}, time)
	}
	if err := s.post(from, Change{Was: was}, time); err != nil {
		return err
	}
	return s.post(to, Change{Now: now}, time)
}

func (s *sender) post(key string, c Change, time int64) error {
	if c.Was == c.Now {
		return nil
	}
	s.out.Time, s.out.Key, s.out.Value = time, append(s.out.Key[:0], key...), appendTexts(s.out.Value[:0], c.Was, c.Now)
	return s.write(&s.out, stampAt(s.rt, time))
}

func stampAt(rt graph.Runtime, time int64) graph.Stamp {
	return graph.Stamp{Time: time, PartitionTime: record.NoTime, From: rt.Sender()}
}

// receiver is the graph.Source of an exchange.
type receiver struct {
	children []any
	key      []byte
	change   Change
}

func (r *receiver) Decode(in *record.Record, _ bool) (key []byte, at int64, err error) {
	p := parts{rest: in.Value}
	r.key, r.change = in.Key, Change{p.row(), p.row()}
	return in.Key, in.Time, p.err
}

func (r *receiver) Emit(s graph.Stamp) error {
	for _, child := range r.children {
		if err := child.(keyed)(r.key, r.change, s.Time); err != nil {
			return err
		}
	}
	return nil
}
