package yamlfile

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// maxDuration leaves room for a few durations to be added up.
const maxDuration = 20_000 * day

var (
	durationPart = regexp.MustCompile(`^([0-9]{1,15}(?:\.[0-9]{1,15})?) *(ms|s|m|h|d) *`)
	units        = map[string]time.Duration{"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": day}
)

// Duration reads a length of time such as 500ms, 1.5h or 1d12h. It is 0 unless ok.
func (n Node) Duration() (d time.Duration, ok bool) {
	text, ok := n.Text()
	if !ok || text == "0" {
		return 0, ok
	}
	total := new(big.Rat)
	for rest := text; rest != ""; {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil {
			n.Mistake("%s cannot be %q: write a length of time in ms, s, m, h or d, such as 90s or 1d12h", n.Name, text)
			return 0, false
		}
		amount, _ := new(big.Rat).SetString(part[1])
		total.Add(total, amount.Mul(amount, big.NewRat(units[part[2]].Milliseconds(), 1)))
		rest = rest[len(part[0]):]
	}
	switch {
	case !total.IsInt():
		n.Mistake("%s cannot be %s: time is counted in whole milliseconds", n.Name, text)
	case total.Cmp(big.NewRat(maxDuration.Milliseconds(), 1)) > 0:
		n.Mistake("%s cannot be %s: the limit is %dd", n.Name, text, maxDuration/day)
	default:
		return time.Duration(total.Num().Int64()) * time.Millisecond, true
	}
	return 0, false
}

// PositiveDuration is Duration for a length that cannot be zero.
func (n Node) PositiveDuration() (d time.Duration, ok bool) {
	if d, ok = n.Duration(); ok && d == 0 {
		n.Mistake("%s must be longer than 0", n.Name)
	}
	return d, d > 0
}

// Bool reads true or false, also as yes or no and on or off. A field that is not there is false.
func (n Node) Bool() bool {
	text, ok := n.Text()
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		if ok {
			n.Mistake("%s cannot be %q: write true or false", n.Name, text)
		}
	}
	return false
}

// Count reads a whole number from 1 to most. It is 0 if the field is not there, or is wrong.
func (n Node) Count(most int) int {
	text, ok := n.Text()
	count, err := strconv.Atoi(text)
	if err == nil && count >= 1 && count <= most {
		return count
	}
	if ok {
		n.Mistake("%s cannot be %q: give a number from 1 to %d", n.Name, text, most)
	}
	return 0
}

// OneOrMore returns the items of a list that is not empty, or a single value as a list of one.
func (n Node) OneOrMore() []Node {
	if !n.Exists() {
		return nil
	}
	if !n.IsList() {
		return []Node{n}
	}
	items := n.List(n.Name)
	if len(items) == 0 {
		n.Mistake("%s is empty", n.Name)
	}
	return items
}
