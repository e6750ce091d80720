// Package outage marks the errors that are no record's fault and that time may cure, such as a schema registry's
// being down. The error policy never sees them: the task is replaced, with back-off, until they are gone.
package outage

import "errors"

type outageError struct{ error }

func (e outageError) Unwrap() error { return e.error }

// Of marks err as an outage.
func Of(err error) error { return outageError{err} }

// Is reports whether err is, or wraps, an outage.
func Is(err error) bool {
	_, ok := errors.AsType[outageError](err)
	return ok
}
