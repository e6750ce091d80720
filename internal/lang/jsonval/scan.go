package jsonval

import "github.com/levada-streams/levada/internal/lang/words"

// These find where the parts of JSON end. They take it to be valid.

// skipGap goes past the space and punctuation between two parts of an object.
func skipGap(text string, i int) int {
	for i < len(text) && (text[i] <= ' ' || text[i] == ':' || text[i] == ',') {
		i++
	}
	return i
}

// textEnd returns the index after the string that opens at i.
func textEnd(text string, i int) (end int, escaped bool) {
	for i = words.PlainEnd(text, i+1); i < len(text); i++ {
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
