package graph

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/record"
)

// Manifest records what must not change, once a job has stored anything, for its data to keep its meaning.
type Manifest struct {
	// Format is 0 in a manifest of format 1.
	Format   int                    `json:"format"`
	Sources  map[string]SourceEntry `json:"sources"`
	Stores   map[string]Entry       `json:"stores"`
	Shuffles map[string]Entry       `json:"shuffles"`
	// Sinks are the users' topics that it writes, and Steps a hash of how it did so when those last changed.
	Sinks []string `json:"sinks,omitempty"`
	Steps string   `json:"steps,omitempty"`
	// IDs tells each topic that the job depends on from a later one of the same name.
	IDs map[string]string `json:"ids"`
	// Retired holds the ids of the internal topics that the job no longer uses, for a reset to delete.
	Retired map[string]string `json:"retired,omitempty"`
	// Unfenced has the last edition's Producers, if they have to be fenced before any of this one's runs.
	Unfenced map[string]int `json:"unfenced,omitempty"`

	// Generations has that of each role whose topic has been replaced, and Eras counts each stage's rescales.
	Generations map[string]int `json:"generations,omitempty"`
	Eras        map[string]int `json:"eras,omitempty"`
	// Rebuilt has, for each name that has been rebuilt, the Sum of the last Request.
	Rebuilt map[string]string `json:"rebuilt,omitempty"`
	// Fillings has the stores and the sinks that have been rebuilt.
	Fillings map[string]Filling `json:"fillings,omitempty"`
	// Partial has the stores that a replay of all that the job has read would not give, and why.
	Partial map[string]string `json:"partial,omitempty"`
	// Restored is the checksum of the backup with which the job began, if it did.
	Restored string  `json:"restored,omitempty"`
	Change   *Change `json:"change,omitempty"`
}

// SourceEntry is how a user's topic is read.
type SourceEntry struct {
	Stage      string `json:"stage"`
	Tasks      int    `json:"tasks,omitempty"` // of the stage, if that is fixed
	Partitions int    `json:"partitions"`
	// Original is how many it had when the job began to read it.
	Original  int  `json:"original"`
	Forwarded bool `json:"forwarded,omitempty"`
	// Direct is how many partitions were read directly before the switch to forwarding.
	Direct int `json:"direct,omitempty"`
}

// Entry describes a store or a shuffle.
type Entry struct {
	Kind    string  `json:"kind,omitempty"`
	Window  string  `json:"window,omitempty"`
	Layout  Layout  `json:"layout,omitzero"`
	Formats Formats `json:"formats"`
	Log     string  `json:"log,omitempty"`
	Stage   string  `json:"stage"`
	Tasks   int     `json:"tasks"`
	// From is the stage that writes a shuffle.
	From string `json:"from,omitempty"`
	// Terms has every term that the store has ever had, since its rows may still hold them.
	Terms map[string]string `json:"terms,omitempty"`
	// Former has what earlier versions of the job had in their Meaning, and this one lacks.
	Meaning Meaning `json:"meaning,omitempty"`
	Former  Meaning `json:"former,omitempty"`
}

// Facts is what Kafka says about the job's sources now.
type Facts struct {
	Partitions map[string]int
	// Misplaced lists the topics known to hold a key outside its task's partition.
	Misplaced map[string]bool
	// Empty lists stores and repartitions that are known to hold nothing, by ChangedError.Key.
	Empty map[string]bool
	// Tasks overrides, for some stages, the number that is asked for.
	Tasks map[string]int
	// Anew is what a rebuild fills again, and so may change freely. It is nil at any other time.
	Anew *Extent
	// Refill is set for the two runs that a rebuild makes.
	Refill *Refill
}

