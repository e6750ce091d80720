package scalar

import "math"

// Go's logarithms and powers can miss in the last digits, so that floor(log(1000)) would be 2. The C library under
// PostgreSQL nearly always gives the nearest float. So do these, by working with twice the digits.

// wide is the sum of a float and a far smaller one.
type wide struct{ high, low float64 }

var (
	wideLn2    = wide{math.Ln2, 2.3190468138462996e-17}
	wideLog10E = wide{math.Log10E, 1.098319650216765e-17}
)

func (a wide) plus(b wide) wide {
	sum := a.high + b.high
	part := sum - a.high
	return tidy(sum, (a.high-(sum-part))+(b.high-part)+a.low+b.low)
}

func (a wide) times(b wide) wide {
	product := float64(a.high * b.high) // the conversion keeps the compiler from fusing it with a sum
	return tidy(product, math.FMA(a.high, b.high, -product)+a.high*b.low+a.low*b.high)
}

func tidy(high, low float64) wide { return wide{high + low, low - (high + low - high)} }

// exp returns e^a as (1 + rest) × 2^twos.
func (a wide) exp() (rest wide, twos int) {
	const halvings = 9
	k := math.Round(a.high / math.Ln2)
	x := a.plus(wideLn2.times(wide{high: -k})).times(wide{high: 1.0 / (1 << halvings)})
	h := x.high
	tail := h * h * h * (1.0/6 + h*(1.0/24+h*(1.0/120+h*(1.0/720+h/5040))))
	rest = x.plus(x.times(x).times(wide{high: 0.5})).plus(wide{high: tail})
	for range halvings {
		rest = rest.times(rest.plus(wide{high: 2}))
	}
	return rest, int(k)
}

func (a wide) floatExp() float64 {
	rest, twos := a.exp()
	return math.Ldexp(rest.plus(wide{high: 1}).high, twos)
}

// wideLog improves on Go's logarithm with one step of Newton's method.
func wideLog(x float64) wide {
	fraction, twos := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, twos = 2*fraction, twos-1
	}
	guess := math.Log(fraction)
	rest, k := wide{high: -guess}.exp()
	scaled := math.Ldexp(fraction, k)
	miss := rest.times(wide{high: scaled}).plus(wide{high: scaled - 1})
	return wide{high: guess}.plus(miss).plus(wideLn2.times(wide{high: float64(twos)}))
}

func ordinary(x float64) bool { return x > 0 && !isInf(x) }

func naturalLog(x float64) float64 { return scaledLog(x, wide{high: 1}) }

func decimalLog(x float64) float64 { return scaledLog(x, wideLog10E) }

func scaledLog(x float64, factor wide) float64 {
	switch {
	case x <= 0:
		return math.NaN()
	case !ordinary(x):
		return x
	}
	return wideLog(x).times(factor).high
}

// beyondFloats is an exponent whose result is surely 0 or infinite.
const beyondFloats = 800

func naturalExp(x float64) float64 {
	if math.Abs(x) < beyondFloats {
		return wide{high: x}.floatExp()
	}
	return math.Exp(x)
}

func raise(x, y float64) float64 {
	rough, size := math.Pow(x, y), math.Abs(x)
	if !ordinary(size) || size == 1 || y == 2 || !ordinary(math.Abs(y)) || math.Abs(y*math.Log(size)) > beyondFloats {
		return rough
	}
	return math.Copysign(wideLog(size).times(wide{high: y}).floatExp(), rough)
}
