package compiler

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
)

// stepKind is one of the things that a step can do.
type stepKind struct {
	// build adds the step's node and returns its result.
	build func(*step) *flow
	// stateful steps need a name, and have a store.
	stateful bool
	// beside lists the fields that may stand beside this one, other than name and from.
	beside []string
}

var stepKinds = map[string]stepKind{
	"filter":    {build: filterStep},
	"map":       {build: mapStep},
	"flat_map":  {build: flatMapStep},
	"key_by":    {build: keyByStep},
	"merge":     {build: mergeStep},
	"aggregate": {build: aggregateStep, stateful: true, beside: []string{"window", "over", "group_by", "store"}},
	"lag":       {build: lagStep, stateful: true, beside: []string{"over", "store"}},
	"absent":    {build: absentStep, stateful: true, beside: []string{"store"}},
	"sequence":  {build: sequenceStep, stateful: true, beside: []string{"store"}},
	"latest":    {build: latestStep, stateful: true, beside: []string{"store"}},
	"dedupe":    {build: dedupeStep, stateful: true, beside: []string{"store"}},
	"join":      {build: joinStep, beside: []string{"store"}},
	"top":       {build: topStep, stateful: true, beside: []string{"store"}},
	"to":        {build: toStep},
}

// step is one item of the list of steps, while it is compiled.
type step struct {
	*compiler
	fields yamlfile.Fields
	body   yamlfile.Node // the field that says what it does
	name   string
	before *flow  // the result of the step above, or nil
	in     *flow  // what input returned
	store  *store // nil unless it keeps state
}

func stepFields() []string {
	fields := []string{"name", "from"}
	for _, name := range slices.Sorted(maps.Keys(stepKinds)) {
		for _, field := range append([]string{name}, stepKinds[name].beside...) {
			if !slices.Contains(fields, field) {
				fields = append(fields, field)
			}
		}
	}
	return fields
}

// readSteps reads the fields of each step, so that a reference to a later one can be explained.
func (c *compiler) readSteps(items []yamlfile.Node) []*step {
	known := stepFields()
	steps := make([]*step, len(items))
	for i, item := range items {
		s := &step{compiler: c, fields: item.Fields(known...)}
		s.name = checkedName(s.fields.Get("name"))
		steps[i], c.ahead = s, append(c.ahead, s.name)
	}
	return steps
}

func (c *compiler) addSteps(steps []*step) {
	var result *flow
	for _, s := range steps {
		s.before = result
		result = s.add()
		c.all = append(c.all, result)
		if s.name != "" {
			c.define(s.fields.Get("name"), s.name, result)
		}
	}
}

// add builds the step. One that does several things is a mistake, but each is still checked.
func (s *step) add() *flow {
	var result *flow
	for _, field := range s.fields.Given {
		kind, isAction := stepKinds[field.Name]
		if !isAction {
			continue
		}
		if result != nil {
			field.Mistake("a step does one thing, and this one already has %s: start a new step with \"- %s:\"", s.body.Name, field.Name)
		}
		s.body = field
		s.checkFields(kind)
		if kind.stateful {
			s.store = s.needStore(field.Name)
		}
		result = kind.build(s)
		result.at = field
	}
	if result != nil {
		return result
	}
	if window := s.fields.Get("window"); window.Exists() && !s.fields.Unknown {
		window.Mistake("window needs aggregate beside it, in the same step")
	} else if over := s.fields.Get("over"); over.Exists() && !s.fields.Unknown {
		over.Mistake("over needs aggregate beside it, in the same step")
	} else if !s.fields.Unknown {
		s.fields.Mistake("the step does nothing: give it one of %s", strings.Join(slices.Sorted(maps.Keys(stepKinds)), ", "))
	}
	s.find(s.fields.Get("from"))
	return &flow{Node: &plan.Node{}, at: s.fields.Node}
}

// gives adds the step's node to the plan.
func (s *step) gives(op plan.Op, inputs ...*flow) *flow {
	n := s.node(op, inputs)
	if n.Name = s.name; s.store != nil {
		n.Store = s.store.Store
	}
	return &flow{Node: s.plan.Add(n)}
}

func (s *step) node(op plan.Op, inputs []*flow) plan.Node {
	n := plan.Node{Op: op, Label: cmp.Or(s.name, s.body.Name+" at "+s.body.Where()), Where: s.body.Where()}
	for _, in := range inputs {
		n.Inputs = append(n.Inputs, in.Node)
	}
	return n
}

// needStore is for a step that keeps state. what is how messages call it.
func (s *step) needStore(what string) *store {
	if !s.fields.Get("name").Exists() {
		s.body.Mistake("%s keeps state, so its step needs a name, which the state is stored and queried under", what)
	}
	return s.addStore(s.name, s.fields.Get("store"), stepChangelogs)
}

func (s *step) checkFields(kind stepKind) {
	for _, field := range s.fields.Given {
		_, isAction := stepKinds[field.Name]
		if !isAction && field.Name != "name" && field.Name != "from" && !slices.Contains(kind.beside, field.Name) {
			field.Mistake("%s does not go with %s", field.Name, s.body.Name)
		}
	}
}

// input returns the flow that the step works on.
func (s *step) input() *flow {
	in := s.before
	switch from := s.fields.Get("from"); {
	case from.Exists():
		in = s.find(from)
	case in != nil:
	case len(s.plan.Sources()) == 1:
		in = s.all[0]
	default:
		if in = unknown(); len(s.plan.Sources()) > 1 {
			s.fields.Mistake("the first step needs from: NAME, as there are several sources")
		}
	}
	in.used, s.in = true, in
	if in.Shape == plan.IsGlobal {
		s.body.Mistake("%s is a global table, which a step can only name in a join's with: to work on its rows, use as: table", in.describe())
		return unknown()
	}
	return in
}

// streamInput is input for a step that does not work on tables.
func (s *step) streamInput() *flow { return s.asStream(s.input()) }

func (s *step) asStream(in *flow) *flow {
	switch in.Shape {
	case plan.IsWindowed:
		return &flow{Node: s.plan.Add(s.node(plan.Results{}, []*flow{in}))}
	case plan.IsTable, plan.IsGlobal:
		s.body.Mistake("%s works on a stream, but %s gives a table: write the table to a topic, and read that as a source",
			s.body.Name, in.describe())
		return unknown()
	default:
		return in
	}
}

// onInput compiles an expression whose value is that of the step's input.
func (s *step) onInput(n yamlfile.Node, variables []expression.Variable) plan.Expr {
	e := s.expression(n, variables, s.in.Lineage.Variables())
	s.checkTypes(n, e, needOf(n.Name), s.in.Types.Variables(), s.in.Types.Stored)
	return e
}

// compileExpression returns nil if n does not exist or has a mistake.
func (c *compiler) compileExpression(n yamlfile.Node, variables []expression.Variable) *expression.Expression {
	if n.IsMapping() || n.IsList() {
		n.Mistake("%s takes an expression: put it in 'single quotes', as in %[1]s: '{a: value.a}', so that YAML leaves it whole", n.Name)
		return nil
	}
	text, ok := n.Text()
	if !ok {
		return nil
	}
	e, err := c.functions.Compile(text, variables...)
	if err != nil && n.Comment() != "" {
		n.Mistake("%s: %v (YAML took %q for a comment; 'single quotes' prevent that)", n.Name, err, n.Comment())
	} else if err != nil {
		n.Mistake("%s: %v", n.Name, err)
	}
	return e
}
