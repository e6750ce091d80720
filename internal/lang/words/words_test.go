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
	if got := Tame(text); got == strings.ContainsFunc(text, wild) {
		t.Fatalf("Tame(%q) = %v", text, got)
	}
	if got, want := PlainEnd(text, 0), strings.IndexFunc(text+`"`, func(c rune) bool { return wild(c) || c == '"' }); got != want {
		t.Fatalf("PlainEnd(%q) = %d, want %d", text, got, want)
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
