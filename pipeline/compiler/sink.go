package compiler

import (
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
)

// toStep writes its input, and passes it on to the next step.
func toStep(s *step) *flow {
	in := s.input()
	sink := s.addSink(s.body)
	s.checkSink(s.body, sink, in.Types)
	s.checkRanks(in)
	out := s.gives(plan.Write{Sink: sink}, in)
	out.written, out.used = in, true
	return out
}

// addSink reads a topic's name, or its fields.
func (c *compiler) addSink(n yamlfile.Node) plan.Sink {
	sink := plan.Sink{Encoding: plan.DefaultEncoding}
	if n.IsMapping() {
		fields := n.Fields("topic", "format", "key_format", "schema", "key_schema", "message")
		sink.Topic = checkedTopic(fields.Need("topic", "the topic to write"))
		sink.Encoding = c.readEncoding(fields, sink.Topic, true)
	} else {
		sink.Topic = checkedTopic(n)
	}
	if !c.plan.AddSink(sink) && sink.Topic != "" {
		n.Mistake("an earlier step writes the topic %q in another format", sink.Topic)
	}
	return sink
}

// lateTo is addSink for a field that may be left out.
func (c *compiler) lateTo(n yamlfile.Node) *plan.Sink {
	if !n.Exists() {
		return nil
	}
	return new(c.addSink(n))
}
