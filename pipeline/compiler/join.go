package compiler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/streams"
)

// join is a join step while it is compiled. The shapes of its sides choose the operator.
type join struct {
	*step
	settings    yamlfile.Fields
	left, right *flow
	kind        string
	on, value   *expression.Expression
}

func joinStep(s *step) *flow {
	j := &join{step: s, left: s.input(), settings: s.body.Fields("with", "kind", "value", "on", "before", "after", "grace", "retain", "late_to")}
	j.right = s.find(j.settings.Need("with", "the source or step to join"))
	j.kind, _ = j.settings.Get("kind").Choice("inner", "left", "outer")
	var sides []variables
	for _, left := range j.left.lineage {
		for _, right := range j.right.lineage {
			sides = append(sides, variables{expression.Left: left.value, expression.Right: right.value})
		}
	}
	j.value = s.expression(j.settings.Get("value"), []expression.Variable{expression.Left, expression.Right}, sides)
	j.on = s.onInput(j.settings.Get("on"), j.left.variables())
	return j.build()
}

// bothSides is the value of a join that states none.
var bothSides, _ = expression.Compile("{left: left, right: right}", expression.Left, expression.Right)

// trace returns the lineage of the join's results.
func (j *join) trace(lefts, rights lineage) (results lineage) {
	value := j.value
	if !j.gives("value") {
		value = bothSides
	}
	for _, left := range lefts {
		for _, right := range rights {
			if j.on != nil {
				right.value = right.value.StoredAs(fmt.Sprintf("%s[%s]", right.value.Text, j.on.Trace(left.variables()).Text))
			}
			result := left
			result.value = value.Trace(variables{expression.Left: left.value, expression.Right: right.value})
			results = append(results, result)
		}
	}
	return results.bounded()
}

// describeSide is for a join that stores the records of a stream, and returns their lineage from there on.
func (j *join) describeSide(side string, in lineage) lineage {
	in.describePlaces(j.store.meaning, side+" ")
	in.describeValues(j.store.meaning, side+" value")
	return in.storedAs(j.name + "." + side)
}

// describeResults is for a join that stores its results, and returns their lineage from there on.
func (j *join) describeResults() lineage {
	m, results := j.store.meaning, j.trace(j.left.lineage, j.right.lineage)
	m.Add("kind", "", cmp.Or(j.kind, "inner"))
	j.left.lineage.describePlaces(m, "left ")
	j.right.lineage.describePlaces(m, "right ")
	j.left.lineage.describeResult(m, "reference", j.on)
	results.describeValues(m, "value")
	return results.storedAs(j.name)
}

func (j *join) build() *flow {
	switch left, right := j.left.shape, j.right.shape; {
	case left == unknown || right == unknown:
		for _, name := range []string{"before", "after", "grace"} {
			j.settings.Get(name).Duration()
		}
	case left == isTable && right == isTable:
		return j.tables()
	case left == isTable && right == isGlobal:
		j.body.Mistake("a table cannot join the global table %s, whose changes would not reach it: read that with as: table", j.right.at.Name)
	case left == isTable:
		j.body.Mistake("a table can only join a table, but %s is not one: start the step from that, and put the table in with", j.right.describe())
	case right == isGlobal:
		return j.global()
	case right == isTable:
		return j.lookUp()
	case left == isWindowed && right == isWindowed && !j.gives("before", "after"):
		return j.windows()
	default:
		return j.streams()
	}
	return &flow{}
}

func (j *join) gives(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return j.settings.Get(name).Exists() })
}

