package expression

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/levada-streams/levada/internal/lang/jsontype"
)

// signature is what is certain of a built-in function. Nothing is asked of an argument past those that it lists.
type signature struct {
	takes []jsontype.Kinds
	gives jsontype.Type
}

// signatures has the functions whose result does not depend on their arguments. inference.builtin has the others.
var signatures = func() map[string]signature {
	const number, text, array, object = jsontype.Number, jsontype.Text, jsontype.Array, jsontype.Object
	all := map[string]signature{}
	add := func(names string, gives jsontype.Type, takes ...jsontype.Kinds) {
		for name := range strings.FieldsSeq(names) {
			all[name] = signature{takes, gives}
		}
	}
	add("abs ceil floor round bitnot", aNumber, number)
	add("bitand bitor bitxor bitnand bitshl bitshr bitushr", aNumber, number, number)
	add("int float log2", aNumber, number|text)
	add("mean median", aNumber, number|array)
	add("len", aNumber, text|array|object)
	add("indexOf lastIndexOf", aNumber, text, text)
	add("count findIndex findLastIndex", aNumber)
	add("sum", aNumber)
	add("hasPrefix hasSuffix", aBool, text, text)
	add("all any none one", aBool)
	add("upper lower toBase64 fromBase64", aText, text)
	add("trim trimPrefix trimSuffix", aText, text, text)
	add("replace", aText, text, text, text)
	add("repeat", aText, text, number)
	add("join", aText, array, text)
	add("string toJSON type", aText)
	add("split splitAfter", jsontype.ArrayOf(aText), text, text)
	add("keys values toPairs", anArray, object)
	add("concat flatten reverse uniq take", anArray, array)
	add("sort sortBy filter map", anArray)
	add("fromPairs", anObject, array)
	add("groupBy", anObject)
	add("fromJSON date duration timezone", anything, text)
	add("datetime", anything, number)
	return all
}()

// selecting are the functions whose predicate is a condition.
var selecting = strings.Fields("all any none one count filter find findIndex findLast findLastIndex")

// methods has the results of the usual methods of dates and durations.
var methods = map[string]jsontype.Type{
	"Year": aNumber, "YearDay": aNumber, "Day": aNumber, "Hour": aNumber, "Minute": aNumber, "Second": aNumber,
	"Unix": aNumber, "UnixMilli": aNumber, "Hours": aNumber, "Minutes": aNumber, "Seconds": aNumber, "Milliseconds": aNumber,
	"Format": aText, "String": aText, "Before": aBool, "After": aBool, "Equal": aBool,
}

// calledName returns the function that a node calls, or nothing.
func calledName(node ast.Node) string {
	switch n := node.(type) {
	case *ast.BuiltinNode:
		return n.Name
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			return callee.Value
		}
	}
	return ""
}

func (fs Functions) mayGiveDate(name string) bool {
	if f := fs[name]; f != nil {
		return f.Gives().Kinds() == jsontype.All
	}
	return name == "date" || name == "datetime" || name == "duration"
}

func (c *inference) call(n *ast.CallNode) jsontype.Type {
	name := calledName(n)
	if f := c.functions[name]; f != nil {
		for i, argument := range n.Arguments {
			c.need(argument, f.Takes(i), name)
		}
		return f.Gives()
	}
	method, ok := n.Callee.(*ast.MemberNode)
	if !ok {
		return c.builtin(name, n.Arguments)
	}
	c.tested[method.Node] = method.Optional
	receiver := c.of(method.Node).Kinds()
	c.all(n.Arguments)
	if receiver != jsontype.All && receiver != 0 {
		return c.mistake("%s is %v, which has no methods: %s", brief(method.Node), receiver, dateCure)
	}
	if name, ok := method.Property.(*ast.StringNode); ok {
		return methods[name.Value]
	}
	return anything
}

func (c *inference) builtin(name string, arguments []ast.Node) jsontype.Type {
	if len(arguments) == 0 {
		return anything
	}
	s, first := signatures[name], c.of(arguments[0])
	if name == "date" && len(arguments) > 1 { // its first may then be a zone
		s.takes = nil
	}
	element := anything
	if first.Kinds() == jsontype.Array {
		element = first.Element()
	}
	each := element // what the function sees of each element
	for i, argument := range arguments {
		if predicate, ok := argument.(*ast.PredicateNode); ok {
			each = c.loop(name, arguments[0], element, predicate)
		} else if c.of(argument); i < len(s.takes) {
			c.need(argument, s.takes[i], name)
		}
	}
	switch name {
	case "sum":
		if len(arguments) == 1 {
			c.need(arguments[0], jsontype.Array, name)
		}
		if each.Never(jsontype.Number) {
			c.mistake("sum needs numbers, but each of %s gives %v", brief(arguments[0]), each.Kinds())
		}
	case "map":
		return jsontype.ArrayOf(each)
	case "filter", "sort", "sortBy", "reverse", "uniq", "take":
		return jsontype.ArrayOf(element)
	case "first", "last", "find", "findLast":
		return element
	case "min", "max":
		if !slices.ContainsFunc(c.all(arguments), func(t jsontype.Type) bool { return t.Kinds()&^(jsontype.Number|jsontype.Array) != 0 }) {
			return aNumber
		}
	}
	return s.gives
}

// loop returns the type of what a predicate gives for each element of a list.
func (c *inference) loop(name string, list ast.Node, element jsontype.Type, predicate *ast.PredicateNode) jsontype.Type {
	if t := c.of(list); t.Never(jsontype.Text | jsontype.Array | jsontype.Object) { // expr goes through text too, and an empty object
		c.need(list, jsontype.Array, name)
	}
	outer := c.element
	defer func() { c.element = outer }()
	if c.element = element; slices.Contains(selecting, name) {
		c.need(predicate.Node, jsontype.Bool, name)
	}
	return c.of(predicate)
}
