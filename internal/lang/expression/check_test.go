package expression

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/userfunc"
)

// typedRecord has no nulls and no empty arrays, so that every part of an expression is reached with a value.
func typedRecord(r *rand.Rand) string {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	number := func() string { return pick("0", "1", "2", "-3", "2.5", "1700000000000") }
	text := func() string { return pick(`"a"`, `"7"`, `"2025-04-03"`, `"1h"`, `"UTC"`, `"YQ=="`, `"[1]"`) }
	return fmt.Sprintf(`{"n":%s,"s":%s,"b":%s,"ns":[%s,%s],"ss":[%s,"b"],"o":{"n":%s,"s":%s},"os":[{"n":%s,"s":%s},{"n":1,"s":"b"}],"mixed":%s,"any":%s}`,
		number(), text(), pick("true", "false"), number(), number(), text(), number(), text(), number(), text(),
		pick(number(), text()), pick(number(), text(), "true", "[1]", `["a"]`, `[["a",1]]`, `{"n":"a"}`))
}

func recordTypes() Types {
	var survey jsontype.Survey
	for r := rand.New(rand.NewPCG(0, 0)); survey.Type().Kinds() == 0 || r.IntN(1000) > 0; {
		survey.Add([]byte(typedRecord(r)))
	}
	fields := slices.Clone(survey.Type().Fields())
	fields[len(fields)-1].Type = anything
	return Types{Key: aText, Value: jsontype.ObjectOf(jsontype.Closed, fields...)}
}

func typedFunctions(t *testing.T) Functions {
	fs, err := NewFunctions(
		userfunc.Define("shout", strings.ToUpper), userfunc.Define("words", strings.Fields),
		userfunc.Define("half", func(n *float64) float64 { return *n / 2 }),
		userfunc.Define("later", func(t time.Time) time.Time { return t.Add(time.Hour) }),
		userfunc.Define("pause", func(n []int) time.Duration { return time.Duration(len(n)) }))
	if err != nil {
		t.Fatal(err)
	}
	return fs
}

