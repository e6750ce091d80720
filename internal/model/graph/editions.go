package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/record"
)

// parts gives the stage of each source, store and repartition, under the name that errors use for it.
func (m Manifest) parts() map[string]string {
	stages := map[string]string{}
	for name, e := range m.Sources {
		stages[fmt.Sprintf("source %q", name)] = e.Stage
	}
	for name, e := range m.Stores {
		stages[fmt.Sprintf("store %q", name)] = e.Stage
	}
	for name, e := range m.Shuffles {
		stages[fmt.Sprintf("repartition %q", name)] = e.Stage
	}
	return stages
}

// Added names the sources, stores and repartitions that m has and old lacks.
func (m Manifest) Added(old Manifest) []string {
	had := old.parts()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.parts())), func(part string) bool { return had[part] != "" })
}

// Clashes says why tasks that follow old cannot run beside tasks that follow m. A stage's name is in its transactional
// ids, so a part that changes stage would have two writers that do not fence each other.
func (m Manifest) Clashes(old Manifest) []string {
	clashes := m.moves(old)
	for _, topic := range m.DroppedQueues(old) {
		clashes = append(clashes, fmt.Sprintf("topic %q is no longer read", topic))
	}
	for _, role := range m.renewedSince(old) {
		clashes = append(clashes, fmt.Sprintf("%s is another topic", role))
	}
	return clashes
}

// moves describes the parts that have changed their stage.
func (m Manifest) moves(old Manifest) (clashes []string) {
	was, is := old.parts(), m.parts()
	for _, part := range slices.Sorted(maps.Keys(was)) {
		if is[part] != "" && is[part] != was[part] {
			clashes = append(clashes, fmt.Sprintf("%s moves from stage %q to %q", part, was[part], is[part]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(old.Shuffles)) {
		if from, now := old.Shuffles[name].From, m.Shuffles[name].From; from != "" && now != "" && from != now {
			clashes = append(clashes, fmt.Sprintf("repartition %q is written by stage %q in place of %q", name, now, from))
		}
	}
	return clashes
}

// DroppedQueues lists the job's own topics that a stage of old reads as input, and none of m.
// Redrive topics do not count while dead letters are off: they are read again once those are on.
func (m Manifest) DroppedQueues(old Manifest) []string {
	deadLettersOn := slices.ContainsFunc(slices.Collect(maps.Keys(m.internal())), forRedrive)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(old.internal())), func(topic string) bool {
		_, kept := m.IDs[topic]
		return kept || strings.HasSuffix(topic, changelogRole) || forRedrive(topic) && !deadLettersOn
	})
}

// Queues lists the job's own topics between two stages.
func (m Manifest) Queues() []string { return Manifest{}.DroppedQueues(m) }

// RedriveTopics lists the topics through which the job takes dead letters back.
func (m Manifest) RedriveTopics() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.internal())), func(topic string) bool { return !IsRedrive(topic) })
}

// IsRedrive reports whether one of the job's own topics brings dead letters back.
func IsRedrive(topic string) bool { return strings.HasSuffix(topic, "-redrive") }

func forRedrive(topic string) bool {
	return IsRedrive(topic) || strings.HasSuffix(topic, RedriveLedger(""))
}

// Vouches reports whether the job can go on with what an internal topic holds. Of those that it has retired,
// only the ones for redrives have missed nothing.
func (m Manifest) Vouches(topic string, id record.TopicID) bool {
	return m.IDs[topic] == IDText(id) || forRedrive(topic) && m.Retired[topic] == IDText(id)
}

func (m Manifest) internal() map[string]string {
	topics := maps.Clone(m.IDs)
	maps.DeleteFunc(topics, func(topic, _ string) bool { _, source := m.Sources[topic]; return source })
	return topics
}

// Owned returns the id of each internal topic that the job uses or has used.
func (m Manifest) Owned() map[string]string {
	topics := map[string]string{}
	maps.Copy(topics, m.Retired)
	maps.Copy(topics, m.internal())
	return topics
}

// RetiredSince returns what m, with its IDs filled in, has to remember of the topics that old owned.
func (m Manifest) RetiredSince(old Manifest) map[string]string {
	topics := old.Owned()
	maps.DeleteFunc(topics, func(topic, _ string) bool { _, used := m.IDs[topic]; return used })
	if len(topics) == 0 {
		return nil
	}
	return topics
}

// Tasks returns how many tasks each stage has.
func (m Manifest) Tasks() map[string]int {
	tasks := map[string]int{}
	for topic, e := range m.Sources {
		if e.Tasks == 0 {
			tasks[e.Stage] = max(tasks[e.Stage], e.Partitions)
		} else {
			tasks[e.Stage] = e.Tasks
		}
		if e.Forwarded {
			tasks[readerOf(topic)] = e.Partitions
		}
	}
	for _, e := range m.Shuffles {
		tasks[e.Stage] = e.Tasks
	}
	return tasks
}

// readerOf names the stage that forwards a topic.
func readerOf(topic string) string { return topic + ":reader" }
