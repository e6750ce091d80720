package expression

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/tools/promise"
)

type basket struct {
	Item  string   `json:"item"`
	Cents int64    `json:"cents"`
	Next  *basket  `json:"next,omitempty"`
	Tags  []string `json:"tags,omitempty"`
}

var errRefused = errors.New("refused")

func ownFunctions(t *testing.T) Functions {
	t.Helper()
	var definitions []userfunc.Definition
	for name, fn := range map[string]any{
		"twice":   func(s string) (string, error) { return s + s, nil },
		"cents":   func(n int64) int64 { return n },
		"octet":   func(n uint8) uint8 { return n },
		"half":    func(f float64) float64 { return f / 2 },
		"digits":  func(n json.Number) json.Number { return n },
		"square":  func(n *big.Int) big.Int { return *n.Mul(n, n) },
		"flip":    func(b bool) bool { return !b },
		"later":   func(at time.Time, by time.Duration) time.Time { return at.Add(by) },
		"words":   strings.Fields,
		"none_of": func() []int { return nil },
		"size":    func(m map[string]any) int { return len(m) },
		"tagged":  func(b basket, tags ...string) basket { b.Tags = tags; return b },
		"maybe":   func(s *string) *string { return s },
		"kind":    func(x any) string { return fmt.Sprintf("%T", x) },
		"same":    func(x any) any { return x },
		"raw":     func(x json.RawMessage) json.RawMessage { return x },
		"refuse":  func(string) (string, error) { return "", errRefused },
		"third":   func(list []int) int { return list[2] },
		"endless": func() float64 { return math.Inf(1) },
	} {
		definitions = append(definitions, userfunc.Define(name, fn))
	}
	functions, err := NewFunctions(definitions...)
	if err != nil {
		t.Fatal(err)
	}
	return functions
}

func evalOwn(t *testing.T, text string) (jsonval.Value, error) {
	t.Helper()
	e, err := ownFunctions(t).Compile(text, OfRecord...)
	if err != nil {
		t.Fatal(err)
	}
	return e.Eval(Scope{Time: 1772442000000, Value: `{"s":"<é>","price":19.99,"round":5.0,"id":9007199254740993,` +
		`"long":1.0000000000000000001,"b":{"cents":1e2,"item":"tea"},"at":"2026-03-02T09:00:00+01:00"}`})
}

