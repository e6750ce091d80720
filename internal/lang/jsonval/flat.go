package jsonval

import (
	"strings"

	"github.com/levada-streams/levada/internal/lang/words"
)

// isFlat checks and indexes in one pass what most records are: an object of texts with no escape, numbers, true, false and null, with
// at most a space after each colon and comma. Where it reports false, the text may be JSON all the same.
func isFlat(text string) bool {
	if len(text) < 2 || text[0] != '{' || text[len(text)-1] != '}' { // the brace also ends each of the loops below
		return false
	}
	m := borrowMemo()
	defer m.release()
	x := m.vacate(nil)
	for i := range m.shapes {
		if m.shapes[i].index(x, text) {
			return true
		}
	}
	for i := 1; ; {
		nameEnd := words.TextEnd(text, i)
		if nameEnd == 0 || text[nameEnd] != ':' {
			break
		}
		start := afterSpace(text, nameEnd+1)
		end := scalarEnd(text, start)
		x.note(text, member{uint32(i), uint32(nameEnd), uint32(start), uint32(end)}, false)
		if end == len(text)-1 {
			x.object = Value(text)
			m.learn(x)
			return true
		} else if end == 0 || text[end] != ',' {
			break
		}
		i = afterSpace(text, end+1)
	}
	*x = index{members: x.members[:0]}
	return false
}

func afterSpace(text string, i int) int {
	if text[i] == ' ' {
		return i + 1
	}
	return i
}

// These return the index after what starts at i, or 0 if it is something else.

func scalarEnd(text string, i int) int {
	if text[i] == '"' {
		return words.TextEnd(text, i)
	} else if text[i] <= '9' {
		return numberEnd(text, i)
	}
	for _, word := range []Value{Null, True, False} {
		if strings.HasPrefix(text[i:], string(word)) {
			return i + len(word)
		}
	}
	return 0
}

// numberEnd leaves out any exponent.
func numberEnd(text string, i int) int {
	if text[i] == '-' {
		i++
	}
	end := i + 1
	if text[i] != '0' {
		end = digitsEnd(text, i)
	}
	if end > 0 && text[end] == '.' {
		return digitsEnd(text, end+1)
	}
	return end
}

func digitsEnd(text string, i int) int {
	if end := words.DigitsEnd(text, i); end > i {
		return end
	}
	return 0
}
