package jsonval

import (
	"encoding/binary"
	"math/bits"
)

// These find where the parts of JSON end. They take it to be valid.

// plainEnd returns the index of the first byte from i on that a JSON string cannot simply hold, or that is not ASCII.
// It looks at eight at a time: a subtraction sets the top bit of a byte that was less than what it took away.
func plainEnd(text string, i int) int {
	const each = 0x0101010101010101
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64([]byte(text[i : i+8]))
		quotes, backslashes, controls := (word^('"'*each))-each, (word^('\\'*each))-each, word-' '*each
		if stops := (quotes | backslashes | controls | word) & (0x80 * each); stops != 0 {
			return i + bits.TrailingZeros64(stops)/8
		}
	}
	for i < len(text) && ' ' <= text[i] && text[i] < 0x80 && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// skipGap goes past the space and punctuation between two parts of an object.
func skipGap(text string, i int) int {
	for i < len(text) && (text[i] <= ' ' || text[i] == ':' || text[i] == ',') {
		i++
	}
	return i
}

// textEnd returns the index after the string that opens at i.
func textEnd(text string, i int) (end int, escaped bool) {
	for i = plainEnd(text, i+1); i < len(text); i++ {
		if text[i] == '"' {
			return i + 1, escaped
		}
		if text[i] == '\\' {
			escaped = true
			i++
		}
	}
	return len(text), escaped
}

// valueEnd returns the index after the value of a field, which starts at i.
func valueEnd(text string, i int) int {
	if i < len(text) && text[i] == '"' {
		i, _ = textEnd(text, i)
		return i
	}
	if i < len(text) && (text[i] == '{' || text[i] == '[') {
		return nestedEnd(text, i)
	}
	for i < len(text) && text[i] > ' ' && text[i] != ',' && text[i] != '}' {
		i++
	}
	return i
}

func nestedEnd(text string, i int) int {
	for depth := 0; i < len(text); {
		switch text[i] {
		case '"':
			i, _ = textEnd(text, i)
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if i++; depth == 0 {
			break
		}
	}
	return i
}
