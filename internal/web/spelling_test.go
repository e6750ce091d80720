package web

import "testing"

func TestAMissingKeyWithSpacesGetsItsSpelling(t *testing.T) {
	for key, want := range map[string]string{
		`["New York", 7]`: `"v" has no key "[\"New York\", 7]"; a key of several parts is spelled with no spaces, as in ["New York",7]`,
		`["New York",7]`:  `"v" has no key "[\"New York\",7]"`,
		`[a, b]`:          `"v" has no key "[a, b]"`,
	} {
		if got := (&question{name: "v", key: key}).notFound(new(Page)).Error(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
