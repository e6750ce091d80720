// Package expression compiles and runs the expr-lang expressions of a pipeline file.
//
// An expression is checked as written, then rewritten: value.a.b becomes a look-up in
// the JSON text, so nothing else is parsed; arithmetic becomes exact; loops are counted.
// The usual expressions also get a shortcut, which gives the same result at less cost.
package expression

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/suggest"
)

// The limits on an expression's size, and on what one run of it may cost.
const (
	MaxNodes    = 10_000    // names, literals and operators
	MaxTurns    = 1_000_000 // turns of all its loops together
	MaxElements = 1_000_000 // elements of the arrays, ranges and maps that it builds
	MaxWork     = 256 << 20 // bytes of the text and lists that its functions and operators go through
)

// Expression is a compiled expression. It is safe for concurrent use.
type Expression struct {
	source   string // as written
	text     string
	reads    []Variable
	compound bool
	paths    []Path
	// calls has the name of each function that it calls, and functions has the user's.
	calls     []string
	functions Functions

	// The first of these that is set, and does not give up, gives the result.
	constant jsonval.Value
	lookup   *lookup
	shortcut *shortcut
	program  *vm.Program

	lookups int // how many the program has
}

// Compile checks text, which may name the given variables.
func Compile(text string, variables ...Variable) (*Expression, error) {
	return Functions(nil).Compile(text, variables...)
}

// Compile checks text, which may name the given variables and call these functions.
func (fs Functions) Compile(text string, variables ...Variable) (*Expression, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the expression is empty")
	}
	e := &Expression{source: text, text: strings.Join(strings.Fields(text), " "), functions: fs}
	if err := e.compile(text, variables, fs); err != nil {
		return nil, e.explain(err, variables, fs)
	}
	return e, nil
}

func (e *Expression) compile(text string, variables []Variable, fs Functions) error {
	if _, err := checker.ParseCheck(text, fs.declare(configure(variables))); err != nil {
		return err
	}
	// A second tree, free of the types that the check noted on the first.
	config := configure(nil)
	tree, err := parser.ParseWithConfig(text, config)
	if err != nil {
		return err
	}
	switch root := tree.Node.(type) {
	case *ast.BoolNode, *ast.IntegerNode:
		e.constant = jsonval.Value(root.String())
		return nil
	case *ast.MapNode, *ast.ArrayNode:
		e.compound = true
	}
	r := newRewriter(text, config, variables, fs)
	if err := r.rewrite(&tree.Node); err != nil {
		return err
	}
	e.reads, e.lookup, e.lookups = r.reads, r.lookups[tree.Node], len(r.all)
	e.shortcut, e.calls = r.whole, r.calls
	for _, l := range r.all {
		e.paths = append(e.paths, l.path())
	}
	if _, err := checker.Check(tree, config); err != nil {
		return err
	}
	e.program, err = compiler.Compile(tree, config)
	return err
}

func configure(variables []Variable) *conf.Config {
	env := types.Map{"null": types.Nil}
	for _, v := range variables {
		env[string(v)] = types.Any
	}
	config := conf.New(env)
	config.MaxNodes = MaxNodes
	config.Disabled["now"] = true
	delete(config.Builtins, "now")
	expr.Function("datetime", datetime, datetimeType)(config)
	return config
}

// explain puts a mistake in an expression on one line, with the cure where there is a usual one.
func (e *Expression) explain(err error, variables []Variable, fs Functions) error {
	at, ok := errors.AsType[*file.Error](err)
	if !ok {
		return fmt.Errorf("`%.200s`: %w", e.text, err)
	}
	message := at.Message
	if name, unknown := strings.CutPrefix(message, "unknown name "); unknown && fs[name] != nil {
		message = fmt.Sprintf("%s is a function: call it, as in %[1]s(…)", name)
	} else if unknown {
		message += e.hint(name, variables, fs)
	}
	return fmt.Errorf("`%.200s`, character %d: %s", e.text, at.From+1, message)
}

func (e *Expression) hint(name string, variables []Variable, fs Functions) string {
	var names []string
	for _, v := range variables {
		names = append(names, string(v))
	}
	own := slices.Sorted(maps.Keys(fs))
	switch called := regexp.MustCompile(`\b` + regexp.QuoteMeta(name) + `\s*\(`).MatchString(e.source); {
	case name == "now":
		return ": a replay must give the same answer, so there is no clock; use time"
	case called:
		return functionHint(name, own)
	case slices.Contains(OfRecord, Variable(name)) || !slices.Contains(variables, Value):
		return ": here an expression sees only " + strings.Join(names, ", ")
	}
	if nearest, ok := suggest.Nearest(name, slices.Concat(names, own, builtIn)); ok {
		return fmt.Sprintf(": did you mean %s, or the field value.%s?", nearest, name)
	}
	return fmt.Sprintf(": write value.%s for a field, or '\"%s\"' for fixed text", name, name)
}

func functionHint(name string, own []string) string {
	if nearest, ok := suggest.Nearest(name, slices.Concat(own, builtIn)); ok {
		return ": did you mean " + nearest + "?"
	} else if len(own) > 0 {
		return ": no function has that name; this program adds " + strings.Join(own, ", ")
	}
	return ": no function has that name; one of your own needs a program that is built with pipeline.Func"
}

func (e *Expression) String() string { return e.text }

// Reads says whether the expression names v.
func (e *Expression) Reads(v Variable) bool { return slices.Contains(e.reads, v) }

// Compound says whether the expression is written as an object or an array.
func (e *Expression) Compound() bool { return e.compound }

// machine is what one run needs. Tasks share expressions, so each run borrows its own.
type machine struct {
	vm    vm.VM
	scope Scope
	found []any // the results of look-ups, so that a loop parses each field once
	turns int
	work  int
}

var machines = sync.Pool{New: func() any { return &machine{vm: vm.VM{MemoryBudget: MaxElements}} }}

// Eval runs the expression.
func (e *Expression) Eval(s Scope) (jsonval.Value, error) {
	v, err := e.eval(&s)
	if err != nil {
		return "", fmt.Errorf("`%.200s`: %w", e.text, err)
	}
	return v, nil
}

func (e *Expression) eval(s *Scope) (jsonval.Value, error) {
	if e.constant != "" {
		return e.constant, nil
	}
	if e.lookup != nil {
		return e.lookup.find(s)
	}
	if e.shortcut != nil {
		if result, ok := e.shortcut.run(s); ok {
			return result.value(), nil
		}
	}
	m := machines.Get().(*machine)
	m.scope, m.turns, m.work = *s, 0, 0
	m.found = slices.Grow(m.found[:0], e.lookups)[:e.lookups]
	result, err := m.vm.Run(e.program, m)
	clear(m.found)
	m.scope = Scope{}
	machines.Put(m)
	if err == nil {
		return jsonval.Encode(result)
	}
	if at, ok := errors.AsType[*file.Error](err); ok { // its own text has a drawing of the place, which takes three lines
		return "", cmp.Or(at.Unwrap(), errors.New(at.Message))
	}
	return "", err
}

// Test runs a condition. Null is not true, as in SQL.
func (e *Expression) Test(s Scope) (bool, error) {
	v, err := e.Eval(s)
	if err == nil && v != jsonval.True && v != jsonval.False && v != jsonval.Null {
		err = fmt.Errorf("`%.200s` gives %s, but a condition must give true or false", e.text, v.Brief())
	}
	return v == jsonval.True, err
}
