package compiler

import (
	"slices"

	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
)

var topicFields = []string{"topic", "format", "key_format", "schema", "key_schema", "message"}

// toStep writes its input, and passes it on to the next step.
func toStep(s *step) *flow {
	in := s.input()
	var op plan.Op
	if fields := sinkFields(s.body, postgresFields...); s.body.IsMapping() && namesPostgres(fields) {
		op = s.toPostgres(fields, in)
	} else {
		sink := s.addSink(s.body, fields)
		s.checkSink(s.body, sink, in.Types)
		op = plan.Write{Sink: sink}
	}
	s.checkRanks(in)
	out := s.gives(op, in)
	out.written, out.used = in, true
	return out
}

// sinkFields gives none for a sink that is only a topic's name.
func sinkFields(n yamlfile.Node, more ...string) (fields yamlfile.Fields) {
	if n.IsMapping() {
		fields = n.Fields(slices.Concat(topicFields, more)...)
	}
	return fields
}

// addSink reads a topic's name, or its fields.
func (c *compiler) addSink(n yamlfile.Node, fields yamlfile.Fields) plan.Sink {
	sink := plan.Sink{Encoding: plan.DefaultEncoding}
	if n.IsMapping() {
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
	return new(c.addSink(n, sinkFields(n)))
}
