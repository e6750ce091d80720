package expression

import (
	"encoding/json"
	"testing"
)

func FuzzExpression(f *testing.F) {
	for _, seed := range []string{
		`value.price * 3 > 0.2 ? {a: value.to} : nil`, `sum(value.items, .cost * .n)`, `let r = 1..3; map(r, string(#) + key)`,
		`value.note?.a ?? datetime(time).Hour()`, `toPairs(headers) | sortBy(#[0])`,
		`!(value.name == "a" || 1 < value.n <= 3) and (value.note ?? -1) / 3 != 2.5`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e, err := Compile(text, OfRecord...)
		if err != nil {
			return
		}
		if e.shortcut != nil {
			sameWithoutShortcut(t, e, &order)
		}
		first, err := e.Eval(order)
		if err != nil {
			return
		}
		if second, err := e.Eval(order); err != nil || second != first || !json.Valid([]byte(first)) {
			t.Errorf("%s gave %.200s, and then %.200s, error %v", text, first, second, err)
		}
	})
}
