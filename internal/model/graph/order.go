package graph

import (
	"cmp"
	"slices"

	"github.com/levada-streams/levada/internal/model/record"
)

// Distances in event time, in milliseconds.
const (
	// LeastLeap is how far ahead a record may be and always be believed.
	LeastLeap = 60_000
	// UsualLeap is the Leap of an operator that has no cut-off to go by.
	UsualLeap = 10 * 60_000
)

// The room that an origin has for each. Where it is exceeded, two partitions' records may tie, but each keeps its order.
const (
	partitionsPerSource = 1 << 14
	OffsetsPerPartition = 1 << 40
)

// Origin returns one number for a record of a user's topic, which orders records by topic, partition and offset.
func (f *Feed) Origin(partition int32, offset int64) int64 {
	const sources = 500
	return (f.Source%sources*partitionsPerSource+int64(partition))*OffsetsPerPartition + offset
}

// settleOrder works out how each stage takes its records, and what the stages before it have to tell it for that.
func (p *Plan) settleOrder() {
	sources := p.Graph.Sources()
	p.sources = map[string]bool{}
	for _, s := range p.Stages {
		s.rankFeeds()
		for _, f := range s.Feeds {
			if f.Channel == nil {
				p.sources[f.Topic], f.Source = true, int64(slices.Index(sources, f.Topic))
			}
		}
	}
	for _, s := range p.Stages {
		if s.Forward != nil {
			continue
		}
		if slices.ContainsFunc(s.Nodes, s.Timed) {
			s.askForTime()
		}
		if slices.ContainsFunc(s.Feeds, func(f *Feed) bool { return f.Node.showsOrder() }) {
			s.askForOrder()
		}
	}
	for _, s := range p.Stages {
		for _, f := range s.Feeds {
			if f.Channel == nil && s.Global == nil && p.mindsTime(s) {
				f.Leap, f.Wild = cmp.Or(f.Node.leap(), UsualLeap), f.Node.wild()
			}
			if c := f.Channel; c != nil && (c.Timed || c.Ordered) {
				s.Upstream = append(s.Upstream, p.inputsOf(c.From)...)
			}
		}
	}
}

func (p *Plan) inputsOf(s *Stage) (inputs []record.Partition) {
	for _, f := range s.Feeds {
		for i := range int32(p.Partitions[f.Topic]) {
			inputs = append(inputs, record.Partition{Topic: f.Topic, Index: i})
		}
	}
	return inputs
}

// rankFeeds settles which of the stage's feeds go before the others.
func (s *Stage) rankFeeds() {
	tables, loaded, streams := map[*Node]bool{}, map[*Node]bool{}, map[*Node]bool{}
	for _, n := range s.Nodes {
		for _, table := range n.Lookups {
			table.Node.walkUp(tables, false, func(*Node) {})
			n.walkUp(streams, false, func(*Node) {})
			if n.LoadsLookups != nil && n.LoadsLookups() {
				table.Node.walkUp(loaded, false, func(*Node) {})
			}
		}
	}
	for _, f := range s.Feeds {
		f.Table = tables[f.Node] && !streams[f.Node]
		f.First = f.Table && loaded[f.Node] || !slices.ContainsFunc(f.Node.Origins(), func(n *Node) bool { return !n.Input.LoadFirst })
	}
}

func (s *Stage) askForTime() {
	for _, f := range s.Feeds {
		if c := f.Channel; c != nil && !c.Timeless && !c.Timed {
			c.Timed = true
			c.From.askForTime()
		}
	}
}

// askForOrder has the stage take its records in order, and so the stages before it too. It cannot wait for one that
// reads its own output, as the two sides of a foreign-key join do.
func (s *Stage) askForOrder() {
	s.Ordered = true
	for _, f := range s.Feeds {
		if c := f.Channel; c != nil && !c.Ordered && !c.From.reads(s, map[*Stage]bool{}) {
			c.Ordered, c.Paced = true, c.From.feedsOf(c.Writer)
			c.From.askForOrder()
		}
	}
}

// feedsOf returns the feeds whose records reach an operator. Those that are read first run ahead of the others,
// and count only if there are no others.
func (s *Stage) feedsOf(n *Node) []*Feed {
	above := map[*Node]bool{}
	n.walkUp(above, false, func(*Node) {})
	all := slices.DeleteFunc(slices.Clone(s.Feeds), func(f *Feed) bool { return !above[f.Node] })
	if rest := slices.DeleteFunc(slices.Clone(all), func(f *Feed) bool { return f.First }); len(rest) > 0 {
		return rest
	}
	return all
}

// reads reports whether s is other or lies downstream of it.
func (s *Stage) reads(other *Stage, seen map[*Stage]bool) bool {
	if s == other || seen[s] {
		return s == other
	}
	seen[s] = true
	return slices.ContainsFunc(s.Feeds, func(f *Feed) bool { return f.Channel != nil && f.Channel.From.reads(other, seen) })
}

// mindsTime reports whether the times of a stage's sources decide anything, there or downstream.
func (p *Plan) mindsTime(s *Stage) bool {
	if len(s.Feeds) > 1 || s.Forward == nil && slices.ContainsFunc(s.Nodes, s.Timed) {
		return true
	}
	return slices.ContainsFunc(p.Stages, func(reader *Stage) bool {
		return slices.ContainsFunc(reader.Feeds, func(f *Feed) bool {
			return f.Channel != nil && f.Channel.From == s && (f.Channel.Timed || f.Channel.Ordered)
		})
	})
}

// showsOrder reports whether the order of the records that reach n can be seen in its stage. Whether it can
// after a repartition is for the stage there to say.
func (n *Node) showsOrder() bool {
	switch {
	case n.AnyOrder || n.Output != nil && n.Output.Shuffle != nil && len(n.Stores) == 0:
		return false
	case len(n.Children) == 0 || len(n.Stores) > 0 || len(n.Lookups) > 0 || n.Timed || n.Op == "Peek":
		return true
	}
	return slices.ContainsFunc(n.Children, func(child Inlet) bool { return child.Node.showsOrder() })
}

// leap returns the least Leap after n, or 0.
func (n *Node) leap() (least int64) {
	n.Downstream(func(m *Node) bool {
		leap := m.Leap
		for _, s := range m.Stores {
			if s.Expirer == m && s.TTL > 0 {
				leap = max(s.TTL, LeastLeap)
			}
		}
		if leap != 0 && (least == 0 || leap < least) {
			least = leap
		}
		return false
	})
	return least
}

// wild returns 100 times the least TTL after n, but a day at least, or 0 if there is none.
func (n *Node) wild() (least int64) {
	n.Downstream(func(m *Node) bool {
		for _, s := range m.Stores {
			if wild := max(100*s.TTL, 24*3600_000); s.TTL > 0 && (least == 0 || wild < least) {
				least = wild
			}
		}
		return false
	})
	return least
}

// LeapOver returns the Leap of an operator whose state lasts for a span of time, and no longer. A record in the span
// after the next is believed, so that a sparse stream has the cut-off that its user stated.
func LeapOver(span int64) int64 { return max(2*span, LeastLeap) }

// next returns the operators that get n's records, through a repartition too.
func (n *Node) next() (nodes []*Node) {
	for _, child := range n.Children {
		nodes = append(nodes, child.Node)
	}
	if n.Output != nil && n.Output.Shuffle != nil {
		nodes = append(nodes, n.Output.Shuffle.Reader)
	}
	return nodes
}
