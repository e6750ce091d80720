package scalar

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	// regexpToken finds an escape, a bracket expression, the start of a special group, a count, or one character.
	regexpToken = regexp.MustCompile(`(?s)\\.|\[\^?\]?(?:\[:[a-z]+:\]|\\.|[^\]\\])*\]|\(\?.?|\{\d+(?:,\d*)?\}|\{\d|.`)
	// bracketToken finds a named class, an escape, a range, or one character.
	bracketToken = regexp.MustCompile(`(?s)\[[:.=][a-z]*:?\]?|\\.|.-[^\\]|.`)

	// escapes are those of letters that have a like in Go.
	escapes = map[string]string{
		`\d`: `\d`, `\D`: `\D`, `\w`: `\w`, `\W`: `\W`, `\s`: `[[:space:]]`, `\S`: `[[:^space:]]`,
		`\n`: `\n`, `\r`: `\r`, `\t`: `\t`, `\f`: `\f`, `\v`: `\v`, `\A`: `\A`, `\Z`: `\z`, `\y`: `\b`,
	}
)

// translateRegexp rewrites one of PostgreSQL's regular expressions in Go's syntax, and refuses what has no like there.
// It spells out both cases of a letter, since the C collation folds only A to Z.
func translateRegexp(pattern string, anyCase bool) (string, error) {
	pattern, marked := strings.CutPrefix(pattern, "(?i)")
	anyCase = anyCase || marked
	var out strings.Builder
	for _, token := range regexpToken.FindAllString(pattern, -1) {
		translated, ok := token, true
		switch {
		case len(token) == 1 && isLetter(token[0]) && anyCase:
			translated = "[" + lower(token) + upper(token) + "]"
		case len(token) == 1:
		case token[0] == '\\':
			translated, ok = translateEscape(token)
		case token[0] == '[':
			translated, ok = translateBracket(token[1:len(token)-1], anyCase)
		case token[0] == '(':
			ok = token == "(?:"
		case token[0] == '{':
			ok = strings.HasSuffix(token, "}") && !strings.Contains(token, ",0") && (token[1] != '0' || !isDigit(token[2]))
		}
		if !ok {
			return "", unsupported("%s in a regular expression", token)
		}
		out.WriteString(translated)
	}
	return "(?s)" + out.String(), nil
}

func translateEscape(token string) (string, bool) {
	if c := token[1]; c < utf8.RuneSelf && !isLetter(c) && !isDigit(c) {
		return token, true
	}
	translated, ok := escapes[token]
	return translated, ok
}

func translateBracket(content string, anyCase bool) (string, bool) {
	out := "["
	if rest, negated := strings.CutPrefix(content, "^"); negated {
		out, content = "[^", rest
	}
	others := "" // the other cases
	tokens := bracketToken.FindAllString(content, -1)
	for i, token := range tokens {
		chars := []rune(token)
		switch {
		case token[0] == '\\':
			translated, ok := translateEscape(token)
			if !ok {
				return "", false
			}
			if token = translated; token[0] == '[' {
				token = token[1 : len(token)-1]
			}
		case token[0] == '[' && len(token) > 1 && token[1] != '-':
			if !strings.HasSuffix(token, ":]") {
				return "", false
			}
			if anyCase && (token == "[:upper:]" || token == "[:lower:]") {
				token = "[:alpha:]"
			}
		case token == "-" && 0 < i && i < len(tokens)-1: // a range with an escape at one end
			return "", false
		default:
			first, last := chars[0], chars[len(chars)-1]
			token = fmt.Sprintf(`\x{%x}-\x{%x}`, first, last)
			for c := max(first, 'A'); anyCase && c <= min(last, 'z'); c++ {
				if isLetter(byte(c)) {
					others += string(c ^ 0x20)
				}
			}
		}
		out += token
	}
	return out + others + "]", len(tokens) > 0
}
