package decimal

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

// randomText favours the edges of the fast path: around 18 digits, and the ends of int64.
func randomText(r *rand.Rand) string {
	edges := []string{"0", "-0.0", "9223372036854775807", "-9223372036854775808", "9223372036854775808", "1e18", "1e-19", "2.50E+3"}
	if r.IntN(5) == 0 {
		return edges[r.IntN(len(edges))]
	}
	digits := fmt.Sprintf("%010d%010d", r.Int64N(1e10), r.Int64N(1e10))[:1+r.IntN(20)]
	if point := 1 + r.IntN(len(digits)); point < len(digits) {
		digits = digits[:point] + "." + digits[point:]
	}
	return []string{"", "-"}[r.IntN(2)] + digits
}

func plainText(x *big.Rat) string {
	return strings.TrimSuffix(strings.TrimRight(x.FloatString(60), "0"), ".")
}

func TestAgreesWithRationals(t *testing.T) {
	for seed := range uint64(5000) {
		r := rand.New(rand.NewPCG(seed, 0))
		a, b := randomText(r), randomText(r)
		x, errX := Parse(a)
		y, errY := Parse(b)
		if errX != nil || errY != nil {
			t.Fatalf("seed %d: %v, %v", seed, errX, errY)
		}
		p, _ := new(big.Rat).SetString(a)
		q, _ := new(big.Rat).SetString(b)
		check := func(symbol string, op func(Number) (Number, error), want *big.Rat) {
			got, err := op(y)
			_, whole := got.Int64()
			if err != nil || got.String() != plainText(want) || whole != (want.IsInt() && want.Num().IsInt64()) {
				t.Fatalf("seed %d: %s %s %s = %s (whole: %t), %v; want %s", seed, a, symbol, b, got, whole, err, plainText(want))
			}
		}
		check("+", x.Add, new(big.Rat).Add(p, q))
		check("-", x.Sub, new(big.Rat).Sub(p, q))
		check("*", x.Mul, new(big.Rat).Mul(p, q))
		if got, want := x.Cmp(y), p.Cmp(q); got != want {
			t.Fatalf("seed %d: comparing %s and %s gives %d", seed, a, b, got)
		}
		if q.Sign() != 0 {
			if want, _ := new(big.Rat).Quo(p, q).Float64(); x.Quo(y) != want {
				t.Fatalf("seed %d: %s / %s = %v, want %v", seed, a, b, x.Quo(y), want)
			}
		}
	}
}

func TestRefusesWhatItCannotHoldExactly(t *testing.T) {
	for _, text := range []string{"", "-", "x", "NaN", "Inf", "1e401", "1e-900", "1e99999999999", strings.Repeat("7", MaxDigits+1), strings.Repeat("7", 1<<20)} {
		if n, err := Parse(text); err == nil {
			t.Errorf("%.20s parsed as %.20s", text, n)
		}
	}
	large, errLarge := Parse("1e300")
	tiny, errTiny := Parse("1e-300")
	if errLarge != nil || errTiny != nil {
		t.Fatal(errLarge, errTiny)
	}
	if sum, err := large.Add(tiny); err == nil {
		t.Errorf("a sum of 600 digits was rounded to %.20s", sum)
	}
}
