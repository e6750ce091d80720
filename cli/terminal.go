package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// steers reports whether a terminal may obey a character, and not just show it.
func steers(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
}

// printable returns text as one line that a terminal only shows.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if steers(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// newLineEncoder returns an encoder of JSON Lines that a terminal only shows.
func newLineEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(escaper{w})
	encoder.SetEscapeHTML(false)
	return encoder
}

// escaper escapes the characters that steer and that JSON allows in a string. Each write is whole JSON.
type escaper struct{ w io.Writer }

func (e escaper) Write(text []byte) (int, error) {
	bare := func(r rune) bool { return r > '~' && steers(r) }
	if !bytes.ContainsFunc(text, bare) {
		return e.w.Write(text)
	}
	var out bytes.Buffer
	for _, r := range string(text) {
		if bare(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	_, err := out.WriteTo(e.w)
	return len(text), err
}
