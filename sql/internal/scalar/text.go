package scalar

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

func textFunctions() subject {
	changing := func(f func(string) string) body { return unary(func(v Value) Value { return String(f(v.s)) }) }
	trimming := func(f func(s, cutset string) string) body {
		return try(func(v []Value) (Value, error) { return String(f(v[0].s, optional(v, 1, String(" ")).s)), nil }).neverFailing()
	}
	joining := typed(func(call *Expr) body {
		return tryBinary(func(a, b Value) (Value, error) {
			return text(asText(call.Args[0].Type, a) + asText(call.Args[1].Type, b))
		})
	})
	return subject{
		"||(T, T) T for text bytea":    tryBinary(func(a, b Value) (Value, error) { return text(a.s + b.s) }),
		"||(text, anynonarray) text":   joining,
		"||(anynonarray, text) text":   joining,
		"concat(any...) text":          concatenating(false),
		"concat_ws(text, any...) text": concatenating(true),

		"length char_length character_length(text) int4":   unary(func(v Value) Value { return Int(length(v.s)) }),
		"length char_length character_length(bpchar) int4": unary(func(v Value) Value { return Int(length(unpadded(v.s))) }),
		"length(bytea) int4":                               unary(func(v Value) Value { return Int(int64(len(v.s))) }),
		"octet_length(T) int4 for text bpchar bytea":       unary(func(v Value) Value { return Int(int64(len(v.s))) }),

		"lower(text) text":        changing(lower),
		"upper(text) text":        changing(upper),
		"initcap(text) text":      changing(initcap),
		"reverse(text) text":      changing(reverse),
		"btrim(text, text?) text": trimming(strings.Trim),
		"ltrim(text, text?) text": trimming(strings.TrimLeft),
		"rtrim(text, text?) text": trimming(strings.TrimRight),

		"substring substr(text, int4, int4?) text": try(func(v []Value) (Value, error) {
			return substring(v[0].s, v[1].n, optional(v, 2, Int(math.MaxUint32)).n)
		}),
		"left(text, int4) text":  binary(func(s, n Value) Value { return String(firstChars(s.s, fromEnd(s.s, n.n))) }),
		"right(text, int4) text": binary(func(s, n Value) Value { return String(afterChars(s.s, length(s.s)-fromEnd(s.s, n.n))) }),
		"position strpos(text, text) int4": binary(func(s, part Value) Value {
			if before, _, found := strings.Cut(s.s, part.s); found {
				return Int(length(before) + 1)
			}
			return Int(0)
		}),
		"starts_with ^@(text, text) bool":   binary(func(s, start Value) Value { return Bool(strings.HasPrefix(s.s, start.s)) }),
		"split_part(text, text, int4) text": try(func(v []Value) (Value, error) { return splitPart(v[0].s, v[1].s, v[2].n) }),
		"replace(text, text, text) text":    try(func(v []Value) (Value, error) { return replace(v[0].s, v[1].s, v[2].s) }),
		"translate(text, text, text) text":  try(func(v []Value) (Value, error) { return text(translate(v[0].s, v[1].s, v[2].s)) }),
		"repeat(text, int4) text":           tryBinary(func(s, n Value) (Value, error) { return repeat(s.s, n.n) }),
		"lpad(text, int4, text?) text":      padding(func(s, pad string) string { return pad + s }),
		"rpad(text, int4, text?) text":      padding(func(s, pad string) string { return s + pad }),

		"ascii(text) int4": unary(func(v Value) Value { return Int(int64([]rune(firstChars(v.s, 1) + "\x00")[0])) }),
		"chr(int4) text": tryUnary(func(v Value) (Value, error) {
			if v.n == 0 || !utf8.ValidRune(rune(v.n)) {
				return Value{}, errors.New("requested character not valid for encoding")
			}
			return String(string(rune(v.n))), nil
		}),
		"md5(T) text for text bytea": changing(func(s string) string {
			sum := md5.Sum([]byte(s))
			return hex.EncodeToString(sum[:])
		}),
		"sha256(bytea) bytea": changing(func(s string) string {
			sum := sha256.Sum256([]byte(s))
			return string(sum[:])
		}),
	}
}