func TestFindings(t *testing.T) {
	types, fs := recordTypes(), typedFunctions(t)
	for text, want := range map[string]string{
		`value.n * 2 + len(value.s)`:                    "number",
		`value.s + key`:                                 "text",
		`key == 7 && value.mixed > 3`:                   "bool",
		`{a: value.ns[0], b: map(value.os, ({c: .s}))}`: "{a: number, b: [{c: text}]}",
		`value.b ? value.o : nil`:                       "{n: number, s: text}",
		`let x = value.os; first(x)?.n ?? headers.h`:    "number|text",
		`words(value.s)`:                                "[text]",
		`date(value.s) > later(time) - pause([1])`:      "bool",
		`datetime(time).Hour()`:                         "number",

		`value.s * 2`:              "* needs a number, but value.s is text: float(value.s) reads a number from text",
		`key > 5`:                  "key is text and 5 is a number, but > needs two numbers or two texts: float() and string() turn one into the other",
		`value.n.cents + 1`:        "value.n is a number, which has no field cents",
		`value.os.n`:               "value.os is an array, which has no field n: take one element with [0], or all with map(value.os, .n)",
		`shout(value.n)`:           "shout needs text, but value.n is a number: string(value.n) makes text of it",
		`sum(value.os, .s)`:        "sum needs numbers, but each of value.os gives text",
		`any(value.os, .n)`:        "any needs true or false, but .n is a number: compare it with something",
		`value.s > datetime(time)`: "datetime(time) is a date, but value.s is text: " + dateCure,
		`value.s.Hour()`:           "value.s is text, which has no methods: " + dateCure,
		`value.b == "true"`:        `value.b is true or false and "true" is text, so they are never equal`,
	} {
		e, err := fs.Compile(text, OfRecord...)
		if err != nil {
			t.Fatal(err)
		}
		found := e.Check(types, Need{})
		got := strings.Join(append(found.Mistakes, found.Doubts...), "; ")
		if got == "" {
			got = found.Type.String()
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestFieldsAreTestedAsInPaths(t *testing.T) {
	e, err := Compile(`(value.a ?? value.b?.c ?? value.d) + (value.e != null ? value?.f : right?.g) + sum(value.h, .i ?? .j)`, Value, Right)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range e.Check(nil, Need{}).Fields {
		got = append(got, fmt.Sprint(f.Name, " ", f.Tested))
	}
	if want := "a true, b true, c true, d false, e true, f true, g false, h false, i true, j false"; strings.Join(got, ", ") != want {
		t.Errorf("got %s\nwant %s", strings.Join(got, ", "), want)
	}
}

// has says whether a value is of a type.
func has(t jsontype.Type, v any) bool {
	is := func(kind jsontype.Kinds) bool { return t.Kinds()&kind != 0 }
	switch v := v.(type) {
	case nil:
		return true
	case bool:
		return is(jsontype.Bool)
	case string:
		return is(jsontype.Text)
	case []any:
		return is(jsontype.Array) && !slices.ContainsFunc(v, func(e any) bool { return !has(t.Element(), e) })
	case map[string]any:
		for name, inner := range v {
			if f, listed := t.Field(name); !has(f.Type, inner) || !listed && t.Rest() != jsontype.Open {
				return false
			}
		}
		return is(jsontype.Object) && !slices.ContainsFunc(t.Fields(), func(f jsontype.Field) bool { _, ok := v[f.Name]; return f.Always && !ok })
	}
	return is(jsontype.Number)
}

// forms have a @ for each operand.
func forms() []string {
	all := strings.Split(`-@|+@|!@|@.n|@?.s|@.nn|@[0]|@[@]|@[1:]|[@, @]|({n: @, s: @})|({(@): @})|@ ? @ : @|let x = @; [x, @]|@ < @ < @|`+
		`@.Hour()|@.Format("2006")|@.Sub(@)|@.Seconds()|@ not in @|reduce(@, #acc + #, @)|map(@, #index)|map(@, @)`, "|")
	for _, operator := range strings.Fields("+ + - * / % ** .. < >= == != && || ?? in contains startsWith endsWith matches") {
		all = append(all, "@ "+operator+" @", "@ "+operator+" @")
	}
	for _, name := range append(strings.Fields("shout words half later pause"), builtIn...) {
		all = append(all, name+"(@)", name+"(@)", name+"(@, @)", name+"(@, @, @)", name+"(@, #)", name+"(@, .n)", name+"(@, # > 1)")
	}
	return all
}

// Each expression is one form around operands that have passed, so a mistake in it is in a part that is always reached.
func TestWhatIsRefusedFailsAndTypesAreTheRealOnes(t *testing.T) {
	types, fs, forms := recordTypes(), typedFunctions(t), forms()
	refused, typed := 0, 0
	for seed := range uint64(8) {
		r := rand.New(rand.NewPCG(seed, 0))
		leaves := strings.Fields(`value.n value.s value.b value.ns value.ss value.o value.os value.mixed value.any key time headers 1 "a" true nil
			date("2025-04-03") duration("1h") timezone("UTC")`)
		passed := slices.Clone(leaves)
		for range 2500 {
			text := forms[r.IntN(len(forms))]
			for strings.Contains(text, "@") {
				from := [][]string{leaves, leaves, passed}[r.IntN(3)]
				text = strings.Replace(text, "@", from[r.IntN(len(from))], 1)
			}
			e, err := fs.Compile(text, OfRecord...)
			if err != nil {
				continue
			}
			found, lazy := e.Check(types, Need{}), strings.Count(text, " < ") > 1 || strings.HasPrefix(text, "reduce") // which may skip a part
			lacks := slices.ContainsFunc(found.Fields, func(f FieldUse) bool {
				_, listed := f.In.Field(f.Name)
				return !listed && f.In.Rest() != jsontype.Open && strings.HasSuffix(text, "."+f.Name)
			})
			sound := len(found.Mistakes) == 0 && !lacks
			if !sound {
				refused++
			}
			for range 6 {
				scope := Scope{Key: "7", HasKey: true, Headers: order.Headers, Value: jsonval.Value(typedRecord(r))}
				v, err := e.Eval(scope)
				switch {
				case err != nil || v == jsonval.Null || v == "[]" || v == "{}" || v == `""`:
					sound = false
				case (len(found.Mistakes) > 0 || lacks) && !lazy:
					t.Fatalf("seed %d: %s is refused (%q), but gives %s for %s", seed, text, found.Mistakes, v, scope.Value)
				case !has(found.Type, v.Decode()):
					t.Fatalf("seed %d: %s has the type %v, but gives %s for %s", seed, text, found.Type, v, scope.Value)
				case found.Type.Kinds() != jsontype.All:
					typed++
				}
			}
			if sound && len(text) < 100 && !strings.HasPrefix(text, "find") { // which gives null for some records only
				passed = append(passed, "("+text+")")
			}
		}
	}
	if refused < 1000 || typed < 1000 {
		t.Errorf("only %d expressions were refused, and %d results had a known type", refused, typed)
	}
}
