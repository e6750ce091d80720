package graph

import (
	"fmt"
	"maps"
	"slices"
)

// A rescale, a restore or a rebuild never changes a topic. It fills a new generation of those that it has to, and then amends the
// manifest to name them. A topic's role is what its name says in any generation, as in "totals-changelog".

// The ends of roles.
const (
	changelogRole   = "-changelog"
	repartitionRole = "-repartition"
	forwardRole     = "-forward"
)

// ForwardRole is that of the topic through which a source is forwarded.
func ForwardRole(source string) string { return source + forwardRole }

// GenerationID is what the names of a generation's topics start with. It is also the name of the job that fills those of a rebuild.
func GenerationID(app string, generation int) string {
	if generation == 0 {
		return app
	}
	return fmt.Sprintf("%s-g%d", app, generation)
}

// Topic returns the one that has a role now.
func (p *Plan) Topic(role string) string {
	return Manifest{Generations: p.generations}.Topic(p.App, role)
}

// Topic returns the one that has a role in m.
func (m Manifest) Topic(app, role string) string {
	return GenerationID(app, m.Generations[role]) + "-" + role
}

// TopicsOf lists the topics that m names in a generation, whether or not the job needs them.
func (m Manifest) TopicsOf(app string, generation int) (topics []string) {
	for _, role := range slices.Sorted(maps.Keys(m.Generations)) {
		if m.Generations[role] == generation {
			topics = append(topics, m.Topic(app, role))
		}
	}
	return topics
}

// Replaces lists the topics of old whose roles others have taken in m.
func (m Manifest) Replaces(app string, old Manifest) (topics []string) {
	for _, role := range m.renewedSince(old) {
		if topic := old.Topic(app, role); old.internal()[topic] != "" {
			topics = append(topics, topic)
		}
	}
	return topics
}

// The kinds of Change.
const (
	Rescale = "rescale"
	Restore = "restore"
	Rebuild = "rebuild"
)

// Change is a rescale, a restore or a rebuild that has begun and not ended. No node runs while the manifest has one.
type Change struct {
	Kind string `json:"kind"`
	// Generation is the number of the edition with which it began, so no other attempt has the same.
	Generation int `json:"generation"`
	// Switched says that the manifest names the new generation. From then on the change can only be finished.
	Switched bool `json:"switched,omitempty"`
	// Topics are to be deleted: the new ones if it is given up before its switch, and after that the old.
	Topics []string `json:"topics,omitempty"`
	// Groups are consumer groups whose offsets go with them.
	Groups []string `json:"groups,omitempty"`

	// The rest is a rebuild's. Parts are the Names of its Extent, and Short is the argument of its Supply.
	Request *Request `json:"request,omitempty"`
	Parts   []string `json:"parts,omitempty"`
	Short   []string `json:"short,omitempty"`
	// Ends has where its runs stop in each partition of each source, and Starts where it begins in those that it reads again.
	Starts map[string][]int64 `json:"starts,omitempty"`
	Ends   map[string][]int64 `json:"ends,omitempty"`
	// Cut lists those among them that do not reach back as far as the job has read.
	Cut []string `json:"cut,omitempty"`
	// Partial is for the manifest's, at the switch.
	Partial map[string]string `json:"partial,omitempty"`
	// EndTime says that the job's time had been ended, and stays so.
	EndTime bool `json:"end_time,omitempty"`
	// SoleWriter says that every row in the sinks is the job's own. It is set at the switch.
	SoleWriter bool `json:"sole_writer,omitempty"`
	// Published says that the sinks have been corrected.
	Published bool `json:"published,omitempty"`
}

// Clone returns a copy whose maps can be changed.
func (m Manifest) Clone() Manifest {
	m.Sources, m.Stores, m.Shuffles, m.IDs = maps.Clone(m.Sources), maps.Clone(m.Stores), maps.Clone(m.Shuffles), maps.Clone(m.IDs)
	m.Generations, m.Eras, m.Rebuilt, m.Retired = maps.Clone(m.Generations), maps.Clone(m.Eras), maps.Clone(m.Rebuilt), maps.Clone(m.Retired)
	return m
}

// renew has a role taken by the topic of another generation.
func (m *Manifest) renew(role string, generation int) {
	if m.Generations == nil {
		m.Generations = map[string]int{}
	}
	m.Generations[role] = generation
}

// Renewed returns m with all its changelogs and repartitions in one generation, and no memory of any topic.
func (m Manifest) Renewed(generation int) Manifest {
	m = m.Clone()
	m.Generations, m.IDs, m.Retired, m.Unfenced, m.Change, m.Restored = nil, nil, nil, nil, nil, ""
	m.Fillings = nil // its generations are those of one control topic
	for name := range m.Stores {
		m.renew(name+changelogRole, generation)
	}
	for name := range m.Shuffles {
		m.renew(name+repartitionRole, generation)
	}
	for topic := range m.Sources {
		m.renew(ForwardRole(topic), generation)
	}
	return m
}

// renewedSince lists the roles whose topics are others in m than in old.
func (m Manifest) renewedSince(old Manifest) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.Generations)), func(role string) bool { return m.Generations[role] == old.Generations[role] })
}

// A stage's era counts its rescales. A table takes the updates from one task in their order whatever their times, so it has to tell
// a task from the one that had its number before. The era is in the bits above eraShift of a sender.
const eraShift, eras = 24, 128

// Sender returns the Stamp.From of what a task emits. Records that a rescale has moved come from numbers above those of the tasks.
func (s *Stage) Sender(task int32) int32 {
	era := s.Era
	if era > 0 && int(task) >= s.Tasks {
		era, task = era-1, task-int32(s.Tasks)
	}
	return int32(era%eras)<<eraShift | task
}

// Rivals reports whether two senders ran side by side, so that only times can order their records.
func Rivals(a, b int64) bool { return a != b && a>>eraShift == b>>eraShift }