// text returns what a function has built, unless it is too large.
func text(s string) (Value, error) {
	if len(s) > jsonval.MaxSize {
		return Value{}, jsonval.ErrTooLarge
	}
	return String(s), nil
}

// concatenating joins the arguments that are not null, with the first for a separator if there is one.
func concatenating(separated bool) body {
	return typed(func(call *Expr) body {
		return withNulls(func(args []Value) (Value, error) {
			var parts []string
			for i, v := range args {
				if !v.IsNull() {
					parts = append(parts, call.Args[i].Type.Format(v))
				}
			}
			switch {
			case !separated:
				return joined(parts, "")
			case args[0].IsNull():
				return Value{}, nil
			}
			return joined(parts[1:], parts[0])
		})
	})
}

func joined(parts []string, separator string) (Value, error) {
	if (len(parts)-1)*len(separator) > jsonval.MaxSize {
		return Value{}, jsonval.ErrTooLarge
	}
	return text(strings.Join(parts, separator))
}

func length(s string) int64 { return int64(utf8.RuneCountInString(s)) }

func firstChars(s string, n int64) string {
	if int64(len(s)) <= n {
		return s
	}
	for i := range s {
		if n--; n < 0 {
			return s[:i]
		}
	}
	return s
}

func afterChars(s string, n int64) string { return s[len(firstChars(s, n)):] }

// fromEnd takes a negative count to mean all but so many.
func fromEnd(s string, n int64) int64 {
	if n < 0 {
		return length(s) + n
	}
	return n
}

func substring(s string, start, count int64) (Value, error) {
	if count < 0 {
		return Value{}, errors.New("negative substring length not allowed")
	}
	return String(afterChars(firstChars(s, start-1+count), start-1)), nil
}

// lower and upper change only A to Z, as in the C collation.
func lower(s string) string { return shiftLetters(s, 'A', 'a') }

func upper(s string) string { return shiftLetters(s, 'a', 'A') }

func shiftLetters(s string, from, to rune) string {
	return strings.Map(func(c rune) rune {
		if from <= c && c < from+26 {
			return c - from + to
		}
		return c
	}, s)
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func initcap(s string) string {
	b := []byte(lower(s))
	for i, c := range b {
		if isLetter(c) && (i == 0 || !isLetter(b[i-1]) && !isDigit(b[i-1])) {
			b[i] = c - 'a' + 'A'
		}
	}
	return string(b)
}

func reverse(s string) string {
	chars := []rune(s)
	slices.Reverse(chars)
	return string(chars)
}

func splitPart(s, separator string, n int64) (Value, error) {
	if n == 0 {
		return Value{}, errors.New("field position must not be zero")
	}
	if separator == "" {
		separator = s + " " // which is not in s
	}
	if n < 0 {
		n += int64(strings.Count(s, separator)) + 2
	}
	for part := range strings.SplitSeq(s, separator) {
		if n--; n == 0 {
			return String(part), nil
		}
	}
	return String(""), nil
}

func replace(s, from, to string) (Value, error) {
	if from == "" {
		return String(s), nil
	}
	return joined(strings.Split(s, from), to)
}

func translate(s, from, to string) string {
	old, replacements := []rune(from), []rune(to)
	return strings.Map(func(c rune) rune {
		switch i := slices.Index(old, c); {
		case i < 0:
			return c
		case i < len(replacements):
			return replacements[i]
		}
		return -1
	}, s)
}

func repeat(s string, n int64) (Value, error) {
	if n*int64(len(s)) > jsonval.MaxSize {
		return Value{}, jsonval.ErrTooLarge
	}
	return String(strings.Repeat(s, int(max(n, 0)))), nil
}

func padding(attach func(s, pad string) string) body {
	return try(func(v []Value) (Value, error) {
		s, fill := firstChars(v[0].s, v[1].n), optional(v, 2, String(" ")).s
		missing := v[1].n - length(s)
		pad, err := repeat(fill, missing/max(length(fill), 1)+1)
		return String(attach(s, firstChars(pad.s, missing))), err
	})
}
