package expression

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/levada-streams/levada/internal/lang/decimal"
)

// Counting turns and elements is not enough: one call may walk a long text, or a list that holds another many times over.
// So operands are weighed before they are used. What a call builds is in proportion to them, or is counted by expr.

// elementWeight is what an element of a list or an object weighs, beside its own content. Text weighs its bytes.
const elementWeight = 16

var errTooMuchWork = fmt.Errorf("it went through more than %d MiB of text and lists on one record", MaxWork>>20)

// unweighed are the functions that do not walk their arguments, and sum, which weighs its own since they are exact.
var unweighed = []string{"len", "type", "first", "last", "get", "take", "sum"}

// weigh adds x to the work of the run. It stops as soon as that is too much.
func (m *machine) weigh(x any) error {
	switch x := x.(type) {
	case nil, int, decimal.Number:
	case string:
		m.work += len(x)
	case []int:
		m.work += elementWeight * len(x)
	case []any:
		m.work += elementWeight * len(x)
		for _, element := range x {
			if err := m.weigh(element); err != nil {
				return err
			}
		}
	default:
		m.weighOther(reflect.ValueOf(x))
	}
	if m.work > MaxWork {
		return errTooMuchWork
	}
	return nil
}

func (m *machine) weighOther(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		m.work += v.Len()
	case reflect.Slice, reflect.Array, reflect.Map:
		m.work += elementWeight * v.Len()
		for key, element := range v.Seq2() {
			if m.weigh(key.Interface()) != nil || m.weigh(element.Interface()) != nil {
				return
			}
		}
	default:
	}
}

// weighed passes its argument on.
func weighed(args ...any) (any, error) { return args[1], args[0].(*machine).weigh(args[1]) }

// weighedInPairs is weighed for uniq, which compares each element with all before it.
func weighedInPairs(args ...any) (any, error) {
	m, list := args[0].(*machine), reflect.ValueOf(args[1])
	before := m.work
	if err := m.weigh(args[1]); err != nil || list.Kind() != reflect.Slice {
		return args[1], err
	}
	if int64(m.work-before)*int64(list.Len()/8) > MaxWork {
		return nil, errTooMuchWork
	}
	m.work += (m.work - before) * (list.Len() / 8)
	return args[1], nil
}

// weighOperands has the operands of a function, or of an operator that is left to expr, weighed as they are passed.
func (r *rewriter) weighOperands(node ast.Node) {
	var arguments []ast.Node
	scale := weighed
	switch n := node.(type) {
	case *ast.BinaryNode:
		switch n.Operator {
		case "in":
			n.Right = r.call(weighed, machineNode(), n.Right)
		case "matches", "contains":
			n.Left = r.call(weighed, machineNode(), n.Left)
		}
	case *ast.CallNode:
		arguments = n.Arguments
	case *ast.BuiltinNode:
		loops := slices.ContainsFunc(n.Arguments, func(a ast.Node) bool { _, ok := a.(*ast.PredicateNode); return ok })
		if !loops && !slices.Contains(unweighed, n.Name) {
			arguments = n.Arguments
		}
		if n.Name == "uniq" {
			scale = weighedInPairs
		}
	}
	for i, argument := range arguments {
		switch argument.(type) {
		case *ast.StringNode, *ast.IntegerNode:
		default:
			arguments[i] = r.call(scale, machineNode(), argument)
		}
	}
}
