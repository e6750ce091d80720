package graph

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
)

// Plan is a graph laid out on Kafka: its stages, their tasks and their topics.
type Plan struct {
	App    string
	Graph  *Graph
	Stages []*Stage
	// Topics are those that the job writes.
	Topics []Topic
	// Partitions counts those of each topic that the job reads or writes. The caller of Graph.Plan fills in the sinks'.
	Partitions map[string]int
	// Channels holds the topic of each shuffle.
	Channels map[*Shuffle]*Channel
	Layouts  map[*Store]Layout
	// Dropped has each store's Entry.Dropped.
	Dropped map[*Store][][]string
	// Late is the topic for parked records. It is not among Topics, since it is made when the first is written.
	Late string
	// IDs is the manifest's own map, which Identify fills as topics are found or made.
	IDs map[string]string

	// Refill is set in the runs that a rebuild makes.
	Refill *Refill

	sources     map[string]bool
	generations map[string]int
}

// Stage is a part of the graph that runs as Tasks identical tasks.
type Stage struct {
	Name   string
	Tasks  int
	Nodes  []*Node
	Stores []*Store
	Feeds  []*Feed
	// Redrives bring the dead letters of Feeds back.
	Redrives []*Feed
	// Ordered says that the order in which its tasks take records can be seen, there or downstream.
	Ordered bool
	// Upstream lists the inputs of the tasks whose time or order its tasks follow.
	Upstream []record.Partition
	// Forward is set on a stage that only moves its input's records to their tasks.
	Forward *Channel
	// Global is set on a stage that fills a global table. Every node runs its one task.
	Global *Store
	// Era counts its rescales.
	Era int

	refill *Refill
}

// Feed is one topic that a stage reads. Task i reads partition i, if there is one.
type Feed struct {
	Topic string
	Node  *Node
	// Channel is set if Topic is a repartition topic.
	Channel *Channel
	// Placed says that each key must be checked to belong to the task.
	Placed bool
	// Original is how many partitions the user's topic had at first. Later ones are read from their beginning.
	Original int
	// Direct is how many partitions of the user's topic were read directly before it was forwarded.
	Direct int
	// First feeds go before the others, whatever their times, and Table feeds win ties in time.
	First, Table bool
	// Source is the number of a user's topic among the job's.
	Source int64
	// Leap is how far ahead of its partition a record may be and still be believed, or 0 for any distance.
	Leap int64
	// Wild, unless it is 0, is how far ahead one has to be for the watermark not to follow it alone.
	Wild int64
	// Twin is set on a redrive topic: it is the feed whose dead letters that brings back.
	Twin *Feed
}

// Channel is a repartition topic between two stages, which may be the same.
type Channel struct {
	Topic string
	// Name tells it from the other channels that its writers have.
	Name     string
	Writer   *Node
	From, To *Stage
	Timeless bool
	// Timed says that something downstream needs its writers' time.
	Timed bool
	// Ordered says that its readers take its records by position. Paced are the writers' feeds that move that.
	Ordered bool
	Paced   []*Feed
}

// forwarded is the Name of a forwarding stage's channel, which no repartition can have.
const forwarded = ":"

// Topic is a topic to create if it is missing.
type Topic struct {
	Name       string
	Partitions int
	Config     map[string]string
	Internal   bool
	// Grows says that the topic is to be given more partitions if it has too few.
	Grows bool
}

// TaskID names a task.
type TaskID struct {
	Stage     string
	Partition int32
}

func (id TaskID) String() string { return id.Stage + "-" + strconv.Itoa(int(id.Partition)) }

// Changelog returns the topic that a store is restored from, or "" if there is none.
func (p *Plan) Changelog(s *Store) string {
	switch s.Logging {
	case LogNothing:
		return ""
	case LogSource:
		return s.Source.Input.Topic
	default:
		return p.Topic(s.Name + changelogRole)
	}
}

// Specs describes the stores of one task, to be kept in dir.
func (p *Plan) Specs(stage *Stage, partition int32, dir string) []kv.Spec {
	specs := make([]kv.Spec, len(stage.Stores))
	for i, s := range stage.Stores {
		specs[i] = kv.Spec{
			Name: s.Name, Path: filepath.Join(dir, fmt.Sprintf("%s-%d.db", s.Name, partition)),
			Engine: s.Engine, EveryChange: s.Logging == LogEvery, MaxRecord: MaxRecord,
		}
	}
	return specs
}

