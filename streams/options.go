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
	// It may be set, changed or removed between runs. What is kept by window has a retention instead.
	TTL time.Duration
	// History makes a table from ReadTable, Latest or FromChanges versioned: it keeps each row's versions for that long,
	// for [Join] and [View.AsOf]. An update older than its row is not emitted, and one older than History is late.
	History time.Duration
	// Retain is how long a dedupe or a join of streams keeps each record, and so how far behind another may be and still
	// meet it. Zero means 100 times the duration or window on top of that itself, but at least 10 minutes and at most 7 days;
	// for a join with a stated grace, the window and the grace. A step with a [Frame] is like a join; one that counts rows has an hour.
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
	// RestoreFromSource restores a table made by ReadTable from its own compacted topic.
	RestoreFromSource = Changelog(graph.LogSource)
)

type configured struct {
	StoreOptions
	where string
}

// maxTasks is the most tasks that a stage may be asked to have.
const maxTasks = 10_000

// Configure sets the options of the named store, before or after the call that makes it.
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
