package scalar

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// Program runs expressions on rows. It is safe for concurrent use, and is a plan.Expr but for Trace.
type Program struct {
	exprs []*Expr
	codes []code
	// write adds the JSON of the results to dst.
	write    func(dst []byte, results []Value) []byte
	compound bool
	// plain says that it gives one field, as most keys and aggregates ask. That can often be passed on as it came.
	plain bool
	// conditions are the conjuncts of its only expression.
	conditions []code

	reader
	frames sync.Pool
}

func newProgram(at Layout, exprs []*Expr, write func([]byte, []Value) []byte) *Program {
	p := &Program{exprs: exprs, write: write, reader: newReader(at, exprs)}
	p.codes = each(exprs, p.compile)
	p.frames.New = func() any { return p.newFrame() }
	return p
}

func (r *reader) compile(e *Expr) code {
	switch e.Kind {
	case IsConstant:
		v := e.Value
		return func(*frame) (Value, error) { return v, nil }
	case IsColumn:
		return r.column(e)
	}
	return e.body.build(e, each(e.Args, r.compile))
}

// Evaluate returns the value of an expression that reads no column.
func (e *Expr) Evaluate() (Value, error) {
	if len(e.Columns()) > 0 {
		return Value{}, fmt.Errorf("%s is not a constant", e)
	}
	return new(reader).compile(e)(new(frame))
}

// Compile returns a program that gives e in a form. If e is a condition, it can also Test it.
func Compile(at Layout, form Form, e *Expr) *Program {
	p := newProgram(at, []*Expr{e}, func(dst []byte, results []Value) []byte { return form.Append(dst, e.Type, results[0]) })
	p.plain = e.Kind == IsColumn && at[e.Column].Field != "" && (e.Type == Bigint || e.Type == Integer || e.Type == Text || e.Type == Varchar)
	if e.Type == Boolean || e.Type == Unknown {
		p.conditions = each(e.Conjuncts(), p.compile)
	}
	return p
}

// CompileObject returns a program that gives an object with those fields.
func CompileObject(at Layout, form Form, names []string, fields []*Expr) *Program {
	labels := each(names, func(name string) string { return string(jsonval.Quote(name)) + ":" })
	return compileList(at, form, "{}", labels, fields)
}

// CompileArray returns a program that gives an array, such as a key of several columns.
func CompileArray(at Layout, form Form, elements []*Expr) *Program {
	return compileList(at, form, "[]", make([]string, len(elements)), elements)
}

func compileList(at Layout, form Form, brackets string, labels []string, exprs []*Expr) *Program {
	exprs = slices.Clone(exprs)
	p := newProgram(at, exprs, func(dst []byte, results []Value) []byte {
		dst = append(dst, brackets[0])
		for i, v := range results {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = form.Append(append(dst, labels[i]...), exprs[i].Type, v)
		}
		return append(dst, brackets[1])
	})
	p.compound = true
	return p
}

// CompileOrder returns a program that gives the order form: JSON text whose bytes ascend in the order of the keys,
// and are equal for peers.
func CompileOrder(at Layout, keys []SortKey) *Program {
	keys = slices.Clone(keys)
	return newProgram(at, each(keys, func(k SortKey) *Expr { return k.Expr }), func(dst []byte, results []Value) []byte {
		order := make([]byte, 0, 64)
		for i, v := range results {
			order = keys[i].append(order, v)
		}
		return append(hex.AppendEncode(append(dst, '"'), order), '"')
	})
}

// Eval returns the result for a row.
func (p *Program) Eval(s *expression.Scope) (jsonval.Value, error) {
	if p.plain {
		var found [1]jsonval.Value
		in := &p.inputs[0]
		if s.Get(in.variable).Pick(in.fields, in.anyCase, found[:]); p.exprs[0].Type.inEveryForm(found[0]) {
			return found[0], nil
		}
	}
	row := p.frames.Get().(*frame)
	defer p.frames.Put(row)
	if err := p.load(row, s); err != nil {
		return "", err
	}
	row.stack = row.stack[:0]
	for _, run := range p.codes {
		v, err := run(row)
		if err != nil {
			return "", err
		}
		row.stack = append(row.stack, v)
	}
	row.text = p.write(row.text[:0], row.stack)
	return jsonval.Built(row.text)
}

// Value returns what the first expression gives for a row.
func (p *Program) Value(s *expression.Scope) (Value, error) {
	row := p.frames.Get().(*frame)
	defer p.frames.Put(row)
	if err := p.load(row, s); err != nil {
		return Value{}, err
	}
	return p.codes[0](row)
}

// Test runs a condition. Null is not true. A conjunct that fails counts only if all the others hold.
func (p *Program) Test(s *expression.Scope) (_ bool, failed error) {
	row := p.frames.Get().(*frame)
	defer p.frames.Put(row)
	if err := p.load(row, s); err != nil {
		return false, err
	}
	for _, run := range p.conditions {
		if v, err := run(row); err != nil {
			failed = cmp.Or(failed, err)
		} else if !v.Bool() {
			return false, nil
		}
	}
	return failed == nil, failed
}

// Reads says whether a column is in that variable.
func (p *Program) Reads(v expression.Variable) bool {
	return slices.ContainsFunc(p.inputs, func(in input) bool { return in.variable == v })
}

// Compound says that it always gives an object or an array.
func (p *Program) Compound() bool { return p.compound }

// String returns its expressions as SQL.
func (p *Program) String() string { return join(p.exprs, ", ", (*Expr).String) }