// Reconcile returns the manifest for running g where old was in force; a new job has the zero one.
// It refuses any change that would misread or strand stored data.
func (g *Graph) Reconcile(old Manifest, facts Facts) (Manifest, error) {
	m := Manifest{
		Sources: map[string]SourceEntry{}, Stores: map[string]Entry{}, Shuffles: map[string]Entry{},
		IDs: map[string]string{}, Format: manifestFormat,
		Generations: old.Generations, Eras: old.Eras, Rebuilt: old.Rebuilt, Fillings: old.Fillings, Restored: old.Restored, Change: old.Change,
	}
	g.noteSinks(&m, old)
	var errs []error
	components := g.components()
	names := stageNames(components, old)
	tasks := taskCounts(components, names, old, facts)
	old = facts.Anew.forget(old)
	for _, c := range components {
		if c.global() {
			continue
		}
		for _, s := range c.stores {
			if s.Scratch {
				continue
			}
			e := Entry{
				Kind: s.Kind, Window: s.Window, Formats: s.Formats, Log: s.Logging.backing(), Stage: names[c], Tasks: tasks[c],
				Terms: old.Stores[s.Name].withTerms(s.Terms), Layout: old.layoutOf(s),
			}
			e, err := g.withMeaning(e, old.Stores[s.Name], s.Meaning, ChangedError{Name: s.Name, Where: s.Where}, facts)
			if m.Stores[s.Name] = e; s.Logging != LogNothing {
				errs = append(errs, err)
			}
		}
		// A stage that keeps no state has a fixed number of tasks too, once any of its inputs is forwarded.
		fixed := c.fixed() || slices.ContainsFunc(c.inputs, func(n *Node) bool {
			return old.Sources[n.Input.Topic].Forwarded || facts.Misplaced[n.Input.Topic]
		})
		for _, n := range c.inputs {
			if s := n.Input.Shuffle; s != nil {
				writer := slices.IndexFunc(components, func(c *component) bool { return slices.Contains(c.nodes, s.Writer) })
				e := Entry{Formats: s.Formats, Stage: names[c], Tasks: tasks[c], From: names[components[writer]]}
				e, err := g.withMeaning(e, old.Shuffles[s.Name], s.Meaning, ChangedError{Name: s.Name, Where: n.Where, Queue: true}, facts)
				m.Shuffles[s.Name], errs = e, append(errs, err)
				continue
			}
			entry, err := sourceEntry(n, c, old.Sources[n.Input.Topic], tasks[c], fixed, facts)
			entry.Stage = names[c]
			m.Sources[n.Input.Topic] = entry
			errs = append(errs, err)
		}
	}
	m.Partial = g.partialAfter(old, facts)
	// What no Keep can allow comes first, and alone.
	unreadable := append(g.compare("store", old.Stores, m.Stores), g.compare("repartition", old.Shuffles, m.Shuffles)...)
	return m, cmp.Or(joinRefusals(unreadable), joinRefusals(errs), errors.Join(g.checkNewStores(old, facts), g.checkNewSinks(old, facts)))
}

// layoutOf returns the layout that a store has, or is to get.
func (m Manifest) layoutOf(s *Store) Layout {
	if e, exists := m.Stores[s.Name]; exists {
		return e.Layout
	}
	return s.Layout
}

// backing names where a store's history is kept. How much of it is logged may change freely.
func (l Logging) backing() string {
	return [...]string{LogLast: "changelog", LogEvery: "changelog", LogNothing: "none", LogSource: "source"}[l]
}

// StartOver is the way on where stored data no longer fits.
const StartOver = "start over " + Anew

func sourceEntry(n *Node, c *component, old SourceEntry, tasks int, fixed bool, facts Facts) (SourceEntry, error) {
	topic := n.Input.Topic
	e := SourceEntry{Partitions: facts.Partitions[topic], Forwarded: old.Forwarded, Direct: old.Direct}
	e.Original = cmp.Or(old.Original, e.Partitions)
	if e.Partitions < old.Partitions {
		return e, fmt.Errorf("topic %q has %d partitions, but the job has read %d, so it was deleted and made again; %s",
			topic, e.Partitions, old.Partitions, StartOver)
	}
	if !fixed {
		return e, nil
	}
	e.Tasks = tasks
	if !e.Forwarded && (e.Partitions != tasks || n.Input.Forward || facts.Misplaced[topic]) {
		e.Forwarded, e.Direct = true, old.Partitions
	}
	if e.Direct > tasks {
		return e, fmt.Errorf("topic %q was read by %d tasks and would now be read by %d; ask for %[2]d tasks, or %[4]s",
			topic, e.Direct, tasks, StartOver)
	}
	for _, s := range c.stores {
		if e.Forwarded && s.Source == n && s.Logging == LogSource {
			return e, fmt.Errorf("%s: table %q cannot be restored from topic %q, whose keys are not in their tasks' partitions; "+
				"give it a changelog", s.Where, s.Name, topic)
		}
	}
	return e, nil
}