// Stage returns the one of that name, or nil.
func (p *Plan) Stage(name string) *Stage {
	if i := slices.IndexFunc(p.Stages, func(s *Stage) bool { return s.Name == name }); i >= 0 {
		return p.Stages[i]
	}
	return nil
}

// StageOf returns the store of that name and the stage that holds it, or nils.
func (p *Plan) StageOf(name string) (*Store, *Stage) {
	for _, stage := range p.Stages {
		for _, s := range stage.Stores {
			if s.Name == name {
				return s, stage
			}
		}
	}
	return nil, nil
}

// Plan lays the graph out as a manifest that Reconcile made of it and facts says.
func (g *Graph) Plan(app string, m Manifest, facts Facts) *Plan {
	p := &Plan{App: app, Graph: g, Partitions: maps.Clone(facts.Partitions), Channels: map[*Shuffle]*Channel{}, IDs: m.IDs}
	p.Refill, p.generations = facts.Refill, m.Generations
	p.Late, p.Layouts, p.Dropped = LateTopic(p.Job()), map[*Store]Layout{}, map[*Store][][]string{}
	for _, s := range g.Stores {
		p.Layouts[s], p.Dropped[s] = m.Stores[s.Name].Layout, m.Stores[s.Name].Dropped()
	}
	stageOf := map[*Node]*Stage{}
	for _, c := range g.components() {
		stage := &Stage{Nodes: c.nodes, Stores: c.stores, refill: p.Refill}
		for _, n := range c.nodes {
			stageOf[n] = stage
		}
		p.addFeeds(stage, c, m)
		stage.Era = m.Eras[stage.Name]
		p.Stages = append(p.Stages, stage)
	}
	for s, channel := range p.Channels {
		channel.From = stageOf[s.Writer]
	}
	for _, stage := range p.Stages {
		p.addTopics(stage)
	}
	p.settleOrder()
	p.addRedrives()
	if limit := g.Time.MaxFuture; limit == 0 || limit > time.Hour { // past the default of Kafka 4
		for _, t := range p.Topics {
			t.Config["message.timestamp.after.max.ms"] = strconv.FormatInt(math.MaxInt64, 10)
		}
	}
	return p
}

func (p *Plan) addFeeds(stage *Stage, c *component, m Manifest) {
	for _, n := range c.inputs {
		feed := &Feed{Topic: n.Input.Topic, Node: n}
		stage.Feeds = append(stage.Feeds, feed)
		if c.global() {
			stage.Name, stage.Tasks, stage.Global = c.name(), 1, n.Input.Global
			continue
		}
		if s := n.Input.Shuffle; s != nil {
			stage.Name, stage.Tasks = m.Shuffles[s.Name].Stage, m.Shuffles[s.Name].Tasks
			feed.Topic = p.Topic(s.Name + repartitionRole)
			feed.Channel = &Channel{Topic: feed.Topic, Name: s.Name, Writer: s.Writer, To: stage, Timeless: s.Timeless}
			p.Channels[s] = feed.Channel
			continue
		}
		e := m.Sources[feed.Topic]
		stage.Name, feed.Original = e.Stage, e.Original
		if e.Tasks == 0 {
			stage.Tasks = max(stage.Tasks, e.Partitions)
			continue
		}
		stage.Tasks, feed.Placed, feed.Direct = e.Tasks, !e.Forwarded, e.Direct
		if e.Forwarded {
			reader := &Stage{Name: readerOf(feed.Topic), Tasks: e.Partitions, Nodes: []*Node{n}}
			reader.Feeds = []*Feed{{Topic: feed.Topic, Node: n, Original: e.Original, Direct: e.Direct}}
			feed.Topic = p.Topic(ForwardRole(feed.Topic))
			feed.Channel = &Channel{Topic: feed.Topic, Name: forwarded, Writer: n, From: reader, To: stage}
			reader.Forward = feed.Channel
			p.Stages = append(p.Stages, reader)
		}
	}
}

