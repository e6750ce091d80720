package expression

import (
	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// longestOperand keeps a shortcut within MaxWork, however many operators it has, with no need to count.
const longestOperand = MaxWork / MaxNodes / 2

// operand is a JSON value or, if that is empty, a number that has been calculated.
type operand struct {
	json       jsonval.Value
	calculated decimal.Number
}

func truth(holds bool) operand {
	if holds {
		return operand{json: jsonval.True}
	}
	return operand{json: jsonval.False}
}

func (o operand) kind() jsonval.Kind {
	if o.json == "" {
		return jsonval.KindNumber
	}
	return o.json.Kind()
}

func (o operand) number() (decimal.Number, bool) {
	if o.json == "" {
		return o.calculated, true
	}
	return numberIn(o.json)
}

func (o operand) value() jsonval.Value {
	if o.json == "" {
		return jsonval.Value(o.calculated.String())
	}
	return o.json
}

// run says false if it gives up.
func (c *shortcut) run(s *Scope) (operand, bool) {
	switch c.form {
	case isLookup:
		v, err := c.lookup.find(s)
		return operand{json: v}, err == nil
	case isConstant:
		return operand{json: c.constant}, true
	case isNot:
		holds, ok := c.parts[0].test(s)
		return truth(!holds), ok
	case isAnd, isOr:
		holds, ok := c.parts[0].test(s)
		if ok && holds == (c.form == isAnd) {
			holds, ok = c.parts[1].test(s)
		}
		return truth(holds), ok
	case isDefault:
		if first, ok := c.parts[0].run(s); !ok || first.json != jsonval.Null {
			return first, ok
		}
		return c.parts[1].run(s)
	case isChoice:
		holds, ok := c.parts[0].test(s)
		if !ok {
			return operand{}, false
		}
		if holds {
			return c.parts[1].run(s)
		}
		return c.parts[2].run(s)
	case isObject:
		return c.object(s)
	default:
		return c.binary(s)
	}
}

func (c *shortcut) test(s *Scope) (holds, ok bool) {
	o, ok := c.run(s)
	return o.json == jsonval.True, ok && o.kind() == jsonval.KindBool
}

func (c *shortcut) binary(s *Scope) (operand, bool) {
	a, okA := c.parts[0].run(s)
	if !okA || len(a.json) > longestOperand {
		return operand{}, false
	}
	b, okB := c.parts[1].run(s)
	if !okB || len(b.json) > longestOperand {
		return operand{}, false
	}
	if c.form == isEqual {
		switch p, q := a.kind(), b.kind(); {
		case p == jsonval.KindText && q == jsonval.KindText:
			return truth(a.json.Text() == b.json.Text()), true
		case p == jsonval.KindNull || q == jsonval.KindNull || p == jsonval.KindBool && q == jsonval.KindBool:
			return truth(a.json == b.json), true
		}
	}
	x, okA := a.number()
	y, okB := b.number()
	if !okA || !okB {
		return operand{}, false
	}
	switch c.form {
	case isEqual:
		return truth(x.Cmp(y) == 0), true
	case isComparison:
		return truth(c.holds(x.Cmp(y))), true
	case isQuotient:
		if q, needed := x.LongQuo(y); needed {
			return operand{calculated: q}, true
		}
		text, err := jsonval.AppendFloat(make([]byte, 0, 32), x.Quo(y))
		return operand{json: jsonval.Value(text)}, err == nil
	default:
		z, err := c.apply(x, y)
		return operand{calculated: z}, err == nil
	}
}

func (c *shortcut) object(s *Scope) (operand, bool) {
	text := append(make([]byte, 0, 256), '{')
	for i, part := range c.parts {
		field, ok := part.run(s)
		if !ok || len(text)+len(field.json) > jsonval.MaxSize/2 {
			return operand{}, false
		}
		if i > 0 {
			text = append(text, ',')
		}
		if text = append(append(text, c.names[i]...), field.json...); field.json == "" {
			text = field.calculated.Append(text)
		}
	}
	v, err := jsonval.Built(append(text, '}'))
	return operand{json: v}, err == nil
}
