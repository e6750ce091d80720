package expression

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// sameWithoutShortcut fails unless the machine alone gives the same result or error.
func sameWithoutShortcut(t *testing.T, e *Expression, s *Scope) {
	t.Helper()
	long := *e
	long.shortcut = nil
	got, err := e.Eval(*s)
	if want, errWant := long.Eval(*s); got != want || fmt.Sprint(err) != fmt.Sprint(errWant) {
		t.Fatalf("%s gives %.200s, %v; the machine gives %.200s, %v", e, got, err, want, errWant)
	}
}

var (
	someNumbers = strings.Fields(`value.id value.big value.max value.price value.n value.long value.items?.n value.to.z time 0 3 -3 0.1 3.0 1e-7 1e21`)
	someOthers  = strings.Fields(`value.note value.gone value.note.a value.note?.a value.name value.to value.items key headers.via
		nil null true false "web" "3" "" "Zoë\u0020\"Z\"" "\xff" "\u0000"`)
)

// randomExpression mostly gives operators the operands that they need.
func randomExpression(r *rand.Rand, depth int, condition bool) string {
	pick := func(from []string) string { return from[r.IntN(len(from))] }
	part := func(condition bool) string { return randomExpression(r, depth-1, condition != (r.IntN(12) == 0)) }
	switch n := r.IntN(10); {
	case depth <= 0 && n < 7 && !condition:
		return pick(someNumbers)
	case depth <= 0 && (n < 2 || !condition):
		return pick(someOthers)
	case n == 0 && depth > 0:
		return fmt.Sprintf("(%s ? %s : %s)", part(true), part(condition), part(condition))
	case n == 1 && depth > 0:
		return fmt.Sprintf("(%s ?? %s)", pick(someOthers), part(condition))
	case n == 2 && depth > 0:
		return fmt.Sprintf("({b: %s, a: %s})", part(false), part(true))
	case !condition:
		return fmt.Sprintf("(%s %s %s)", part(false), pick([]string{"+", "-", "*", "/"}), part(false))
	case n == 3 && depth > 0:
		return fmt.Sprintf("(%s %s)", pick([]string{"!", "not"}), part(true))
	case n < 6 && depth > 0:
		return fmt.Sprintf("(%s %s %s)", part(true), pick([]string{"&&", "||", "and", "or"}), part(true))
	}
	return fmt.Sprintf("(%s %s %s)", part(false), pick([]string{"==", "!=", "==", "<", "<=", ">", ">="}), part(false))
}

func TestShortcutsAgreeWithTheMachine(t *testing.T) {
	const tries = 2000
	taken := 0
	for seed := range uint64(tries) {
		r := rand.New(rand.NewPCG(seed, 0))
		e, err := Compile(randomExpression(r, r.IntN(4), r.IntN(2) == 0), OfRecord...)
		if err != nil || e.shortcut == nil {
			continue
		}
		sameWithoutShortcut(t, e, &order)
		if _, ok := e.shortcut.run(&order); ok {
			taken++
		}
	}
	if taken < tries/4 {
		t.Errorf("only %d of %d expressions took a shortcut", taken, tries)
	}
}

func TestShortcutsKeepTheLimits(t *testing.T) {
	deep := Scope{Value: jsonval.Value(strings.Repeat("[", jsonval.MaxDepth) + strings.Repeat("]", jsonval.MaxDepth))}
	long := Scope{Value: jsonval.Quote(strings.Repeat("x", 1<<20))}
	for _, c := range []struct {
		text  string
		scope *Scope
		want  string
	}{
		{`{a: value}`, &deep, "nests more than 256"},
		{strings.Repeat(`value != nil && `, 257) + "true", &long, "more than 256 MiB"},
	} {
		e, err := Compile(c.text, Value)
		if err != nil || e.shortcut == nil {
			t.Fatalf("%.40s has no shortcut: %v", c.text, err)
		}
		if _, err := e.Eval(*c.scope); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40s: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestAConditionOnFieldsAllocatesNothing(t *testing.T) {
	e, err := Compile(`value.to.city == "Faro" && value.price * value.n > 0.25`, Value)
	if err != nil {
		t.Fatal(err)
	}
	allocations := testing.AllocsPerRun(10, func() {
		if holds, err := e.Test(Scope{Value: `{"to":{"city":"Faro"},"price":0.1,"n":3}`}); !holds || err != nil {
			t.Errorf("got %t, %v", holds, err)
		}
	})
	if allocations > 0 {
		t.Errorf("it allocates %v times", allocations)
	}
}
