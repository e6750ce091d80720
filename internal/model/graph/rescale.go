package graph

import (
	"errors"
	"maps"
	"strings"
)

// AsStored returns the plan by which a job's data lies in Kafka now, whatever numbers of tasks the graph asks for.
func (g *Graph) AsStored(app string, old Manifest, facts Facts) (Manifest, *Plan, error) {
	facts.Partitions, facts.Tasks, facts.Misplaced = maps.Clone(facts.Partitions), old.Tasks(), nil
	for topic, e := range old.Sources {
		facts.Partitions[topic] = min(e.Partitions, facts.Partitions[topic])
	}
	was, err := g.Reconcile(old, facts)
	if err != nil {
		return was, nil, err
	}
	if clashes := was.moves(old); len(clashes) > 0 {
		return was, nil, errors.New("the job has changed its stages: " + strings.Join(clashes, ", ") + "; run it once, with the tasks that it had")
	}
	was.IDs, was.Retired = maps.Clone(old.IDs), maps.Clone(old.Retired)
	return was, g.Plan(app, was, facts), nil
}

// Rescaled returns what Reconcile is to be given in place of was, which comes from AsStored, for the stages to have the tasks that
// are asked for. In facts.Empty, the ForwardRole of a source says that all of it has been processed.
func (g *Graph) Rescaled(was Manifest, facts Facts, generation int) Manifest {
	m, components := was.Clone(), g.components()
	names, had := stageNames(components, was), was.Tasks()
	resized := map[string]bool{}
	for c, tasks := range taskCounts(components, names, was, facts) {
		if !c.fixed() || tasks == had[names[c]] {
			continue
		}
		if resized[names[c]] = true; m.Eras == nil {
			m.Eras = map[string]int{}
		}
		m.Eras[names[c]]++
		m.resize(c, tasks, facts, generation)
	}
	for name, e := range m.Shuffles {
		if resized[e.Stage] || resized[e.From] {
			m.renew(name+repartitionRole, generation)
		}
	}
	return m
}

func (m *Manifest) resize(c *component, tasks int, facts Facts, generation int) {
	for _, s := range c.stores {
		if e, stored := m.Stores[s.Name]; stored {
			e.Tasks = tasks
			m.Stores[s.Name] = e
			m.renew(s.Name+changelogRole, generation)
		}
	}
	for _, n := range c.inputs {
		if s := n.Input.Shuffle; s != nil {
			e := m.Shuffles[s.Name]
			e.Tasks = tasks
			m.Shuffles[s.Name] = e
			continue
		}
		topic := n.Input.Topic
		e := m.Sources[topic]
		e.Tasks, e.Partitions, e.Direct = tasks, facts.Partitions[topic], 0
		e.Forwarded = e.Partitions != tasks || n.Input.Forward || !facts.Empty[ForwardRole(topic)]
		m.Sources[topic] = e
		m.renew(ForwardRole(topic), generation)
	}
}