// Timed reports whether one of the stage's operators has a clock.
func (s *Stage) Timed(n *Node) bool {
	return n.Timed || n.TimedIfShuffled && s.Shuffled(n) || s.refill.Seed(n) != nil
}

// FeedOf returns the feed of one of the stage's sources.
func (s *Stage) FeedOf(n *Node) *Feed {
	return s.Feeds[slices.IndexFunc(s.Feeds, func(f *Feed) bool { return f.Node == n })]
}

// Shuffled reports whether any of an operator's records come through a repartition or by forwarding.
func (s *Stage) Shuffled(n *Node) bool {
	above := map[*Node]bool{}
	n.walkUp(above, false, func(*Node) {})
	return slices.ContainsFunc(s.Feeds, func(f *Feed) bool { return f.Channel != nil && above[f.Node] })
}

func (p *Plan) addTopics(stage *Stage) {
	for _, f := range stage.Feeds {
		if f.Channel != nil {
			p.addInternal(f.Topic, stage.Tasks, "delete", nil)
		}
	}
	for _, s := range stage.Stores {
		if s.Logging == LogLast || s.Logging == LogEvery {
			policy := "compact"
			if s.Segmented {
				policy = "compact,delete" // Kafka purges only topics that allow deletion
			}
			p.addInternal(p.Changelog(s), stage.Tasks, policy, s.TopicConfig)
		}
	}
	for _, n := range stage.Nodes {
		if n.Output == nil {
			continue
		}
		for _, name := range n.Output.Topics {
			// Kafka's retention goes by record time, and would delete the results of a replay at once.
			topic := Topic{Name: name, Partitions: stage.Tasks, Config: map[string]string{"retention.ms": "-1"}}
			switch diverted := p.Sink(name); {
			case slices.ContainsFunc(p.Topics, func(t Topic) bool { return t.Name == diverted }):
			case diverted != name:
				p.addInternal(diverted, cmp.Or(p.Refill.Sinks[name], stage.Tasks), "delete", nil)
			default:
				p.Topics = append(p.Topics, topic)
			}
		}
	}
}

func (p *Plan) addInternal(name string, partitions int, policy string, overrides map[string]string) {
	config := map[string]string{
		"cleanup.policy":         policy,
		"retention.ms":           "-1", // data leaves by the job's progress, never by the broker's clock
		"retention.bytes":        "-1",
		"message.timestamp.type": "CreateTime",
		"segment.bytes":          strconv.Itoa(64 << 20), // only closed segments are cleaned or freed
	}
	maps.Copy(config, overrides)
	p.Topics = append(p.Topics, Topic{Name: name, Partitions: partitions, Config: config, Internal: true})
	p.Partitions[name] = partitions
}

// OptionalSettings lists those that an internal topic can do without, if the brokers refuse them, unless the user has chosen them.
// The ones that brokers refuse most often come first.
func OptionalSettings(chosen ...map[string]string) []string {
	optional := []string{"segment.bytes", "min.compaction.lag.ms", "delete.retention.ms", "message.timestamp.type", "retention.bytes"}
	return slices.DeleteFunc(optional, func(name string) bool {
		return slices.ContainsFunc(chosen, func(settings map[string]string) bool { return settings[name] != "" })
	})
}

// Internal reports whether a topic that a stage reads is one of the job's own.
func (p *Plan) Internal(topic string) bool {
	return !p.sources[topic]
}

// Answerer returns what answers queries of a store, as that is laid out.
func (p *Plan) Answerer(s *Store) query.Answerer {
	segments := p.Layouts[s].Segments
	if segments == 0 {
		return s.Answer
	}
	return func(store kv.Reader, q query.Request) ([]query.Row, error) {
		q.Segments = segments
		return s.Answer(store, q)
	}
}

// TasksOf returns how many tasks share a store that can be queried.
func (p *Plan) TasksOf(store string) (int, error) {
	s, stage := p.StageOf(store)
	if s == nil || s.Answer == nil {
		return 0, fmt.Errorf("this job has no store named %q that can be queried", store)
	}
	return stage.Tasks, nil
}
