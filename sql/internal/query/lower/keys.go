package lower

import (
	"strings"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// A record whose key is null has none, and no operator keeps it. So the key for SQL's null is the character NUL,
// which PostgreSQL's text cannot hold. A text from JSON that starts with one gets a second.
const (
	nul       = "\x00"
	quotedNul = `"\u0000`
)

// KeyOf returns the key of a row that has these parts: the key form of the only one, or else an array of them.
func KeyOf(at scalar.Layout, parts ...*expr) plan.Expr {
	return rows{at: at}.key(parts)
}

func (r rows) key(parts []*expr) plan.Expr {
	if isPlainKey(parts) {
		return plainKey{r.compile(scalar.Key, parts[0])}
	}
	return r.keys(parts)
}

// isPlainKey says that the parts are one value that its text alone tells from all others.
func isPlainKey(parts []*expr) bool {
	return len(parts) == 1 && parts[0].Type != scalar.JSONB && !parts[0].Type.IsArray()
}

// plainKey is a key of one value.
type plainKey struct{ plan.Expr }

func (k plainKey) Eval(s expression.Scope) (jsonval.Value, error) {
	v, err := k.Expr.Eval(s)
	switch {
	case v == jsonval.Null:
		return quotedNul + `"`, err
	case strings.HasPrefix(string(v), quotedNul):
		return quotedNul + v[1:], err
	}
	return v, err
}

func (k plainKey) String() string { return "(" + k.Expr.String() + ")" }

// usePlainKey gives the scope the key that plainKey was given.
func usePlainKey(s *expression.Scope) {
	if strings.HasPrefix(s.Key, nul) {
		s.Key, s.HasKey = s.Key[1:], s.Key != nul
	}
}

func (p *program) Eval(s expression.Scope) (jsonval.Value, error) {
	if p.hasPlainKey {
		usePlainKey(&s)
	}
	return p.EvalIn(&s)
}

func (p *program) Test(s expression.Scope) (bool, error) {
	if p.hasPlainKey {
		usePlainKey(&s)
	}
	return p.TestIn(&s)
}
