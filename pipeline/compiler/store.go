package compiler

import (
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/state"
	"github.com/levada-streams/levada/streams"
)

// maxTasks is the limit that package streams sets, checked here to be listed with the other mistakes.
const maxTasks = 10_000

// spareHistory is how far a table's time may run ahead of a stream that joins it with grace.
const spareHistory = 24 * time.Hour

// store is the state of one source or step. Its options are set last, because a later step may need more of it.
type store struct {
	name    string
	at      yamlfile.Node
	options streams.StoreOptions
	// retention is a row's time to live, unless the step takes it to mean something else.
	retention yamlfile.Node
	// lookBack is the longest grace of the joins that read it.
	lookBack time.Duration
	// final says that it has windows which are emitted when they close, and not with each update.
	final bool
	// terms and meaning are those of its graph.Store.
	terms   map[string]string
	meaning graph.Meaning
}

var changelogs = map[string]streams.Changelog{
	"last_write": streams.LogLastWrite, "every_change": streams.LogEveryChange, "none": streams.LogNothing, "source": streams.RestoreFromSource,
}

// The choices of changelog. Only a source has a topic of its own to be restored from.
var (
	stepChangelogs   = []string{"last_write", "every_change", "none"}
	sourceChangelogs = append(slices.Clone(stepChangelogs), "source")
)

// addStore reads a store field, which need not exist.
func (c *compiler) addStore(name string, n yamlfile.Node, changelogChoices []string) *store {
	fields := n.Fields("engine", "changelog", "retention", "history", "tasks")
	s := &store{name: name, at: n, retention: fields.Get("retention"), meaning: graph.Meaning{}}
	if engine, _ := fields.Get("engine").Choice("bbolt", "memory"); engine == "memory" {
		s.options.Engine = state.Memory
	}
	changelog, _ := fields.Get("changelog").Choice(changelogChoices...)
	s.options.Changelog, s.options.Tasks = changelogs[changelog], fields.Get("tasks").Count(maxTasks)
	s.options.History, _ = fields.Get("history").PositiveDuration()
	c.stores = append(c.stores, s)
	return s
}

func (s *store) takeRetention() (retention yamlfile.Node) {
	retention, s.retention = s.retention, yamlfile.Node{}
	return retention
}

// retain reads how long a dedupe or a join of streams keeps each record, which the store's retention may say in its place.
func (s *store) retain(n yamlfile.Node) {
	if retention := s.takeRetention(); retention.Exists() && n.Exists() {
		retention.Mistake("retention says the same as retain: give one of them")
	} else if retention.Exists() {
		n = retention
	}
	if keep, ok := n.PositiveDuration(); ok {
		s.options.Retain, s.at = keep, n
	}
}

// keepHistory makes the table remember its rows' earlier values, for a join that looks that far back.
func (s *store) keepHistory(grace time.Duration) { s.lookBack = max(s.lookBack, grace) }

func (s *store) configure(t *streams.Topology) {
	if ttl, ok := s.retention.PositiveDuration(); ok {
		s.options.TTL = ttl
	}
	if s.options.History == 0 && s.lookBack > 0 {
		s.options.History = s.lookBack + spareHistory
	}
	if s.at.Exists() || s.options.TTL > 0 || s.options.History > 0 || s.options.Grace > 0 {
		t.Label(s.name, s.at.Where())
		t.Configure(s.name, s.options)
	}
}

// seal checks the topology, and gives each store its fingerprint.
func (c *compiler) seal() error {
	g, err := graph.Of(c.Topology)
	if err != nil {
		return err
	}
	g.Expressions, g.TrustedSerdes = c.expressions, true
	for _, n := range g.Nodes {
		if n.Output != nil && n.Output.Shuffle != nil { // the state after it has the fingerprint of its records
			n.Output.Shuffle.Meaning = nil
		}
	}
	for _, stored := range g.Stores {
		stored.Meaning, stored.Missed = nil, checkMisses
		if i := slices.IndexFunc(c.stores, func(s *store) bool { return s.name == stored.Name }); i >= 0 {
			stored.Terms, stored.Meaning = c.stores[i].terms, c.stores[i].meaning
		}
	}
	return nil
}
