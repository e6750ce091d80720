package syntax

import "github.com/levada-streams/levada/internal/lang/yamlfile"

// The limits on SQL text.
const (
	MaxSize    = yamlfile.MaxSize
	MaxName    = 63      // bytes, after which PostgreSQL cuts a name
	MaxTokens  = 100_000 // in one statement
	MaxNesting = 100     // parentheses, brackets and CASE inside each other
	MaxDepth   = 1000    // levels of the tree, which each operator of a chain, each JOIN and each UNION adds one to

	// maxWork is how many tokens the parser may read for one statement, counting those that it reads again.
	maxWork = 4 << 20
)

// checkLimits refuses a statement that would take long to parse.
func checkLimits(tokens []token) *Error {
	if len(tokens) > MaxTokens {
		return Errorf(tokens[0].pos, "the statement has more than %d words and signs, which is the limit", MaxTokens).
			WithHint("put a long list of values in a table, and join it")
	}
	type level struct {
		isCase   bool
		readings int // how often the parser may read a token in it
	}
	open, work := []level{{readings: 1}}, 0
	for i, t := range tokens {
		in := open[len(open)-1]
		switch label := i > 0 && (tokens[i-1].is(".") || tokens[i-1].is("as")); {
		case t.nesting() > 0 && isReadTwice(tokens, i):
			open = append(open, level{readings: 2 * in.readings})
			work += in.readings * int(t.pos-tokens[0].pos) / 64 // a failed attempt counts the characters before it
		case t.nesting() > 0, t.is("case") && !label:
			open = append(open, level{isCase: t.is("case"), readings: in.readings})
		case t.nesting() < 0 && len(open) > 1, t.is("end") && !label && in.isCase:
			open = open[:len(open)-1]
		}
		if len(open)-1 > MaxNesting {
			return Errorf(t.pos, "parentheses and CASE nest more than %d levels deep, which is the limit", MaxNesting).WithHint(nameTheParts)
		}
		if work += in.readings; work > maxWork {
			return Errorf(t.pos, "substring(, overlay(, json_object( and ((SELECT nest too deeply: the limit is 16 levels, and fewer around long text").
				WithHint(nameTheParts)
		}
	}
	return nil
}

const nameTheParts = "give the inner parts names, with WITH or CREATE VIEW"

// isReadTwice reports whether oliphant tries one reading of the parenthesis at i, and may then go back for another.
func isReadTwice(tokens []token, i int) bool {
	if i > 0 && (tokens[i-1].is("substring") || tokens[i-1].is("overlay") || tokens[i-1].is("json_object")) {
		return true
	}
	inner := i + 1
	for inner < len(tokens) && tokens[inner].is("(") && inner-i <= MaxNesting {
		inner++
	}
	return inner > i+1 && inner < len(tokens) && tokens[inner].startsQuery()
}
