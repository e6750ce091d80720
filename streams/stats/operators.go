package stats

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
)

// ByKey returns the table of each key's summary.
func ByKey[K, V any](s streams.Stream[K, V], name string, stats ...Of[V]) streams.Table[K, Summary] {
	o := newOperator(s, name, aggregate.Growing, erased(stats))
	return finished(o, streams.Aggregate(singles(o, s), name, adding[K](o.fields.Merge)))
}

// ByWindow returns the table of each key's summary in each window or session. Late records are parked.
func ByWindow[K, V any](s streams.Stream[K, V], name string, w streams.Windows, stats ...Of[V]) streams.Table[streams.Windowed[K], Summary] {
	o := newOperator(s, name, aggregate.Growing, erased(stats))
	if graph.AreSessions(w) {
		return finished(o, streams.AggregateSessions(singles(o, s), name, w, adding[K](o.fields.Merge), o.fields.Merge))
	}
	return finished(o, streams.AggregateWindows(singles(o, s), name, w, adding[K](o.fields.Merge)))
}

// ByGroup puts each row of a table in a group, and returns the table of each group's summary. That follows the rows' updates
// and deletions. A group with no rows is deleted.
func ByGroup[K, V, G any](t streams.Table[K, V], name string, group func(K, V) G, stats ...Of[V]) streams.Table[G, Summary] {
	o := newOperator(t, name, aggregate.OfRows, erased(stats))
	var groupOf func(K, single) G
	if group != nil {
		groupOf = func(key K, one single) G { return group(key, *one.input.(*V)) }
	}
	rows := streams.MapTable(t, func(_ K, value V) (single, error) { return o.single(&value, 0) })
	return finished(o, streams.AggregateTable(rows, name, groupOf, adding[G](o.fields.Merge), adding[G](o.fields.Remove)))
}

// Over gives one result for each record, in order of event time, with the summary of its frame: see [streams.Over].
// The Stats' functions are called again when a record leaves, and must give the same.
func Over[K, V any](s streams.Stream[K, V], name string, frame streams.Frame, stats ...Of[V]) streams.Stream[K, streams.Framed[V, Summary]] {
	inputs := aggregate.InFrame
	if graph.IsAllRows(frame) {
		inputs = aggregate.Growing
	}
	o := newOperator(s, name, inputs, erased(stats))
	o.collect(func(value any) aggregate.State {
		one, err := o.single(value, 0)
		if err != nil { // adding it fails too, and then it leaves
			return nil
		}
		return one.state
	})
	fold := func(combine func(state, one aggregate.State) (aggregate.State, error)) func(K, aggregate.State, V) (aggregate.State, error) {
		return func(_ K, state aggregate.State, value V) (aggregate.State, error) {
			one, err := o.single(&value, 0) // the frame has its records in order, so their times tell nothing more
			if err != nil {
				return nil, err
			}
			return combine(state, one.state)
		}
	}
	states := streams.Over(s, name, frame, fold(o.fields.Merge), fold(o.fields.Remove))
	o.describe()
	o.fixStats()
	return streams.MapValues(states, func(_ K, f streams.Framed[V, aggregate.State]) (streams.Framed[V, Summary], error) {
		summary, err := o.summary(f.Aggregate)
		return streams.Framed[V, Summary]{Value: f.Value, Aggregate: summary, Withdrawn: f.Withdrawn}, err
	})
}

func erased[V any](stats []Of[V]) []stat {
	all := make([]stat, len(stats))
	for i, s := range stats {
		if s != nil {
			all[i] = s.of(*new(V))
		}
	}
	return all
}

func singles[K, V any](o *operator, s streams.Stream[K, V]) streams.Stream[K, single] {
	return streams.MapRecords(s, func(r streams.Record[K, V]) (single, error) { return o.single(&r.Value, r.Time.UnixMilli()) })
}

func adding[K any](combine func(state, one aggregate.State) (aggregate.State, error)) func(K, aggregate.State, single) (aggregate.State, error) {
	return func(_ K, state aggregate.State, one single) (aggregate.State, error) {
		return combine(state, one.state)
	}
}

func finished[K any](o *operator, states streams.Table[K, aggregate.State]) streams.Table[K, Summary] {
	o.describe()
	return streams.MapTable(states, func(_ K, state aggregate.State) (Summary, error) { return o.summary(state) })
}

// operator is what the operators have in common.
type operator struct {
	topology *streams.Topology
	name     string
	stats    []stat
	fields   aggregate.Fields
}

