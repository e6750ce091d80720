package expression

import (
	"fmt"
	"strconv"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/record"
)

// Variable is a name that an expression can see.
type Variable string

// The variables.
const (
	Key     Variable = "key"
	Value   Variable = "value"
	Time    Variable = "time"
	Headers Variable = "headers"
	Left    Variable = "left"
	Right   Variable = "right"
)

// What an expression sees of a stream's record, and of a table's row.
var (
	OfRecord = []Variable{Key, Value, Time, Headers}
	OfRow    = []Variable{Key, Value}
)

// Scope holds the variables of one run. A jsonval.Value that is left empty is null.
type Scope struct {
	Key     string
	HasKey  bool
	JSONKey bool // Key is the JSON of the key, and not its text

	Value, Left, Right jsonval.Value

	Time    int64           // milliseconds since 1970
	Headers []record.Header // only read, and not kept
}

// Get returns a variable as JSON.
func (s *Scope) Get(name Variable) (v jsonval.Value) {
	switch name {
	case Value:
		v = s.Value
	case Left:
		v = s.Left
	case Right:
		v = s.Right
	case Time:
		v = jsonval.Value(strconv.FormatInt(s.Time, 10))
	case Headers:
		v = s.headers()
	case Key:
		if v = jsonval.Value(s.Key); s.HasKey && !s.JSONKey {
			v = jsonval.Quote(s.Key)
		}
	}
	if v == "" {
		return jsonval.Null
	}
	return v
}

// headers gives an object of texts. The last header of a name counts.
func (s *Scope) headers() jsonval.Value {
	text := []byte{'{'}
	for i := range s.Headers {
		if len(text) > 1 {
			text = append(text, ',')
		}
		text = append(jsonval.AppendQuote(text, s.Headers[i].Key), ':')
		if value := s.Headers[i].Value; value != nil {
			text = jsonval.AppendQuote(text, string(value))
		} else {
			text = append(text, jsonval.Null...)
		}
	}
	return jsonval.Value(append(text, '}'))
}

// lookup is a variable followed by fields, such as value.address?.city.
type lookup struct {
	root   Variable
	steps  []lookupStep
	slot   int  // in machine.found
	exact  bool // what uses the result takes a jsonval.Value
	tested bool // and allows for null
}

type lookupStep struct {
	name     string
	optional bool
}

func (l *lookup) find(s *Scope) (jsonval.Value, error) {
	v := s.Get(l.root)
	for i, step := range l.steps {
		switch {
		case v.Kind() == jsonval.KindObject:
			v = v.Field(step.name)
		case v != jsonval.Null:
			return "", fmt.Errorf("%s is %s, which has no field %s", l.upTo(i), v.Brief(), step.name)
		case step.optional:
			return jsonval.Null, nil
		default:
			return "", fmt.Errorf("%s is null or missing: write %[1]s?.%s to allow that", l.upTo(i), step.name)
		}
	}
	return v, nil
}

func (l *lookup) upTo(n int) string {
	path := string(l.root)
	for _, step := range l.steps[:n] {
		path += "." + step.name
	}
	return path
}

// call is the look-up as a function of the machine.
func (l *lookup) call(args ...any) (any, error) {
	m := args[0].(*machine)
	if m.found[l.slot] == nil {
		switch v, err := l.find(&m.scope); {
		case err != nil || v == jsonval.Null:
			return nil, err
		case l.exact:
			m.found[l.slot] = v
		default:
			m.found[l.slot] = v.Decode()
		}
	}
	return m.found[l.slot], nil
}
