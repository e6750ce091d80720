package streams

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/state"
)

// StoreOptions are the settings of one named store. The zero value is the default.
type StoreOptions struct {
	// Engine keeps the committed data: state.Bolt (the default), state.Memory or one of your own.
	Engine state.Opener
	// Tasks is how many tasks share the keys. Zero means as many as the input has partitions when the job first starts.
	Tasks int
	// Changelog says how the store is backed.
	Changelog Changelog
	// TopicSettings add to or override the settings with which the changelog topic is created.
	TopicSettings map[string]string
	// TTL deletes a row once event time is that far past the row's own. A table emits the deletion. Zero means never.
	// It may be set, changed or removed between runs. [Topology.Configure] has the rules.
	TTL time.Duration
	// History makes a table from ReadTable, Latest or FromChanges versioned: it keeps each row's versions for that long,
	// for [Join] and [View.AsOf]. An update older than its row is not emitted, and one older than History is late.
	// The latest row never expires. History may change between runs, but adding or removing it needs a new name.
	History time.Duration
	// Retain is how long a dedupe, a join of streams or an operator with a [Frame] keeps each record, and so how far behind
	// another may be and still meet it. Zero means the operator's duration or window, plus a margin of 100 times as much,
	// which is at least 10 minutes and at most 7 days. A stated grace takes the margin's place. A frame that counts rows has an hour.
	Retain time.Duration
	// Grace, under the name of a [Join] to a versioned table, holds each record until both sides are that far past it.
	Grace time.Duration
}

// Changelog is a way to back a store.
type Changelog int

const (
	// LogLastWrite logs each key's last write of each commit. It is the default.
	LogLastWrite = Changelog(graph.LogLast)
	// LogEveryChange logs every write.
	LogEveryChange = Changelog(graph.LogEvery)
	// LogNothing keeps no changelog: the store is empty whenever its task starts.
	LogNothing = Changelog(graph.LogNothing)
	// RestoreFromSource restores a table made by ReadTable from its own topic, which saves a second copy in Kafka.
	// The topic's cleanup.policy must be compact. It is refused where the topic could not give the same table back:
	// if the topic is forwarded or is not read from its beginning; if an operator needs the rows' old values, as Filter does;
	// if the table has a History; or if its updates go on to another operator, and it has a TTL or the job may skip records.
	RestoreFromSource = Changelog(graph.LogSource)
)

type configured struct {
	StoreOptions
	where string
}

// maxTasks is the most tasks that a stage may be asked to have.
const maxTasks = 10_000

// Configure sets the options of the named store, before or after the call that makes it.
//
// With a TTL, a row is deleted when the table's event time reaches the row's time plus the TTL, and the deletion is emitted
// with that time. Time moves with the input, so a quiet topic expires nothing unless [TimeOptions.AdvanceWhenIdle] is set.
// Ending time expires nothing either, so that a batch run keeps its result. Adding a TTL reads the stored rows once and adds 8
// bytes to each key; if a key has no room for them, the job ends with an error. A TTL does this to each kind of state:
//   - An aggregate starts from zero with a record that is a TTL or more after its last one. A record that is behind adds to the
//     expired row, which comes back. It is parked if the row would have expired all the same.
//   - A group of [AggregateTable] that expires forgets its rows. Each counts again from its next update.
//   - The result of a join of tables comes back when either side next changes. The sides do not expire with it.
//   - In a versioned table or store, no version is in force for longer than the TTL. An expired row stays in the history like a
//     replaced one.
//   - A global table goes by the time of the latest record that the node has loaded, and drops a row up to an eighth of the TTL
//     late.
//   - A table with [RestoreFromSource] can be looked up and queried, but its updates cannot go to another operator. Each start
//     reads all its rows. If it is rebuilt after time has been ended, its expired rows return.
//   - Nothing is deleted from the topic of a global or restored table. Changing the TTL rebuilds the table, so a longer one
//     brings rows back.
//   - Windows, sessions, Dedupe, Suppress, JoinStreams, Join and timers refuse a TTL, since their own settings say how long
//     they keep things.
func (t *Topology) Configure(name string, o StoreOptions) {
	if first, ok := t.configured[name]; ok {
		t.mistake("%q is already configured at %s", name, first.where)
	}
	if o.Tasks < 0 || o.Tasks > maxTasks {
		t.mistake("%q cannot have %d tasks; the limit is %d", name, o.Tasks, maxTasks)
	}
	if o.Changelog < LogLastWrite || o.Changelog > RestoreFromSource {
		t.mistake("%q is given an unknown kind of changelog", name)
	}
	if o.TTL < 0 || o.TTL%time.Millisecond != 0 {
		t.mistake("%q cannot have a TTL of %v; give a positive whole number of milliseconds", name, o.TTL)
	}
	t.checkVersionOptions(name, o)
	t.configured[name] = configured{o, t.caller()}
	for _, reshape := range t.awaiting[name] {
		reshape()
	}
	delete(t.awaiting, name)
	for _, s := range t.graph.Stores {
		if s.Name == name {
			t.apply(s)
		}
	}
}

