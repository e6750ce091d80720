package plan

import (
	"cmp"
	"slices"

	"github.com/levada-streams/levada/internal/files/rows"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/plan/delta"
	"github.com/levada-streams/levada/streams"
)

type (
	// Key is a record's key as text, and is absent for Kafka's null.
	Key = streams.Maybe[string]
	// Table is a table of a job, as its sinks and queries see it.
	Table = streams.Table[Key, jsonval.Value]
	// WindowKey is a key in one window.
	WindowKey = streams.Windowed[Key]
	// Windows is a windowed table of a job.
	Windows = streams.Table[WindowKey, jsonval.Value]

	stream = streams.Stream[Key, jsonval.Value]
	event  = streams.Record[Key, jsonval.Value]
)

// Job is a plan that is ready to run.
type Job struct {
	*Plan
	Topology *streams.Topology
	Sources  []Source
	// Tables has each node that has a name and is a table, and Windows each that is a windowed table, for streams.Query.
	Tables  map[string]streams.Queryable[Key, jsonval.Value]
	Windows map[string]Windows
	// Columns has for each source the fields of its values that expressions are certain to read.
	Columns map[string][]rows.Wanted
	// Warnings point at what is allowed but hardly meant, each as "path:line: what".
	Warnings []string
	// Recheck compiles the job again with the types that the evidence gives. Its error lists the mistakes that they show.
	// It is nil for SQL, which declares its types.
	Recheck func(Evidence) (*Job, error)

	checks map[string]check // by view
}

// CheckFile returns the reason why a source cannot be read from a file, if there is one.
func (p *Plan) CheckFile(source string) error { return p.notFromFiles[source] }

// lowering is a job while its topology is built.
type lowering struct {
	*Job
	flows map[*Node]*flow
	// combiners counts the aggregates that combine their records before a repartition.
	combiners int
	// standing counts the sinks whose stores would have one name.
	standing map[string]int
}

// flow is a node's output in the topology. The field of its shape is set.
type flow struct {
	Rows
	stream  stream
	table   Table
	windows Windows
	global  streams.GlobalTable[Key, jsonval.Value]
	delta   delta.Flow
	// placed is set on a view: the changes that it is made of.
	placed delta.Placed
	// changes is set on a source that Latest reads: the stream with its tombstones.
	changes *streams.Stream[Key, streams.Maybe[jsonval.Value]]
}

// Lower builds and checks the plan's topology.
func (p *Plan) Lower() (*Job, error) {
	l := &lowering{flows: map[*Node]*flow{}, standing: map[string]int{}, Job: &Job{
		Plan: p, Topology: streams.NewTopology(), Sources: p.Sources(),
		Tables: map[string]streams.Queryable[Key, jsonval.Value]{}, Windows: map[string]Windows{},
	}}
	l.registerSerdes()
	l.applySettings()
	for _, n := range p.Nodes {
		l.add(n)
	}
	for _, n := range p.Nodes {
		n.Store.configure(l.Topology)
	}
	if err := l.seal(); err != nil {
		return nil, err
	}
	return l.Job, nil
}

func (l *lowering) registerSerdes() {
	streams.Register(l.Topology, jsonValues)
	streams.Register(l.Topology, taggedSerde(jsonValues))
	streams.Register(l.Topology, taggedSerde(taggedSerde(jsonValues)))
	registerAggregates(l.Topology)
	registerRanks(l.Topology)
	registerExtended(l.Topology)
}

func (l *lowering) applySettings() {
	if l.DeadLetters != "" {
		l.Topology.Label("", l.DeadLettersAt)
		l.Topology.DeadLetter(l.DeadLetters)
	} else if l.Skip {
		l.Topology.OnError(func(*streams.RecordError) error { return nil })
	}
	l.Topology.ConfigureTime(l.Time)
	l.Topology.Retire(l.Retired...)
}

func (l *lowering) add(n *Node) {
	in := make([]*flow, len(n.Inputs))
	for i, input := range n.Inputs {
		in[i] = l.flows[input]
	}
	l.Topology.Label(n.Label, n.Where)
	out := n.Op.lower(l, n, in)
	out.Rows, l.flows[n] = n.Rows, &out
	switch {
	case n.Name == "":
	case n.Shape == IsTable:
		l.Tables[n.Name] = out.table
	case n.Shape == IsGlobal:
		l.Tables[n.Name] = out.global
	case n.Shape == IsWindowed:
		l.Windows[n.Name] = out.windows
	}
}

// seal checks the topology, gives each store its fingerprint and its number of tasks, and lists the tables.
func (l *lowering) seal() error {
	g, err := graph.Of(l.Topology)
	if err != nil {
		return err
	}
	g.Expressions, g.TrustedSerdes, g.WholeInput = l.Expressions, true, l.SQL != nil
	if l.SQL != nil {
		for _, n := range l.Nodes {
			g.Expressions = append(g.Expressions, n.Op.String())
		}
	}
	if !l.CallsGo {
		g.Program = nil
	}
	for _, n := range g.Nodes {
		if n.Output != nil && n.Output.Shuffle != nil { // the state after it has the fingerprint of its records
			n.Output.Shuffle.Meaning = nil
		}
	}
	l.describeRows(g)
	for _, stored := range g.Stores {
		stored.Meaning, stored.Missed, stored.Tasks = nil, checkMisses, cmp.Or(l.Tasks, stored.Tasks)
		if i := slices.IndexFunc(l.Nodes, func(n *Node) bool { return n.Store != nil && n.Store.Name == stored.Name }); i >= 0 {
			stored.Terms, stored.Meaning = l.Nodes[i].Store.terms, l.Nodes[i].Store.meaning
		}
	}
	l.list()
	l.guardViews(g)
	return nil
}

// list has queries by name see the tables as sinks do, and not the working state in their stores.
func (l *lowering) list() {
	tables := map[string]any{}
	for name, table := range l.Tables {
		tables[name] = table
	}
	for name, windows := range l.Windows {
		tables[name] = windows
	}
	graph.ListOnly(l.Topology, tables)
}

func (f *flow) rowScope(key Key, value jsonval.Value) expression.Scope {
	return expression.Scope{Key: key.Value, HasKey: key.OK, JSONKey: f.JSONKey, Value: value}
}

func (f *flow) scope(r event) expression.Scope {
	s := f.rowScope(r.Key, r.Value)
	s.Time, s.Headers = r.Time.UnixMilli(), r.Headers
	return s
}

// scopeOf is scope for pointers to a key and a value.
func (f *flow) scopeOf(key, value any, s *graph.Stamp) expression.Scope {
	k := key.(*Key)
	return expression.Scope{Key: k.Value, HasKey: k.OK, JSONKey: f.JSONKey, Value: *value.(*jsonval.Value), Time: s.Time, Headers: s.Headers()}
}

// tag gives each record of a stream the key that e stands for or, if e is nil, its own.
func (f *flow) tag(e Expr) streams.Stream[Key, tagged[jsonval.Value]] {
	return streams.MapRecords(f.stream, func(r event) (tagged[jsonval.Value], error) {
		if e == nil {
			return tagged[jsonval.Value]{r.Key, r.Value}, nil
		}
		scope := f.scope(r)
		key, err := keyOf(e, &scope)
		return tagged[jsonval.Value]{key, r.Value}, err
	})
}

// rowKey is the key of a table or of a windowed table.
type rowKey interface{ Key | WindowKey }

func plainKey[K rowKey](key K) Key {
	if w, ok := any(key).(WindowKey); ok {
		return w.Key
	}
	plain, _ := any(key).(Key)
	return plain
}
