package scalar

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// Go and PostgreSQL find the same longest match, but where it can be shared among the groups in several ways they
// may choose differently. PostgreSQL cuts the pattern into pieces at its outermost groups and makes each piece in turn
// as long as it can, and Go does so for each repetition. They agree if every choice in the pattern is either settled
// by the next character, or a repetition of one character after which its piece has a fixed length.

// charSet has a place for each character of ASCII, one for all others, and one for the end of the match.
type charSet [atEnd + 1]bool

const atEnd = utf8.RuneSelf + 1

func (a charSet) or(b charSet) charSet {
	for i := range a {
		a[i] = a[i] || b[i]
	}
	return a
}

func (a charSet) meets(b charSet) bool {
	for i := range a {
		if a[i] && b[i] {
			return true
		}
	}
	return false
}

func checkGroups(re *syntax.Regexp) error {
	switch {
	case hasPart(re, func(part *syntax.Regexp) bool { return part.Flags&syntax.NonGreedy != 0 }):
		return unsupported("a lazy quantifier in a pattern that extracts or replaces (write [^,]* for .*? before a comma)")
	case re.MaxCap() > 0 && !agreed(re, charSet{atEnd: true}, true, true):
		return unsupported("a pattern whose groups are repeated, or can share a match in several ways,")
	}
	return nil
}

func hasPart(re *syntax.Regexp, is func(*syntax.Regexp) bool) bool {
	return is(re) || slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return hasPart(sub, is) })
}

// repeats returns how often a repetition may match, with -1 for no limit.
func repeats(re *syntax.Regexp) (least, most int, ok bool) {
	switch re.Op {
	case syntax.OpStar:
		return 0, -1, true
	case syntax.OpPlus:
		return 1, -1, true
	case syntax.OpQuest:
		return 0, 1, true
	default:
		return re.Min, re.Max, re.Op == syntax.OpRepeat
	}
}

func varies(re *syntax.Regexp) bool {
	least, most, _ := repeats(re)
	return least != most || re.Op == syntax.OpAlternate
}

// starts returns what re can start with, given what can follow it.
func starts(re *syntax.Regexp, next charSet) (set charSet) {
	include := func(first, last rune) {
		for c := min(first, utf8.RuneSelf); c <= min(last, utf8.RuneSelf); c++ {
			set[c] = true
		}
	}
	if least, _, ok := repeats(re); ok {
		if set = starts(re.Sub[0], next); least == 0 {
			return set.or(next)
		}
		return set
	}
	switch re.Op {
	case syntax.OpLiteral:
		include(re.Rune[0], re.Rune[0])
		if other := unicode.SimpleFold(re.Rune[0]); re.Flags&syntax.FoldCase != 0 {
			include(other, other)
		}
	case syntax.OpCharClass:
		for pair := range slices.Chunk(re.Rune, 2) {
			include(pair[0], pair[1])
		}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		include(0, unicode.MaxRune)
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			set = set.or(starts(sub, next))
		}
	default: // a sequence, a group, or an anchor
		for _, sub := range slices.Backward(re.Sub) {
			next = starts(sub, next)
		}
		return next
	}
	return set
}

// agreed checks re, given what can follow it, and whether the rest of its piece has a fixed length.
func agreed(re *syntax.Regexp, next charSet, fixedRest, outermost bool) bool {
	if least, most, ok := repeats(re); ok {
		sub := re.Sub[0]
		first := starts(sub, charSet{atEnd: true})
		settled := least == most || !first.meets(next)
		switch {
		case sub.Op == syntax.OpCharClass || sub.Op == syntax.OpAnyChar || sub.Op == syntax.OpAnyCharNotNL || sub.Op == syntax.OpLiteral:
			return settled || fixedRest
		case most != 1:
			next = next.or(first)
		}
		return settled && !first[atEnd] && (most == 1 || sub.MaxCap() == 0) && agreed(sub, next, false, false)
	}
	var seen charSet
	for _, sub := range slices.Backward(re.Sub) {
		if re.Op == syntax.OpAlternate {
			if seen.meets(starts(sub, next)) || !agreed(sub, next, fixedRest, false) {
				return false
			}
			seen = seen.or(starts(sub, next))
			continue
		}
		piece := outermost && re.Op == syntax.OpConcat && sub.Op == syntax.OpCapture
		if !agreed(sub, next, fixedRest || piece, false) {
			return false
		}
		next, fixedRest = starts(sub, next), piece || fixedRest && !hasPart(sub, varies)
	}
	return true
}
