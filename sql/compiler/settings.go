package compiler

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/internal/suggest"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

var settingNames = []string{"app", "on_error", "dead_letter", "idle_after", "advance_when_idle", "max_future", "retire", "tasks"}

// maxTasks is the limit that package streams sets for one store.
const maxTasks = 10_000

// set applies a setting, which holds for the whole job wherever it stands.
func (c *compiler) set(s *syntax.Set) {
	name, o := s.Name.Text, &s.Option
	if c.settings[name] != nil {
		c.mistake(s.Name.Pos, "%s is set twice: a setting holds for the whole job", name)
	}
	switch c.settings[name] = s; name {
	case "app":
		c.plan.App = s.Value
		c.failed(s.Name.Pos, plan.CheckName(s.Value))
	case "on_error":
		c.plan.Skip = c.choice(o, "fail", "skip") == "skip"
	case "dead_letter":
		c.plan.DeadLetters, c.plan.DeadLettersAt = s.Value, c.file.Where(s.Name.Pos)
		c.failed(s.Name.Pos, plan.CheckTopic(s.Value))
	case "idle_after":
		c.plan.Time.IdleAfter = c.durationOr(o, "never")
	case "advance_when_idle":
		c.plan.Time.AdvanceWhenIdle = c.flag(o)
	case "max_future":
		c.plan.Time.MaxFuture = c.durationOr(o, "none")
	case "retire":
		c.plan.Retired = items(o)
	case "tasks":
		var err error
		if c.plan.Tasks, err = strconv.Atoi(s.Value); err != nil || c.plan.Tasks < 1 || c.plan.Tasks > maxTasks {
			c.mistake(s.Name.Pos, "tasks cannot be %q: give a number from 1 to %d", s.Value, maxTasks)
		}
	case "timezone":
		if !strings.EqualFold(s.Value, "UTC") {
			c.mistake(s.Name.Pos, "the zone is always UTC: convert a time with AT TIME ZONE")
		}
	default:
		c.mistake(s.Name.Pos, "unknown setting %q%s", name, suggest.Hint(name, settingNames))
	}
}

// checkSettings follows the last statement.
func (c *compiler) checkSettings() {
	if s := c.settings["on_error"]; s != nil && c.settings["dead_letter"] != nil {
		c.mistake(s.Name.Pos, "on_error and dead_letter both say what becomes of a record that fails: set one of them")
	}
	if c.plan.Time.AdvanceWhenIdle && c.plan.Time.IdleAfter < 0 {
		c.mistake(c.settings["advance_when_idle"].Name.Pos, "advance_when_idle has no effect with idle_after = never")
	}
	for _, name := range c.plan.Retired {
		pos := c.settings["retire"].Name.Pos
		if slices.ContainsFunc(c.plan.Nodes, func(n *plan.Node) bool { return n.Store != nil && n.Store.Name == name }) {
			c.mistake(pos, "%q cannot be retired while the job keeps state under it", name)
		}
		c.failed(pos, plan.CheckName(name))
	}
}

// durationOr reads an interval, or a word that turns its rule off and gives a negative one.
func (c *compiler) durationOr(o *syntax.Option, off string) time.Duration {
	if strings.EqualFold(o.Value, off) {
		return -1
	}
	const mostDays = 36_500
	v, err := scalar.Interval.Parse(o.Value)
	months, days, micros := v.Interval()
	if hasUnit := strings.Trim(o.Value, "0123456789. ") != ""; err == nil && hasUnit && months == 0 && min(days, micros) >= 0 {
		if ms := days*86_400_000 + micros/1000; ms > 0 && ms <= mostDays*86_400_000 {
			return time.Duration(ms) * time.Millisecond
		}
	}
	c.mistake(o.Name.Pos, "%s cannot be %q: write a length of time such as '90 seconds' or '1 day', or %s to turn it off", o.Name.Text, o.Value, off)
	return 0
}
