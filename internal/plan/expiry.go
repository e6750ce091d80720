package plan

import (
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/plan/delta"
)

// An Expiry lets an operator on changes expire. Given a row as value, it returns the end, in milliseconds, of the latest window
// that can change the rows with that row's key. Between those windows and the operator, each one that keeps state must have one too.
type Expiry func(expression.Scope) (int64, error)

// The methods allow for nil.

func (w Expiry) ofRow() delta.WindowEnd {
	if w == nil {
		return nil
	}
	return func(r delta.Row) (int64, error) { return w(expression.Scope{Value: r}) }
}

// limit notes that a store expires.
func (w Expiry) limit(s *Store) {
	if w != nil {
		s.grows, s.passing = "", true
		s.meaning.Add("lifetime", "", "that of the windows")
	}
}
