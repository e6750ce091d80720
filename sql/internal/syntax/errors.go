package syntax

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// Error is a mistake at a position of a file, which is negative if it is not known.
type Error struct {
	Pos           int32
	Message, Hint string
}

// Errorf returns an *Error. pos is usually the Location of a node.
func Errorf(pos int32, format string, args ...any) *Error {
	return &Error{Pos: pos, Message: fmt.Sprintf(format, args...)}
}

// WithHint adds what to do about it, and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return e.Message
	}
	return e.Message + ": " + e.Hint
}

// Place returns err as an *Error, at pos unless it has a position of its own.
func Place(pos int32, err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok && e.Pos >= 0 {
		pos = e.Pos
	}
	return &Error{Pos: pos, Message: err.Error()}
}

const mostReported = 100

// Report returns the mistakes in the order of the text, one a line, as "path:line:column: what: hint". It returns nil for none.
func (f *File) Report(mistakes ...*Error) error {
	mistakes = slices.Clone(mistakes)
	slices.SortStableFunc(mistakes, func(a, b *Error) int { return cmp.Compare(a.Pos, b.Pos) })
	mistakes = slices.CompactFunc(mistakes, func(a, b *Error) bool { return *a == *b })
	var all []error
	for _, e := range mistakes[:min(len(mistakes), mostReported)] {
		if f.inPassword(e.Pos) { // the message would quote a part of it
			e = Errorf(e.Pos, "a URL goes in single quotes, with any ' in it written as %%27")
		}
		all = append(all, fmt.Errorf("%s: %w", f.Where(e.Pos), e))
	}
	if more := len(mistakes) - mostReported; more > 0 {
		all = append(all, fmt.Errorf("%s: and %d more mistakes", f.Path, more))
	}
	return errors.Join(all...)
}

var urlToItsHost = regexp.MustCompile(`://\S*@`)

// inPassword reports whether a position is in a URL's user or password, as only happens if the URL is not quoted as a whole.
func (f *File) inPassword(pos int32) bool {
	return slices.ContainsFunc(urlToItsHost.FindAllStringIndex(f.Text, -1), func(span []int) bool { return span[0] <= int(pos) && int(pos) < span[1] })
}
