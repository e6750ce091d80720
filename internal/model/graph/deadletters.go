package graph

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/model/record"
)

// ErrSkip is what Decide returns for a record that is to leave no dead letter.
var ErrSkip = errors.New("skip the record")

// Redriven is the PartitionTime of a dead letter that has been fed back, and of what comes of it in any stage.
// Like record.NoTime, it is before every real time.
const Redriven = record.NoTime + 1

// LateTopic returns the topic in which an app parks the records that are too late for their steps, or have no key.
func LateTopic(app string) string { return app + "-late" }

// Parks reports whether the job may park records: late ones, or those that come to state with no key.
func (g *Graph) Parks() bool {
	return slices.ContainsFunc(g.Nodes, func(n *Node) bool { return n.Parks || len(n.Stores) > 0 && n.Input == nil })
}

// CheckLateTopic refuses a job that would read the records which it parks, and so could park them for ever.
func (g *Graph) CheckLateTopic(app string) error {
	if topic := LateTopic(app); slices.Contains(g.Sources(), topic) && g.Parks() {
		return fmt.Errorf("the job parks its late records in topic %q, so it cannot read that; give the job another name, "+
			"or send late records elsewhere with OnLate (late_to)", topic)
	}
	return nil
}

// RedriveGroup returns the group, and the transactional id, under which an app's dead letters are fed back.
func RedriveGroup(app string) string { return app + "-redrive" }

// RedriveLedger returns the topic that says how far an app's dead letters have been fed back.
func RedriveLedger(app string) string { return app + "-redriven" }

// RedriveTopic returns the topic through which a source's dead letters come back, or "" if n takes none.
func (p *Plan) RedriveTopic(n *Node) string {
	return p.Graph.RedriveTopic(p.App, Manifest{Generations: p.generations}, n)
}

// RedriveTopic is that of a plan which is made from m.
func (g *Graph) RedriveTopic(app string, m Manifest, n *Node) string {
	if role := g.redriveRole(n); role != "" {
		return m.Topic(app, role)
	}
	return ""
}

// RedriveTasks returns how many tasks read each topic through which dead letters come back. After a rescale it may have more partitions.
func (m Manifest) RedriveTasks(app string) map[string]int {
	tasks := map[string]int{}
	for name, e := range m.Shuffles {
		tasks[m.Topic(app, name+shuffleRedriveRole)] = e.Tasks
	}
	for topic, e := range m.Sources {
		tasks[m.Topic(app, topic+sourceRedriveRole)] = cmp.Or(e.Tasks, e.Partitions)
	}
	return tasks
}

const shuffleRedriveRole, sourceRedriveRole = "-repartition-redrive", "-source-redrive"

// redriveRole is named after the input, which stays as it is when stages split, merge or begin to forward.
func (g *Graph) redriveRole(n *Node) string {
	// Such a table would lose the row at its next restore.
	restoredFromInput := func(s *Store) bool { return s.Source == n && s.Logging == LogSource }
	switch {
	case g.DeadLetters == "" || n.Input == nil || slices.ContainsFunc(g.Stores, restoredFromInput):
		return ""
	case n.Input.Shuffle != nil:
		return n.Input.Shuffle.Name + shuffleRedriveRole
	}
	return n.Input.Topic + sourceRedriveRole
}

// addRedrives gives each feed a twin for its dead letters, with as many partitions.
func (p *Plan) addRedrives() {
	if p.Graph.DeadLetters == "" {
		return
	}
	p.Topics = append(p.Topics, Topic{Name: p.Graph.DeadLetters, Partitions: 1, Config: map[string]string{"retention.ms": "-1"}})
	if p.Refill.Fills() {
		return
	}
	p.addInternal(RedriveLedger(p.App), 1, "compact", nil)
	for _, stage := range p.Stages {
		for _, f := range stage.Feeds {
			if topic := p.RedriveTopic(f.Node); topic != "" && stage.Forward == nil {
				stage.Redrives = append(stage.Redrives, &Feed{Topic: topic, Node: f.Node, Twin: f})
				p.addInternal(topic, p.Partitions[f.Topic], "delete", nil)
				p.Topics[len(p.Topics)-1].Grows = true
			}
		}
	}
}

// CheckDeadLetters refuses a dead-letter topic that has another use in the job.
func (g *Graph) CheckDeadLetters() error {
	for _, n := range g.Nodes {
		switch {
		case g.DeadLetters == "":
		case n.Input != nil && n.Input.Topic == g.DeadLetters:
			return fmt.Errorf("topic %q cannot take the dead letters: it is read at %s, so a record could fail for ever", g.DeadLetters, n.Where)
		case n.Output != nil && slices.Contains(n.Output.Topics, g.DeadLetters):
			return fmt.Errorf("topic %q cannot take the dead letters: it gets results at %s", g.DeadLetters, n.Where)
		}
	}
	return nil
}
