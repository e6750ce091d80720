package compiler

import (
	"slices"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
)

// join is a join step while it is compiled. The shapes of its sides choose the operator.
type join struct {
	*step
	plan.Join
	settings    yamlfile.Fields
	left, right *flow
}

func joinStep(s *step) *flow {
	j := &join{step: s, left: s.input(), settings: s.body.Fields("with", "kind", "value", "on", "before", "after", "grace", "retain", "late_to")}
	j.right = s.find(j.settings.Need("with", "the source or step to join"))
	j.Kind, _ = j.settings.Get("kind").Choice("inner", "left", "outer")
	j.Value = s.expression(j.settings.Get("value"), []expression.Variable{expression.Left, expression.Right}, plan.Sides(j.left.Lineage, j.right.Lineage))
	s.checkTypes(j.settings.Get("value"), j.Value, expression.Need{}, plan.SideTypes(j.left.Node, j.right.Node), j.left.Types.Stored || j.right.Types.Stored)
	j.On = s.onInput(j.settings.Get("on"), j.left.variables())
	return j.build()
}

func (j *join) build() *flow {
	switch left, right := j.left.Shape, j.right.Shape; {
	case left == plan.Unknown || right == plan.Unknown:
		for _, name := range []string{"before", "after", "grace"} {
			j.settings.Get(name).Duration()
		}
	case left == plan.IsTable && right == plan.IsTable:
		return j.tables()
	case left == plan.IsTable && right == plan.IsGlobal:
		j.body.Mistake("a table cannot join the global table %s, whose changes would not reach it: read that with as: table", j.right.at.Name)
	case left == plan.IsTable:
		j.body.Mistake("a table can only join a table, but %s is not one: start the step from that, and put the table in with", j.right.describe())
	case right == plan.IsGlobal:
		return j.global()
	case right == plan.IsTable:
		return j.lookUp()
	case left == plan.IsWindowed && right == plan.IsWindowed && !j.states("before", "after"):
		return j.windows()
	default:
		return j.streams()
	}
	return unknown()
}

func (j *join) states(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return j.settings.Get(name).Exists() })
}

// refuse notes each of the named fields that is given. "outer" stands for that kind.
func (j *join) refuse(shape string, names ...string) {
	for _, name := range names {
		if name == "outer" && j.Kind == name {
			j.settings.Get("kind").Mistake("%s cannot be outer: use inner or left", shape)
		} else if field := j.settings.Get(name); field.Exists() {
			field.Mistake("%s does not go with %s", name, shape)
		}
	}
}

// buffers is for a join that holds records back, for as long as its own fields say.
func (j *join) buffers(shape string) {
	if j.store = j.needStore(shape); j.store.retention.Exists() {
		j.store.takeRetention().Mistake("%s has no retention: it keeps a record for as long as it may need it", shape)
	}
}

func (j *join) keepsNoState(shape string) {
	if store := j.fields.Get("store"); store.Exists() {
		store.Mistake("%s keeps no state: put store on the table", shape)
	}
}

func (j *join) global() *flow {
	const shape = "a join with a global table"
	j.refuse(shape, "outer", "before", "after", "grace", "retain", "late_to")
	j.keepsNoState(shape)
	return j.gives(plan.LookUp{Join: j.Join}, j.asStream(j.left), j.right)
}

// lookUp joins a stream with a table.
func (j *join) lookUp() *flow {
	const shape = "a join of a stream with a table"
	j.refuse(shape, "outer", "before", "after", "retain", "late_to")
	op := plan.LookUp{Join: j.Join, Name: j.name}
	if op.Grace, _ = j.settings.Get("grace").Duration(); op.Grace > 0 {
		j.buffers("a join with grace")
	} else if j.keepsNoState(shape); j.name == "" {
		op.Name = j.lookUpName()
	}
	return j.gives(op, j.asStream(j.left), j.right)
}

// lookUpName names the repartition that a join without a name may need, after its table.
func (j *join) lookUpName() string {
	with, _ := j.settings.Get("with").Text()
	name := "join-" + with
	if first, taken := j.unnamed[name]; taken {
		j.body.Mistake("the join at %s also has no name and looks in %s: give this step a name", first.Where(), with)
	}
	j.unnamed[name] = j.body
	return name
}

func (j *join) streams() *flow {
	const shape = "a join of two streams"
	if on := j.settings.Get("on"); on.Exists() {
		on.Mistake("two streams join by their keys: put a key_by step on each side in place of on")
	}
	j.store = j.needStore(shape)
	j.store.retain(j.settings.Get("retain"))
	op := plan.JoinStreams{Join: j.Join, Self: j.left.origin() == j.right.origin(), LateTo: j.lateTo(j.settings.Get("late_to"))}
	op.Window.Before, _ = j.settings.Need("before", "how much earlier than a left record a right one may be").Duration()
	op.Window.After, _ = j.settings.Need("after", "how much later than a left record a right one may be").Duration()
	op.Window.Grace, op.Window.Strict = j.settings.Get("grace").Duration()
	j.checkOuterKeys()
	return j.gives(op, j.asStream(j.left), j.asStream(j.right))
}

// checkOuterKeys refuses to pass a right side's text off as a left key that is JSON.
func (j *join) checkOuterKeys() {
	if j.Kind == "outer" && j.left.JSONKey && !j.right.JSONKey {
		j.settings.Get("kind").Mistake("an outer join needs keys of one kind, but only the right side has text keys: swap the sides")
	}
}

func (j *join) tables() *flow {
	shape := "a join of two tables"
	if j.states("on") {
		shape = "a foreign-key join"
		j.refuse(shape, "outer")
	} else {
		j.checkOuterKeys()
	}
	j.refuse(shape, "before", "after", "grace", "retain", "late_to")
	j.store = j.needStore(shape)
	return j.gives(plan.JoinTables{Join: j.Join}, j.left, j.right)
}

// windows joins the results that have the same key and the same bounds.
func (j *join) windows() *flow {
	const shape = "a join of equal windows"
	j.refuse(shape, "on", "grace", "retain", "late_to")
	j.store = j.needStore(shape)
	j.checkOuterKeys()
	return j.gives(plan.JoinTables{Join: j.Join}, j.left, j.right)
}