func (g *Graph) compare(what string, old, now map[string]Entry) (errs []error) {
	for _, name := range slices.Sorted(maps.Keys(old)) {
		is, kept := now[name]
		change, gone := old[name].difference(is), !kept && !slices.Contains(g.Retired, name)
		if view := g.viewOf(name); view != name && (gone || kept && change != "" && !strings.HasPrefix(change, tasksChange)) {
			errs = append(errs, fmt.Errorf("the query of %q has changed, and cannot go on from what it has stored; undo that; "+
				"or fill it again from its input, with --rebuild %[1]s (Config.Rebuild); or run the changed job %s", view, Anew))
		} else if gone {
			errs = append(errs, fmt.Errorf(
				"%s %q is no longer in the topology, and its data would be stranded; put it back, or if you no longer "+
					"need it, retire the name, which leaves its topic as it is", what, name))
		} else if kept && change != "" {
			way := "fill it again from its input, with --rebuild " + name + " (Config.Rebuild)"
			if strings.HasPrefix(change, tasksChange) {
				way = "stop the job, and move its state with the command rescale (App.Rescale)"
			}
			errs = append(errs, fmt.Errorf("%s %q cannot change its %s; undo that; or %s; or run the changed job %s", what, name, change, way, Anew))
		}
	}
	return errs
}

const tasksChange = "number of tasks"

func (e Entry) difference(now Entry) string {
	for _, f := range [][3]any{
		{"kind", e.Kind, now.Kind},
		{"windows", e.Window, now.Window},
		{"key format", e.Formats.Key, now.Formats.Key},
		{"value format", e.Formats.Value, now.Formats.Value},
		{"backing", e.Log, now.Log},
		{tasksChange, e.Tasks, now.Tasks},
	} {
		if f[1] != f[2] {
			return fmt.Sprintf("%v from %v to %v", f[0], f[1], f[2])
		}
	}
	for _, term := range slices.Sorted(maps.Keys(e.Terms)) {
		if e.Terms[term] != now.Terms[term] {
			return fmt.Sprintf("%s from %s to %s", term, e.Terms[term], now.Terms[term])
		}
	}
	return ""
}

// withTerms returns the entry's terms, overridden by those in force now.
func (e Entry) withTerms(now map[string]string) map[string]string {
	if len(now) == 0 {
		return e.Terms
	}
	terms := map[string]string{}
	maps.Copy(terms, e.Terms)
	maps.Copy(terms, now)
	return terms
}

// recalled returns what the manifest says about the parts of c: the stage and the task count of each.
func (m Manifest) recalled(c *component) []Entry {
	var found []Entry
	for _, s := range c.stores {
		found = append(found, m.Stores[s.Name])
	}
	for _, n := range c.inputs {
		if s := n.Input.Shuffle; s != nil {
			found = append(found, m.Shuffles[s.Name])
		} else if e := m.Sources[n.Input.Topic]; !c.global() {
			found = append(found, Entry{Stage: e.Stage, Tasks: e.Tasks})
		}
	}
	return slices.DeleteFunc(found, func(e Entry) bool { return e.Stage == "" })
}

// stageNames keeps each stage's recorded name, which its transactional ids, and so its fence, depend on.
func stageNames(components []*component, old Manifest) map[*component]string {
	names := map[*component]string{}
	taken := map[string]bool{}
	for _, c := range components {
		for _, e := range old.recalled(c) {
			if names[c] == "" && !taken[e.Stage] {
				names[c], taken[e.Stage] = e.Stage, true
			}
		}
	}
	for _, c := range components {
		for name := c.name(); names[c] == ""; name += "+" {
			if !taken[name] {
				names[c], taken[name] = name, true
			}
		}
	}
	return names
}

// taskCounts gives each stage the tasks that were asked for, else those that it had, else
// as many as the widest topic that it reads, else as the widest one upstream.
func taskCounts(components []*component, names map[*component]string, old Manifest, facts Facts) map[*component]int {
	counts := map[*component]int{}
	for _, c := range components {
		var had, widest, upstream int
		for _, e := range old.recalled(c) {
			if had == 0 {
				had = e.Tasks
			}
		}
		for _, n := range c.inputs {
			widest = max(widest, facts.Partitions[n.Input.Topic])
			for _, origin := range n.Origins() {
				upstream = max(upstream, facts.Partitions[origin.Input.Topic])
			}
		}
		asked, _ := c.askedTasks()                                                        // Check has reported any conflict
		for _, n := range []int{facts.Tasks[names[c]], asked, had, widest, upstream, 1} { // constant rows come from no topic
			if counts[c] == 0 {
				counts[c] = n
			}
		}
	}
	return counts
}

// IDText is a topic's id as a manifest has it.
func IDText(id record.TopicID) string { return fmt.Sprintf("%x", id[:]) }

// Identify notes a topic's id, and refuses a topic that is not the one that old knew by that name.
func (m Manifest) Identify(old Manifest, topic string, id record.TopicID, exists bool) error {
	text := IDText(id)
	if known, ok := old.IDs[topic]; ok && (!exists || known != text) {
		return fmt.Errorf("topic %q was deleted after the job began to use it, so the job's offsets and state no longer match it; %s",
			topic, StartOver)
	}
	if exists {
		m.IDs[topic] = text
	}
	return nil
}