// refuse notes each of the named fields that is given. "outer" stands for that kind.
func (j *join) refuse(shape string, names ...string) {
	for _, name := range names {
		if name == "outer" && j.kind == name {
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

// result works out the join's value. A side that is missing is "".
func (j *join) result(left, right jsonval.Value) (jsonval.Value, error) {
	if j.value == nil {
		return `{"left":` + nullIfMissing(left) + `,"right":` + nullIfMissing(right) + `}`, nil
	}
	return j.value.Eval(&expression.Scope{Left: left, Right: right})
}

func nullIfMissing(v jsonval.Value) jsonval.Value {
	if v == "" {
		return jsonval.Null
	}
	return v
}

// joiner gives f the zero value for a side that is missing.
func joiner[L, R, O any](kind string, f func(L, R) (O, error)) streams.Joiner[L, R, O] {
	switch kind {
	case "left":
		return streams.Left(func(l L, r streams.Maybe[R]) (O, error) { return f(l, r.Value) })
	case "outer":
		return streams.Outer(func(l streams.Maybe[L], r streams.Maybe[R]) (O, error) { return f(l.Value, r.Value) })
	}
	return streams.Inner(f)
}

// taggedJoiner joins a left side that is tagged with the right side's key.
func (j *join) taggedJoiner() streams.Joiner[tagged[jsonval.Value], jsonval.Value, jsonval.Value] {
	return joiner(j.kind, func(l tagged[jsonval.Value], r jsonval.Value) (jsonval.Value, error) { return j.result(l.value, r) })
}

func (j *join) global() *flow {
	const shape = "a join with a global table"
	j.refuse(shape, "outer", "before", "after", "grace", "retain", "late_to")
	j.keepsNoState(shape)
	left := j.asStream(j.left)
	return left.withStream(streams.JoinGlobal(left.tag(j.on), j.right.global, otherKey[Key, jsonval.Value], j.taggedJoiner())).
		from(j.trace(left.lineage, j.right.lineage))
}

// lookUp joins a stream with a table.
func (j *join) lookUp() *flow {
	const shape = "a join of a stream with a table"
	j.refuse(shape, "outer", "before", "after", "retain", "late_to")
	name := j.name
	if grace, _ := j.settings.Get("grace").Duration(); grace > 0 {
		j.buffers("a join with grace")
		j.store.options.Grace = grace
		j.right.store.keepHistory(grace)
		j.describeSide("left", j.left.lineage)
		j.left.lineage.describeResult(j.store.meaning, "reference", j.on)
	} else if j.keepsNoState(shape); name == "" {
		name = j.lookUpName()
	}
	left, results := j.asStream(j.left), j.trace(j.left.lineage, j.right.lineage)
	if j.on == nil {
		return left.withStream(streams.Join(left.stream, j.right.table, name, joiner(j.kind, j.result))).from(results)
	}
	return left.withStream(j.lookUpOn(left, name)).from(results)
}

// visitor is a record that travels to a table under one of the table's keys, tagged with its own.
// Its value has an empty tag if it has a row to look for.
type visitor = tagged[tagged[jsonval.Value]]

func (j *join) lookUpOn(left *flow, name string) stream {
	away := streams.Map(left.tag(j.on), func(own Key, t tagged[jsonval.Value]) (Key, visitor, error) {
		v := visitor{own, tagged[jsonval.Value]{Key{OK: t.tag.OK}, t.value}}
		if !t.tag.OK && j.kind == "left" { // it has a result too, but without a key it would be dropped
			return Key{Value: nowhere + own.Value, OK: true}, v, nil
		}
		return t.tag, v, nil
	})
	joined := streams.Join(away, j.right.table, name, joiner(j.kind, func(v visitor, row jsonval.Value) (tagged[jsonval.Value], error) {
		if !v.value.tag.OK {
			row = ""
		}
		result, err := j.result(v.value.value, row)
		return tagged[jsonval.Value]{v.tag, result}, err
	}))
	return streams.Map(joined, func(_ Key, t tagged[jsonval.Value]) (Key, jsonval.Value, error) { return t.tag, t.value, nil })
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
	var w streams.JoinWindow
	w.Before, _ = j.settings.Need("before", "how much earlier than a left record a right one may be").Duration()
	w.After, _ = j.settings.Need("after", "how much later than a left record a right one may be").Duration()
	w.Grace, w.Strict = j.settings.Get("grace").Duration()
	left, right := j.asStream(j.left), j.asStream(j.right)
	j.checkOuterKeys()
	j.needTimes(shape, slices.Concat(left.lineage, right.lineage))
	results := j.trace(j.describeSide("left", left.lineage), j.describeSide("right", right.lineage))
	lefts, rights := left.stream, right.stream
	if forms := new(keyForms); j.left.origin() != j.right.origin() {
		lefts, rights = forms.check(0, lefts), forms.check(1, rights)
	}
	if lateTo := j.settings.Get("late_to"); lateTo.Exists() {
		sink := j.addSink(lateTo)
		lefts = lefts.OnLate(func(late stream) { sink.write(left, streams.MapValues(late, nullAsAbsent)) })
		rights = rights.OnLate(func(late stream) { sink.write(right, streams.MapValues(late, nullAsAbsent)) })
	}
	return left.withStream(streams.JoinStreams(lefts, rights, j.name, w, joiner(j.kind, j.result))).from(results)
}

// checkOuterKeys refuses to pass a right side's text off as a left key that is JSON.
func (j *join) checkOuterKeys() {
	if j.kind == "outer" && j.left.jsonKey && !j.right.jsonKey {
		j.settings.Get("kind").Mistake("an outer join needs keys of one kind, but only the right side has text keys: swap the sides")
	}
}

func (j *join) tables() *flow {
	shape := "a join of two tables"
	var joined Table
	if j.gives("on") {
		shape = "a foreign-key join"
		j.refuse(shape, "outer")
		rows := streams.MapTable(j.left.table, func(key Key, value jsonval.Value) (tagged[jsonval.Value], error) {
			scope := j.left.rowScope(key, value)
			other, err := keyOf(j.on, &scope)
			return tagged[jsonval.Value]{other, value}, err
		})
		joined = streams.JoinForeignKey(rows, j.right.table, j.name, otherKey[Key, jsonval.Value], j.taggedJoiner())
	} else {
		j.checkOuterKeys()
		joined = streams.JoinTables(j.left.table, j.right.table, j.name, joiner(j.kind, j.result))
	}
	j.refuse(shape, "before", "after", "grace", "retain", "late_to")
	j.store = j.needStore(shape)
	return j.left.withTable(withoutNulls(joined, j.value), j.store).from(j.describeResults())
}

// windows joins the results that have the same key and the same bounds.
func (j *join) windows() *flow {
	const shape = "a join of equal windows"
	j.refuse(shape, "on", "grace", "retain", "late_to")
	j.store = j.needStore(shape)
	j.checkOuterKeys()
	joined := streams.JoinTables(j.left.windows, j.right.windows, j.name, joiner(j.kind, j.result))
	j.store.final = j.left.store.final && j.right.store.final
	return j.left.withWindows(withoutNulls(joined, j.value), j.store).from(j.describeResults())
}
