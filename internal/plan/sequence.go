package plan

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/streams"
)

const matchStart, matchEnd = "match_start", "match_end"

// MatchFields are those that a Sequence adds beside the records of its steps.
var MatchFields = []string{matchStart, matchEnd, withdrawnField}

// Sequence gives a record for each run of a key's records that passes its steps within a time.
type Sequence struct {
	InOrder
	Within time.Duration
	Steps  []SequenceStep
}

// SequenceStep needs a record that passes Test, and gives it a name in the result. With no name, it forbids one.
type SequenceStep struct {
	Name string
	Test Expr
}

func (s SequenceStep) label() string { return cmp.Or(s.Name, "not") }

func (q Sequence) String() string {
	var all []string
	for _, s := range q.Steps {
		all = append(all, fmt.Sprintf("%s: %v", s.label(), s.Test))
	}
	return fmt.Sprintf("sequence [%s] within %v", strings.Join(all, "; "), q.Within)
}

func (q Sequence) names() (names []string) {
	for _, s := range q.Steps {
		if s.Name != "" {
			names = append(names, s.Name)
		}
	}
	return names
}

func (q Sequence) derive(n *Node) Rows {
	in, made := n.in().Lineage, objectOf(n.Name, MatchFields...)
	for _, name := range q.names() {
		made[0].value.Fields[name] = in.storedAs(n.Name + "." + name)[0].value
	}
	n.Store.passing = true
	describeList(in, n.Store.meaning, "sequence", q.Steps, func(s SequenceStep, w way) string { return trace(s.Test, w.variables()).Text })
	return n.inOrder("sequence", made)
}

func (q Sequence) types(n *Node) (key, value jsontype.Type) {
	var fields []jsontype.Field
	key, value = n.inTypes()
	for _, name := range q.names() {
		fields = append(fields, always(name, value))
	}
	fields = append(fields, always(matchStart, aNumber), always(matchEnd, aNumber), always(withdrawnField, jsontype.Of(jsontype.Bool)))
	return key, jsontype.ObjectOf(jsontype.Closed, fields...)
}

func (q Sequence) lower(_ *lowering, n *Node, in []*flow) flow {
	steps := make([]streams.Step[Key, extended[string]], len(q.Steps))
	for i, s := range q.Steps {
		passes := func(_ Key, e extended[string]) bool { return e.more[i] == 'y' }
		if steps[i] = streams.Then(passes); s.Name == "" {
			steps[i] = streams.ThenNo(passes)
		}
	}
	names := q.names()
	matches := streams.Sequence(extend(in[0], q.LateTo, q.test), n.Name, q.frame(streams.Within(q.Within)), steps...)
	return flow{stream: streams.MapValues(matches, func(_ Key, m streams.Match[extended[string]]) (jsonval.Value, error) {
		var result object
		for i, name := range names {
			result = result.with(name, m.Values[i].value)
		}
		return result.withTime(matchStart, m.Times[0]).withTime(matchEnd, m.Times[len(m.Times)-1]).withdrawn(m.Withdrawn), nil
	})}
}

// test returns a letter for each step, which says whether a record passes it.
func (q Sequence) test(scope *expression.Scope) (string, error) {
	passed := make([]byte, len(q.Steps))
	for i, s := range q.Steps {
		passes, err := s.Test.Test(*scope)
		if err != nil {
			return "", fmt.Errorf("%s: %w", s.label(), err)
		}
		if passed[i] = 'n'; passes {
			passed[i] = 'y'
		}
	}
	return string(passed), nil
}
