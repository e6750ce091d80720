package expression

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/builtin"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/eventtime/zone"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

var errTooManyTurns = fmt.Errorf("its loops took more than %d turns on one record", MaxTurns)

// turn counts one turn of a loop.
func turn(args ...any) (any, error) {
	m := args[0].(*machine)
	if m.turns++; m.turns > MaxTurns {
		return nil, errTooManyTurns
	}
	return true, nil
}

// object builds an object whose fields stay in the order written.
func object(fields ...any) (any, error) { return jsonval.Object(slices.Clone(fields)), nil }

// sum adds up a list exactly, and skips its nulls.
func sum(args ...any) (any, error) {
	list, err := jsonval.Encode(args[0])
	if err != nil {
		return nil, err
	}
	if list.Kind() != jsonval.KindArray {
		return nil, fmt.Errorf("sum needs an array, not %s", list.Brief())
	}
	var total any = decimal.Number{}
	for e := range list.Elements() {
		if e == jsonval.Null {
			continue
		}
		if e.Kind() != jsonval.KindNumber {
			return nil, fmt.Errorf("sum needs numbers, not %s", e.Brief())
		}
		if total, err = add(total, e); err != nil {
			return nil, err
		}
	}
	return total, nil
}

var add = operators["+"]

// inOrder gives keys, values or toPairs. Those of expr follow Go's random order of maps,
// so a replay would differ.
func inOrder(name string) func(...any) (any, error) {
	return func(args ...any) (any, error) {
		m := reflect.ValueOf(args[0])
		if m.Kind() != reflect.Map {
			return nil, fmt.Errorf("%s needs an object, not %.60v", name, fmt.Sprint(args[0]))
		}
		list := make([]any, 0, m.Len())
		for pair := range slices.Chunk([]any(jsonval.Sorted(m)), 2) {
			switch name {
			case "keys":
				list = append(list, pair[0])
			case "values":
				list = append(list, pair[1])
			default:
				list = append(list, pair)
			}
		}
		return list, nil
	}
}

var datetimeType = new(func(any) time.Time)

// datetime turns milliseconds since 1970 into a date in UTC, which has methods such as Hour and Format.
func datetime(args ...any) (any, error) {
	n, ok := number(args[0])
	ms, whole := n.Int64()
	if !ok || !whole {
		return nil, fmt.Errorf("datetime needs whole milliseconds, not %.60v; date reads text", fmt.Sprint(args[0]))
	}
	return time.UnixMilli(ms).UTC(), nil
}

// callBuiltin calls one of expr's own functions.
func callBuiltin(name string, args ...any) (any, error) {
	f := builtin.Builtins[builtin.Index[name]]
	if f.Safe != nil {
		result, _, err := f.Safe(MaxElements, args...)
		return result, err
	}
	return f.Func(args...)
}

// date is expr's, but for a zone's abbreviation. Go reads one that it does not know as UTC, and knows those of the machine's own zone.
func date(args ...any) (any, error) {
	if _, given := args[0].(*time.Location); !given {
		args = append([]any{time.UTC}, args...)
	}
	if len(args) == 4 {
		in, err := timezone(args[3])
		if err != nil {
			return nil, err
		}
		args = []any{in, args[1], args[2]}
	}
	result, err := callBuiltin("date", args...)
	t, _ := result.(time.Time)
	name, offset := t.Zone()
	madeUp := t.Location().String() == name && (offset == 0 || strings.HasPrefix(name, "GMT"))
	if err == nil && madeUp && strings.Trim(name, "+-0:") != "" && name != "UTC" && name != "GMT" {
		return nil, fmt.Errorf("the zone %s in %.60q can mean several: name the one meant, as in date(text, layout, \"America/Los_Angeles\")", name, args[1])
	}
	return result, err
}

// timezone is expr's, but refuses a name that each node might take for another zone.
func timezone(args ...any) (any, error) {
	name, ok := args[0].(string)
	if !ok {
		return nil, fmt.Errorf("a time zone is text, not %.60v", fmt.Sprint(args[0]))
	}
	return zone.Find(name)
}

// fromJSON reads text as a record is read.
func fromJSON(args ...any) (any, error) {
	text, ok := args[0].(string)
	if !ok {
		return nil, fmt.Errorf("fromJSON needs text, not %.60v", fmt.Sprint(args[0]))
	}
	v, err := jsonval.ParseText(text)
	if err != nil {
		return nil, err
	}
	return v.Decode(), nil
}