// whenConfigured lets the options of name change the graph, now or when Configure gives them. What reshape adds is placed where n is.
func (t *Topology) whenConfigured(name string, n *graph.Node, reshape func(StoreOptions)) {
	run := func() {
		defer t.Label(t.step, t.where)
		t.Label(n.Step, n.Where)
		reshape(t.configured[name].StoreOptions)
	}
	if _, ok := t.configured[name]; ok {
		run()
	} else {
		t.awaiting[name] = append(t.awaiting[name], run)
	}
}

func (t *Topology) apply(s *graph.Store) {
	o := t.configured[s.Name]
	s.Tasks, s.TopicConfig = o.Tasks, maps.Clone(o.TopicSettings)
	if o.Changelog != LogLastWrite {
		s.Logging = graph.Logging(o.Changelog)
	}
	if s.TTL = o.TTL.Milliseconds(); s.TTL > 0 && s.Expirer != nil {
		s.Expirer.Timed = true
	}
	if o.Engine != nil {
		s.Engine = o.Engine
	}
}

// addStore claims the store's name and puts it in the graph.
func (t *Topology) addStore(s *graph.Store) *graph.Store {
	t.claim(s.Name)
	return t.addClaimedStore(s)
}

func (t *Topology) addClaimedStore(s *graph.Store) *graph.Store {
	if s.Where = t.caller(); s.Move == nil {
		s.Move = moveByKind(s)
	}
	t.graph.Stores = append(t.graph.Stores, s)
	t.apply(s)
	t.checks = append(t.checks, func() error {
		if s.Logging == graph.LogSource && s.Source == nil {
			return fmt.Errorf("%s: %q cannot be restored from a source topic; only a table made by ReadTable can", s.Where, s.Name)
		}
		return nil
	})
	return s
}

func (t *Topology) unknownNames() []error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(t.configured)) {
		// A join has a store only when it is given a grace, and that may be zero.
		join := slices.ContainsFunc(t.graph.Nodes, func(n *graph.Node) bool { return n.Op == "Join" && n.Name == name })
		if !join && !slices.ContainsFunc(t.graph.Stores, func(s *graph.Store) bool { return s.Name == name }) {
			errs = append(errs, fmt.Errorf("%s: there is no store named %q to configure", t.configured[name].where, name))
		}
	}
	return errs
}

// TimeOptions say how event time copes with quiet input and wild timestamps. The zero value is the default.
type TimeOptions struct {
	// IdleAfter is how long a partition must be caught up and silent before it stops holding back
	// the time of the others. Zero means a minute; a negative value, never.
	IdleAfter time.Duration
	// AdvanceWhenIdle moves an operator's time on at the wall clock's pace once all its inputs are idle.
	AdvanceWhenIdle bool
	// MaxFuture is how far ahead of the wall clock an event time may be; past that it is a record error.
	// Zero means an hour, which is also Kafka's limit on timestamps; a negative value, no limit.
	MaxFuture time.Duration
}

// ConfigureTime sets the job's rules for event time.
func (t *Topology) ConfigureTime(o TimeOptions) {
	or := func(d, standard time.Duration) time.Duration {
		if d == 0 {
			return standard
		}
		return max(d, 0)
	}
	if o.AdvanceWhenIdle && o.IdleAfter < 0 {
		t.mistake("AdvanceWhenIdle does nothing when IdleAfter says never")
	}
	t.graph.Time = graph.TimeRules{
		IdleAfter: or(o.IdleAfter, time.Minute), MaxFuture: or(o.MaxFuture, time.Hour), AdvanceWhenIdle: o.AdvanceWhenIdle,
	}
}