func TestAUsersFunctionsTakeAndGiveGoValues(t *testing.T) {
	for text, want := range map[string]jsonval.Value{
		`twice(value.s)`:                               `"<é><é>"`,
		`"a" | twice() | twice() | upper()`:            `"AAAA"`,
		`map(["a", "b"], twice(#))`:                    `["aa","bb"]`,
		`{n: cents(value.price * 100) + 1}`:            `{"n":2000}`,
		`cents(value.round)`:                           `5`,
		`cents(value.id)`:                              `9007199254740993`,
		`half(value.price) + half(1)`:                  `10.495`,
		`digits(value.long) + 1`:                       `2.0000000000000000001`,
		`square(value.id)`:                             `81129638414606699710187514626049`,
		`flip(false) && !flip(true) ? 1 : 2`:           `1`,
		`later(time, "90s")`:                           `"2026-03-02T09:01:30Z"`,
		`later(value.at, duration("1h")).Hour()`:       `10`,
		`later(date("2026-03-02"), "1h")`:              `"2026-03-02T01:00:00Z"`,
		`words("a b")[1]`:                              `"b"`,
		`[none_of(), len(none_of())]`:                  `[[],0]`,
		`size(value.b)`:                                `2`,
		`tagged(value.b)`:                              `{"item":"tea","cents":100}`,
		`tagged({item: "x", cents: 1}, "a", "b").tags`: `["a","b"]`,
		`[kind(1), kind("a"), kind(value.b)]`:          `["json.Number","string","map[string]interface {}"]`,
		`same([value.long, value.id])`:                 `[1.0000000000000000001,9007199254740993]`,
		`raw(value.b)`:                                 `{"cents":1e2,"item":"tea"}`,
		`[twice(value.no), cents(null) ?? 7]`:          `[null,7]`,
		`[refuse(null), tagged(value.b, null)]`:        `[null,null]`,
		`[maybe(null) == nil, maybe("a")]`:             `[true,"a"]`,
		`[kind(null), size(value.no), raw(null)]`:      `["<nil>",0,null]`,
	} {
		if got, err := evalOwn(t, text); got != want || err != nil {
			t.Errorf("%s = %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestAFailedCallIsARecordError(t *testing.T) {
	for text, want := range map[string]string{
		`cents(value.price)`:           "cents: argument 1 is 19.99, which does not fit int64",
		`cents(value.long)`:            "1.0000000000000000001, which does not fit int64",
		`cents(value.long + 1)`:        "2.0000000000000000001, which does not fit int64",
		`let n = value.long; cents(n)`: "1.0000000000000000001, which does not fit int64",
		`tagged({cents: value.long})`:  "basket.cents of type int64",
		`octet(256)`:                   "does not fit uint8",
		`cents("7")`:                   "does not fit int64",
		`twice(7)`:                     "does not fit string: string() makes text of it",
		`later("3 March", "1h")`:       "does not fit time.Time: give whole milliseconds",
		`later(time, 5)`:               "argument 2 is 5, which does not fit time.Duration",
		`refuse("a")`:                  "`refuse(\"a\")`: refuse: refused",
		`third([1])`:                   "userfuncs_test.go:",
		`endless()`:                    "endless: its result cannot be used",
	} {
		if got, err := evalOwn(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s = %s, %v; want one line with %q", text, got, err, want)
		}
	}
	if _, err := evalOwn(t, `refuse("a")`); !errors.Is(err, errRefused) {
		t.Errorf("%v does not wrap the function's error", err)
	}
}

func TestMistakesInCalls(t *testing.T) {
	functions := ownFunctions(t)
	for text, want := range map[string]string{
		`1 + twice("a", "b")`: "character 5: twice takes 1 argument, not 2: it is a func(string) (string, error)",
		`twice(later(1))`:     "later takes 2 arguments, not 1",
		`tagged()`:            "tagged takes at least 1 argument, not 0",
		`twise(left)`:         "did you mean twice?",
		`uper(left)`:          "did you mean upper?",
		`geohash(left)`:       "this program adds cents, digits,",
		`map(left, twice)`:    "twice is a function: call it",
	} {
		if _, err := functions.Compile(text, Left, Right); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	if _, err := Compile(`twice(value)`, Value); err == nil || !strings.Contains(err.Error(), "built with pipeline.Func") {
		t.Errorf("without the functions: got %v", err)
	}
}

func TestMistakesInDefinitions(t *testing.T) {
	type hidden struct{ n int }
	type mistake struct {
		name string
		fn   any
		want string
	}
	mistakes := []mistake{
		{"f", nil, `the function "f" is nil`},
		{"f", (func() int)(nil), "is nil"},
		{"f", 7, "is of type int"},
		{"f", func(string) {}, "must return one value, or a value and an error"},
		{"f", func() error { return nil }, "must return one value"},
		{"f", func() (int, bool) { return 0, false }, "must return one value"},
		{"f", func(context.Context) int { return 0 }, "no form for context.Context"},
		{"f", func([]struct{ C chan int }) int { return 0 }, "no form for chan int"},
		{"f", func() map[bool]int { return nil }, "no form for map[bool]int"},
		{"f", func(h hidden) int { return h.n }, "no form for expression.hidden"},
		{"", strings.ToUpper, "cannot be a function's name"},
		{"to-upper", strings.ToUpper, "cannot be a function's name"},
		{"upper", strings.ToUpper, "the name of a built-in"},
		{"datetime", strings.ToUpper, "the name of a built-in"},
		{"in", strings.ToUpper, "a keyword or a variable"},
		{"good", strings.ToUpper, "is given twice"},
	}
	for _, variable := range promise.Constants(t, ".", "Variable") {
		mistakes = append(mistakes, mistake{variable, strings.ToUpper, "a keyword or a variable"})
	}
	for _, m := range mistakes {
		_, err := NewFunctions(userfunc.Define("good", strings.ToLower), userfunc.Define(m.name, m.fn))
		if err == nil || !strings.Contains(err.Error(), m.want) {
			t.Errorf("%q, a %T: got %v, want %q", m.name, m.fn, err, m.want)
		}
	}
}
