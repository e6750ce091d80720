package expression

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/userfunc"
)

// Functions are a user's own, by name. Nil has none.
type Functions map[string]*userfunc.Func

var (
	functionName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// reserved has the keywords and the variables.
	reserved = strings.Fields("and contains else endsWith false if in let matches nil not null or startsWith true " +
		"headers key left right time value")
	builtIn = append(slices.Clone(builtin.Names), "datetime")
)

// NewFunctions checks a user's functions. Its error lists every mistake, one a line.
func NewFunctions(definitions ...userfunc.Definition) (Functions, error) {
	all := Functions{}
	var errs []error
	for _, d := range definitions {
		switch f, err := userfunc.New(d); {
		case err != nil:
			errs = append(errs, err)
		case !functionName.MatchString(f.Name):
			errs = append(errs, fmt.Errorf("%q cannot be a function's name: use letters, digits and '_', and do not start with a digit", f.Name))
		case slices.Contains(builtIn, f.Name):
			errs = append(errs, fmt.Errorf("the function %q has the name of a built-in one: give it another", f.Name))
		case slices.Contains(reserved, f.Name):
			errs = append(errs, fmt.Errorf("the function %q has the name of a keyword or a variable: give it another", f.Name))
		case all[f.Name] != nil:
			errs = append(errs, fmt.Errorf("the function %q is given twice: remove one, or give it another name", f.Name))
		default:
			all[f.Name] = f
		}
	}
	return all, errors.Join(errs...)
}

// declare has the check count the arguments of each call. Their types are known only once there is a record.
func (fs Functions) declare(config *conf.Config) *conf.Config {
	for name, f := range fs {
		config.Functions[name] = &builtin.Function{Name: name, Validate: func(args []reflect.Type) (reflect.Type, error) {
			return reflect.TypeFor[any](), f.CheckCount(len(args))
		}}
	}
	return config
}

// userCall rewrites a call of a user's function, and reports whether node was one.
// Arguments and result are exact, as those of an operator are.
func (r *rewriter) userCall(node *ast.Node) bool {
	call, ok := (*node).(*ast.CallNode)
	if !ok {
		return false
	}
	callee, ok := call.Callee.(*ast.IdentifierNode)
	if !ok || r.functions[callee.Value] == nil {
		return false
	}
	f := r.functions[callee.Value]
	r.numeric(node, func(args ...any) (_ any, err error) {
		values := make([]jsonval.Value, len(args))
		for i, arg := range args {
			if values[i], err = jsonval.Encode(arg); err != nil {
				return nil, fmt.Errorf("%s: argument %d: %w", f.Name, i+1, err)
			}
		}
		return f.Call(values)
	}, call.Arguments...)
	return true
}
