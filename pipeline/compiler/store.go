package compiler

import (
	"slices"

	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/state"
	"github.com/levada-streams/levada/streams"
)

// maxTasks is the limit that package streams sets, checked here to be listed with the other mistakes.
const maxTasks = 10_000

// store is the state of one source or step.
type store struct {
	*plan.Store
	// retention is a row's time to live, unless the step takes it to mean something else.
	retention yamlfile.Node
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
	s := &store{plan.NewStore(name, n.Where()), fields.Get("retention")}
	if engine, _ := fields.Get("engine").Choice("bbolt", "memory"); engine == "memory" {
		s.Options.Engine = state.Memory
	}
	changelog, _ := fields.Get("changelog").Choice(changelogChoices...)
	s.Options.Changelog, s.Options.Tasks = changelogs[changelog], fields.Get("tasks").Count(maxTasks)
	s.Options.History, _ = fields.Get("history").PositiveDuration()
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
		s.Options.Retain, s.Where = keep, n.Where()
	}
}

// readTTL comes last, when each step has taken the retention that it has another use for.
func (s *store) readTTL() {
	if ttl, ok := s.retention.PositiveDuration(); ok {
		s.Options.TTL = ttl
	}
}
