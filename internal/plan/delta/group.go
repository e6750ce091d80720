package delta

import (
	"cmp"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
)

// Group gives a row for each group of its input. A group's row changes at most once in a commit, or each time that a Window moves on.
// A group that is known to lack a row because of a failure has no row itself, unless the job skips what fails.
type Group struct {
	// By is nil if all rows are one group, which then has its row even while it is empty.
	By     func(Row) (string, error)
	Fields aggregate.Fields
	// Input returns what a row gives the i-th field. Of the rows with one distinct that is not empty, only one counts.
	Input func(r Row, i int) (in aggregate.Input, distinct string, err error)
	Value func(group string, fields Row) (Row, error)
	// Keep, if set, is a filter on the input. Unlike one above the operator, it knows the group of a row on which it fails.
	Keep func(Row) (Row, error)
	// Partial gives a group its row even then.
	Partial bool
	// Window may be nil.
	Window WindowEnd
}

// The segments of a group's store.
const (
	sumSegment = iota
	shownSegment
	collectionSegment
	distinctSegment
	lossSegment
)

// Group adds g.
func (b Builder) Group(name string, g Group, in Flow) Flow {
	out := b.stateful(name, groupKind, func(t *task) operator {
		if g.By == nil && t.rt.MayHold([]byte{}) {
			t.rt.OnStart(func() error { return t.leave(nil, nil) })
		}
		o := &grouper{task: t, Group: g, collections: layout.NewCollections(t.store), collector: g.Fields.Collector(
			func(one any) aggregate.State { return *one.(*aggregate.State) },
			func(sum any) *aggregate.State { return sum.(*aggregate.State) })}
		t.rt.OnStart(o.reviewLosses)
		return o
	}, b.exchangeBy(name, in, addressing{route: b.keeping(g.Keep, by(g.By)), window: g.Window, toGroups: true, toOneGroup: g.By == nil}))
	out.out.Node.Unprompted = g.By == nil
	return out
}

type grouper struct {
	*task
	Group
	collections *layout.Collections
	collector   graph.Collector // nil if no field needs one
	buf         []byte
}

// sum is what is kept of a group.
type sum struct {
	rows  int64
	state aggregate.State
}

func (o *grouper) apply(_ int, key []byte, c Change) error {
	s, err := o.load(key)
	if err != nil {
		return err
	}
	was, err := o.fold(key, &s, c.Was, -1)
	if err != nil {
		return err
	}
	now, err := o.fold(key, &s, c.Now, 1)
	if err != nil {
		return err
	}
	return cmp.Or(o.emit(Change{was, now}), o.save(key, s), o.touch(key, cmp.Or(c.Now, c.Was)), o.countLosses(key, Change{was, now}))
}

// fold adds a row to a group, or takes it out if by is negative. If the row cannot count, it returns the failure.
func (o *grouper) fold(key []byte, s *sum, r Row, by int64) (Row, error) {
	if r == "" {
		return "", nil
	}
	inputs, distinct := make([]aggregate.Input, len(o.Fields)), make([]string, len(o.Fields))
	one, err := single(o.Fields, func(i int) (_ aggregate.Input, err error) {
		inputs[i], distinct[i], err = o.Input(r, i)
		return inputs[i], err
	})
	if err != nil {
		return failure(o.Step, err), nil
	} else if s.rows+by < 0 { // it is from before the group was added to the job
		return "", nil
	}
	if cmp.Or(distinct...) != "" {
		one, err = single(o.Fields, func(i int) (aggregate.Input, error) { return o.once(key, i, distinct[i], inputs[i], by) })
		if err != nil {
			return "", err
		}
	}
	var old, now any
	if s.rows += by; by < 0 {
		old = &one
		s.state, err = o.Fields.Remove(s.state, one)
	} else {
		now = &one
		s.state, err = o.Fields.Merge(s.state, one)
	}
	if o.collector == nil || err != nil {
		return "", err
	}
	return "", o.collector.Change(o.collection(key), old, now, true)
}

