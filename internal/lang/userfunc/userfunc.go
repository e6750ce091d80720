// Package userfunc calls a user's Go function with JSON values. It knows nothing of the language that makes the call.
package userfunc

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/option"
)

// mark is an alias so that the embedded field is not exported.
type mark = option.Mark //nolint:unused // the check does not see a sealed method of another package

// Definition is a function as the user gave it. It is public as pipeline.Function, so it has no methods.
type Definition struct {
	mark //nolint:unused // likewise
	name string
	fn   any
}

// Define checks nothing, since its caller has no way to report a mistake.
func Define(name string, fn any) Definition { return Definition{name: name, fn: fn} }

// Func is a function whose signature has been checked. It is safe for concurrent use if the user's is.
type Func struct {
	Name string
	fn   reflect.Value
}

// New checks a definition's signature. The name is for the language to judge.
func New(d Definition) (*Func, error) {
	fn := reflect.ValueOf(d.fn)
	if err := checkSignature(fn); err != nil {
		return nil, fmt.Errorf("the function %q %w", d.name, err)
	}
	return &Func{d.name, fn}, nil
}

// CheckCount returns an error unless f takes n arguments.
func (f *Func) CheckCount(n int) error {
	t := f.fn.Type()
	switch takes := t.NumIn(); {
	case t.IsVariadic() && n < takes-1:
		return fmt.Errorf("%s takes at least %s, not %d: it is a %v", f.Name, arguments(takes-1), n, t)
	case !t.IsVariadic() && n != takes:
		return fmt.Errorf("%s takes %s, not %d: it is a %v", f.Name, arguments(takes), n, t)
	}
	return nil
}

func arguments(n int) string {
	if n == 1 {
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", n)
}

// Call takes as many arguments as CheckCount allows. The result is nil for null, a time.Time, a time.Duration or
// a jsonval.Value. It is null, and the function is not called, if a parameter that cannot be nil is given null.
func (f *Func) Call(args []jsonval.Value) (result any, err error) {
	defer f.explain(&err)
	for i, arg := range args {
		if arg == jsonval.Null && !canBeNil(f.Parameter(i)) {
			return nil, nil
		}
	}
	in := make([]reflect.Value, len(args))
	for i, arg := range args {
		if in[i], err = toGo(arg, f.Parameter(i)); err != nil {
			return nil, fmt.Errorf("argument %d is %s, which does not fit %v: %w", i+1, arg.Brief(), f.Parameter(i), err)
		}
	}
	out := f.fn.Call(in)
	if len(out) == 2 && !out[1].IsNil() {
		return nil, out[1].Interface().(error)
	}
	if result, err = fromGo(out[0]); err != nil {
		return nil, fmt.Errorf("its result cannot be used: %w", err)
	}
	return result, nil
}

// Parameter returns the type that takes argument i.
func (f *Func) Parameter(i int) reflect.Type {
	t := f.fn.Type()
	if last := t.NumIn() - 1; t.IsVariadic() && i >= last {
		return t.In(last).Elem()
	}
	return t.In(i)
}

// Result returns the type that f gives.
func (f *Func) Result() reflect.Type { return f.fn.Type().Out(0) }

// explain is deferred. It turns a panic into an error, and puts the function's name before any error.
func (f *Func) explain(err *error) {
	if p := recover(); p != nil {
		var pcs [16]uintptr
		frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
		frame, more := frames.Next()
		for more && (strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/runtime/")) {
			frame, more = frames.Next()
		}
		*err = fmt.Errorf("panic at %s:%d: %v", frame.File, frame.Line, p)
	}
	if *err != nil {
		*err = fmt.Errorf("%s: %w", f.Name, *err)
	}
}
