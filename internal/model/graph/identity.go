package graph

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A job is known by its name, so two that are given the same one would share their offsets and their tasks.
// These tell another job from another version of the same.

// sinks lists the users' topics that the graph writes.
func (g *Graph) sinks() (topics []string) {
	for _, n := range g.Nodes {
		if n.Output != nil {
			topics = append(topics, n.Output.Topics...)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// steps returns a hash of what the graph does between its topics, as far as that can be seen.
func (g *Graph) steps() string {
	hash := sha256.New()
	for _, n := range g.Nodes {
		fmt.Fprintln(hash, n.Op, n.Name)
	}
	fmt.Fprintf(hash, "%q", g.Expressions)
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// noteSinks fills in what m writes. Steps stays as it is while the sinks do, so that a change of steps alone amends nothing.
func (g *Graph) noteSinks(m *Manifest, old Manifest) {
	if m.Sinks, m.Steps = g.sinks(), old.Steps; m.Steps == "" || !slices.Equal(m.Sinks, old.Sinks) {
		m.Steps = g.steps()
	}
}

// RefuseOtherJob refuses to follow old with m if that would make one job of two.
func (g *Graph) RefuseOtherJob(app string, old, m Manifest) error {
	if old.Format == 0 || slices.Contains(g.Kept, app) {
		return nil
	}
	had, has := slices.Sorted(maps.Keys(old.Sources)), slices.Sorted(maps.Keys(m.Sources))
	state := append(slices.Collect(maps.Keys(m.Stores)), g.Retired...)
	var differs string
	switch {
	case disjoint(had, has):
		differs = fmt.Sprintf("reads %s, and this one %s", strings.Join(had, ", "), strings.Join(has, ", "))
	case m.OtherSinks(old) && m.Steps != old.Steps && !overlap(slices.Collect(maps.Keys(old.Stores)), state):
		differs = fmt.Sprintf("writes %s, and this one has other steps and writes %s", strings.Join(old.Sinks, ", "), strings.Join(m.Sinks, ", "))
	default:
		return nil
	}
	return fmt.Errorf("another job has the name %q: it %s; give this job a name of its own, "+
		"or if it is to go on from where that one stopped, say so with --keep %[1]s or Topology.Keep", app, differs)
}

// OtherSinks reports whether m and old have no sink in common, so that nodes of both would split the results between them.
func (m Manifest) OtherSinks(old Manifest) bool { return disjoint(m.Sinks, old.Sinks) }

func disjoint(a, b []string) bool { return len(a) > 0 && len(b) > 0 && !overlap(a, b) }

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// TransactionalID returns that of a task. No name has an @, so no two jobs can have the same.
func TransactionalID(app string, task TaskID) string { return app + "-@" + task.String() }

// LaneID returns the transactional id of a lane, which the tasks of a node share.
func LaneID(app, lane string) string { return app + "-@@" + lane }

// ChangeID returns the transactional id of whoever rescales, restores or rebuilds a job. No lane has that name.
func ChangeID(app string) string { return LaneID(app, "change") }

// Producers counts the tasks of each stage, under what stands between the job's name and the partition in their transactional ids.
func (m Manifest) Producers() map[string]int {
	if m.Format == 0 {
		return m.Tasks()
	}
	producers := map[string]int{}
	for stage, tasks := range m.Tasks() {
		producers["@"+stage] = tasks
	}
	return producers
}