func newOperator(input any, name string, inputs aggregate.Inputs, stats []stat) *operator {
	o := &operator{topology: graph.TopologyOf(input).(*streams.Topology), name: name, stats: stats}
	if len(stats) == 0 {
		graph.Mistake(o.topology, "%q is given no Stat", name)
	}
	for _, s := range stats {
		s.Inputs = inputs
		if problem := o.problemWith(s); problem != "" {
			graph.Mistake(o.topology, "the Stat %q of %q %s", s.Name, name, problem)
		}
		o.fields = append(o.fields, s.Field)
	}
	states := serde.New(aggregate.Format, aggregate.Encode, aggregate.Decode)
	streams.Register(o.topology, states)
	streams.Register(o.topology, serde.New(aggregate.Format,
		func(dst []byte, one single) ([]byte, error) { return states.Encode(dst, one.state) },
		func(data []byte) (one single, err error) {
			one.state, err = states.Decode(data)
			return one, err
		}))
	o.collect(func(one any) aggregate.State { return one.(*single).state })
	return o
}

// collect gives the operator the collections that its Stats need, if any. stateOf takes a pointer to one of its values.
func (o *operator) collect(stateOf func(any) aggregate.State) {
	if c := o.fields.Collector(stateOf, func(sum any) *aggregate.State { return sum.(*aggregate.State) }); c != nil {
		graph.Collect(o.topology, o.name, c)
	}
}

func (o *operator) problemWith(s stat) string {
	switch {
	case s.value == nil || s.by == nil && (s.Function == aggregate.MinBy || s.Function == aggregate.MaxBy):
		return "is the zero value, or was given a nil function"
	case slices.ContainsFunc(o.fields, func(f aggregate.Field) bool { return f.Name == s.Name }):
		return "has the name of another"
	case s.Inputs == aggregate.OfRows && s.Function.GoesByTime():
		return "goes by time, which a table's rows do not have; use MinBy or MaxBy"
	}
	return s.mistake
}

// describe ties the store to each Stat's function. One that is added to a table's would lack the rows that do not change.
func (o *operator) describe() {
	store := graph.StoreOf(o.topology, o.name)
	store.Terms = map[string]string{}
	for _, f := range o.fields {
		store.Terms["field "+f.Name] = f.Function.String()
	}
	if len(o.fields) > 0 && o.fields[0].Inputs == aggregate.OfRows {
		o.fixStats()
	}
}

// fixStats is for an operator whose inputs leave again, so that a Stat cannot come or go between runs.
func (o *operator) fixStats() {
	store := graph.StoreOf(o.topology, o.name)
	store.Meaning.Add("aggregate", "", strings.Join(slices.Sorted(maps.Keys(store.Terms)), ", "))
}

func (o *operator) single(value any, time int64) (single, error) {
	one := single{o.fields.Empty(), value}
	for i := range o.stats {
		in, err := o.stats[i].input(value, time)
		if err == nil {
			err = o.fields.Start(one.state, i, in)
		}
		if err != nil {
			return one, fmt.Errorf("%q: %w", o.stats[i].Name, err)
		}
	}
	return one, nil
}

func (s *stat) input(value any, time int64) (aggregate.Input, error) {
	if slices.ContainsFunc(s.where, func(test func(any) bool) bool { return !test(value) }) {
		return aggregate.Input{}, nil
	}
	var by []byte
	picked, err := s.value(value)
	if s.by != nil && err == nil {
		by, err = s.by(value)
	}
	return aggregate.Input{Value: jsonval.Value(picked), By: jsonval.Value(by), Time: time}, err
}

func (o *operator) summary(state aggregate.State) (Summary, error) {
	object, err := o.fields.Finish(state)
	return Summary{object}, err
}

// single is one record as an aggregate takes it: the state of a group of one. Only that crosses a repartition.
type single struct {
	state aggregate.State
	input any // nil after a repartition
}

// Input implements graph.Parkable. A record that nobody could foresee to be late is parked as what it would have added.
func (s single) Input() graph.ParkedValue {
	if text, err := json.Marshal(s.input); s.input != nil && err == nil {
		return text
	}
	return s.state.JSON()
}

// Replace implements graph.Replaceable.
func (s single) Replace(sum aggregate.State, with *single, _ graph.Replacing) (aggregate.State, bool) {
	if with == nil {
		return sum, sum.Replace(s.state, nil)
	}
	return sum, sum.Replace(s.state, with.state)
}
