package words

import (
	"strconv"
	"strings"
	"testing"
)

func TestEveryByteInEveryPlace(t *testing.T) {
	for size := range 70 {
		for place := range size {
			for b := range 256 {
				text := []byte(strings.Repeat("9081726354", 7)[:size])
				text[place] = byte(b)
				check(t, string(text))
			}
		}
	}
}

func check(t *testing.T, text string) {
	wild := func(c rune) bool { return c < ' ' || c >= 0x80 || c == '\\' }
	for _, from := range []int{0, min(1, len(text)), len(text) / 2, len(text)} {
		want := from + strings.IndexFunc(text[from:]+`"`, func(c rune) bool { return wild(c) || c == '"' })
		if got, byWords := PlainEnd(text, from), plainEndByWords(text, from); got != want || byWords != want {
			t.Fatalf("PlainEnd(%q, %d) = %d, and %d by words, want %d", text, from, got, byWords, want)
		}
	}
	digits := text[:len(text)-len(strings.TrimLeft(text, "0123456789"))]
	if got := DigitsEnd(text, 0); got != len(digits) {
		t.Fatalf("DigitsEnd(%q) = %d", text, got)
	}
	for _, start := range []string{"", "9", "90817263", "908172635", "9081726354908172", "90817263549081726"} {
		if label := NewLabel(start); label.Starts(text) != (strings.HasPrefix(text, start) && text != start) {
			t.Fatalf("the label %q is wrong about %q", start, text)
		}
	}
	want, _ := strconv.ParseInt(digits, 10, 64)
	if n, size := Digits(text); size != len(digits) || size <= 18 && n != want {
		t.Fatalf("Digits(%q) = %d, %d", text, n, size)
	}
}

func TestTextEnd(t *testing.T) {
	for _, before := range []string{"", "a", "é", strings.Repeat("plain and ", 5)} {
		for rest, fits := range map[string]bool{
			`"`: true, `Zürich"`: true, `東京 �😀"`: true, "": false, "é": false, `\n"`: false, `é\""`: false, "\t\"": false, "é\xff\"": false, "\xc3\"": false,
		} {
			text, want := `:"`+before+rest, 0
			if fits {
				text, want = text+`,"b"`, len(text)
			}
			if got := TextEnd(text, 1); got != want || TextEnd(text, 0) != 0 {
				t.Errorf("TextEnd(%q) = %d, want %d", text, got, want)
			}
		}
	}
}