// single returns the state of a group of one row.
func single(fields aggregate.Fields, input func(i int) (aggregate.Input, error)) (aggregate.State, error) {
	one := fields.Empty()
	for i := range fields {
		in, err := input(i)
		if err == nil {
			err = fields.Start(one, i, in)
		}
		if err != nil {
			return nil, err
		}
	}
	return one, nil
}

// once counts the rows with a distinct value. It returns the input of the first to come, both then and when the last goes.
func (o *grouper) once(key []byte, field int, distinct string, in aggregate.Input, by int64) (aggregate.Input, error) {
	if distinct == "" {
		return in, nil
	}
	at := append(appendTexts(layout.AppendKey(nil, key), o.Fields[field].Name), shortKey(distinct)...)
	stored, err := o.store.Get(distinctSegment, at)
	if err != nil {
		return in, err
	} else if stored != nil {
		p := parts{rest: stored}
		if _, in.Value, in.By, in.Place = p.number(), p.row(), p.row(), string(p.bytes()); p.err != nil {
			return in, p.err
		}
	}
	count, err := addCount(o.store, distinctSegment, at, by, in.Value, in.By, Row(in.Place))
	if stored != nil && count != 0 {
		return aggregate.Input{}, err
	}
	return in, err
}

// collection empties itself as the group's rows go.
func (o *grouper) collection(key []byte) graph.Collection {
	return o.collections.Detached(collectionSegment, layout.AppendKey(nil, key))
}

// touch leaves the chore of emitting a group's row. Its note is the group in full, of which the key may be a hash.
func (o *grouper) touch(key []byte, member Row) error {
	if note, err := o.chores.Get(0, key); len(note) > 0 || note != nil && o.By == nil || err != nil {
		return err
	} else if o.By == nil {
		return o.leave(key, nil)
	}
	group, err := o.By(member)
	return cmp.Or(err, o.leave(key, []byte(group)))
}

// resume is given no group of a By if only the losses have changed.
func (o *grouper) resume(key, group []byte) error {
	if err := o.enter(key); err != nil {
		return err
	}
	s, err := o.load(key)
	if err != nil {
		return err
	}
	shown, err := o.store.Get(shownSegment, key)
	if err != nil {
		return err
	}
	c := Change{Was: Row(shown)}
	if o.By != nil && len(group) == 0 {
		c.Now = c.Was
	} else if s.rows > 0 || o.By == nil {
		c.Now = o.outcome(o.result(key, string(group), s.state))
	}
	if shown = nil; c.Now != "" {
		shown = []byte(c.Now)
	}
	if c.Was != c.Now {
		err = o.store.Put(shownSegment, key, shown)
	}
	return cmp.Or(err, o.show(key, c))
}

// result may take a store's error for the group's. The task ends on that all the same.
func (o *grouper) result(key []byte, group string, state aggregate.State) (Row, error) {
	if o.collector != nil {
		if err := o.collector.Summarize(o.collection(key), &state); err != nil {
			return "", err
		}
	}
	fields, err := o.Fields.Finish(state)
	if err != nil {
		return "", err
	}
	return limited(o.Value(group, fields))
}

func (o *grouper) load(key []byte) (s sum, err error) {
	stored, err := o.store.Get(sumSegment, key)
	if stored == nil {
		return s, err
	}
	p := parts{rest: stored}
	s.rows = p.number()
	s.state, err = aggregate.Decode(p.rest)
	return s, cmp.Or(p.err, err)
}

func (o *grouper) save(key []byte, s sum) (err error) {
	if s.rows == 0 {
		return o.store.Put(sumSegment, key, nil)
	}
	o.buf, err = aggregate.Encode(appendNumbers(o.buf[:0], s.rows), s.state)
	return cmp.Or(err, o.store.Put(sumSegment, key, o.buf))
}
