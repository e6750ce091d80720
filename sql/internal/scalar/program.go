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
	// write adds the JSON of the result to dst.
	write    writer
	compound bool
	// names is set for an object. write then leaves in the frame the bounds of each field's value.
	names *jsonval.Names
	// always says that it is the constant true, which count(*) counts.
	always bool
	// plain says that it gives one field, as most keys and aggregates ask. That can often be passed on as it came.
	plain bool
	// value and conditions run its only expression, and that one's conjuncts.
	value      code
	conditions []code

	reader
	frames sync.Pool
}

type writer func(dst []byte, row *frame) ([]byte, error)

func newProgram(at Layout, exprs []*Expr) *Program {
	p := &Program{exprs: slices.Clone(exprs), reader: newReader(at, exprs)}
	p.frames.New = func() any { return p.newFrame() }
	return p
}

// writer copies a column's JSON, where that is as it would be written.
func (r *reader) writer(form Form, e *Expr) writer {
	run, t, slot, copies := r.compile(e), e.Type, r.slots[e.Column], e.isPlainColumn()
	return func(dst []byte, row *frame) ([]byte, error) {
		if copies && t.inEveryForm(row.raw[slot]) {
			return append(dst, row.raw[slot]...), nil
		}
		v, err := run(row)
		if err != nil {
			return dst, err
		}
		return form.Append(dst, t, v), nil
	}
}

// isPlainColumn says that e is a column of a type that inEveryForm takes.
func (e *Expr) isPlainColumn() bool {
	return e.Kind == IsColumn && (e.Type == Bigint || e.Type == Integer || e.Type == Text || e.Type == Varchar)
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
	p := newProgram(at, []*Expr{e})
	p.write, p.value, p.plain = p.writer(form, e), p.compile(e), e.isPlainColumn() && at[e.Column].Field != ""
	if e.Type == Boolean || e.Type == Unknown {
		p.conditions = each(e.Conjuncts(), p.compile)
	}
	p.always = e.Equal(True)
	return p
}

// CompileObject returns a program that gives an object with those fields.
func CompileObject(at Layout, form Form, names []string, fields []*Expr) *Program {
	labels := each(names, func(name string) string { return string(jsonval.Quote(name)) + ":" })
	p := compileList(at, form, "{}", labels, fields)
	p.names = jsonval.NamesOf(names)
	return p
}

// CompileArray returns a program that gives an array, such as a key of several columns.
func CompileArray(at Layout, form Form, elements []*Expr) *Program {
	return compileList(at, form, "[]", make([]string, len(elements)), elements)
}

func compileList(at Layout, form Form, brackets string, labels []string, exprs []*Expr) *Program {
	p := newProgram(at, exprs)
	parts := each(exprs, func(e *Expr) writer { return p.writer(form, e) })

	for i := 1; i < len(labels); i++ {
		labels[i] = "," + labels[i]
	}
	p.compound = true
	p.write = func(dst []byte, row *frame) (_ []byte, err error) {
		dst, row.bounds = append(dst, brackets[0]), row.bounds[:0]
		for i := 0; i < len(parts) && err == nil; i++ {
			start := len(dst) + len(labels[i])
			dst, err = parts[i](append(dst, labels[i]...), row)
			row.bounds = append(row.bounds, uint32(start), uint32(len(dst)))
		}
		return append(dst, brackets[1]), err
	}
	return p
}

// CompileOrder returns a program that gives the order form: JSON text whose bytes ascend in the order of the keys,
// and are equal for peers.
func CompileOrder(at Layout, keys []SortKey) *Program {
	keys = slices.Clone(keys)
	p := newProgram(at, each(keys, func(k SortKey) *Expr { return k.Expr }))
	parts := each(p.exprs, p.compile)
	p.write = func(dst []byte, row *frame) ([]byte, error) {
		row.order = row.order[:0]
		for i, run := range parts {
			v, err := run(row)
			if err != nil {
				return dst, err
			}
			row.order = keys[i].append(row.order, v)
		}
		return append(hex.AppendEncode(append(dst, '"'), row.order), '"'), nil
	}
	return p
}

// Eval returns the result for a row.
func (p *Program) Eval(s expression.Scope) (jsonval.Value, error) { return p.EvalIn(&s) }

// EvalIn is Eval with no copy of the scope.
func (p *Program) EvalIn(s *expression.Scope) (jsonval.Value, error) {
	if p.plain {
		var found [1]jsonval.Value
		in := &p.inputs[0]
		if s.Get(in.variable).Pick(in.fields, in.anyCase, found[:]); p.exprs[0].Type.inEveryForm(found[0]) {
			return found[0], nil
		}
	}
	row := p.frames.Get().(*frame)
	defer p.frames.Put(row)
	err := p.load(row, s)
	if err == nil {
		row.text, err = p.write(row.text[:0], row)
	}
	if err != nil {
		return "", err
	} else if p.names != nil {
		return p.names.Built(row.text, row.bounds)
	}
	return jsonval.Built(row.text)
}

// Value returns the result for a row of a program from Compile.
func (p *Program) Value(s expression.Scope) (Value, error) {
	row := p.frames.Get().(*frame)
	defer p.frames.Put(row)
	if err := p.load(row, &s); err != nil {
		return Value{}, err
	}
	return p.value(row)
}

// Test runs a condition. Null is not true. A conjunct that fails counts only if all the others hold.
func (p *Program) Test(s expression.Scope) (bool, error) { return p.TestIn(&s) }

// TestIn is Test with no copy of the scope.
func (p *Program) TestIn(s *expression.Scope) (_ bool, failed error) {
	if p.always {
		return true, nil
	}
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
