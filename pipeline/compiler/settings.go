package compiler

import (
	"time"

	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/streams"
)

// readSettings applies the fields at the top of the file that hold for the whole job.
func (c *compiler) readSettings(top yamlfile.Fields) {
	c.readErrorPolicy(top.Get("on_error"))
	advance := top.Get("advance_when_idle")
	rules := streams.TimeOptions{
		IdleAfter: durationOr(top.Get("idle_after"), "never"), MaxFuture: durationOr(top.Get("max_future"), "none"),
		AdvanceWhenIdle: advance.Bool(),
	}
	if rules.AdvanceWhenIdle && rules.IdleAfter < 0 {
		advance.Mistake("advance_when_idle has no effect with idle_after: never")
	}
	c.plan.Time = rules
}

func (c *compiler) readErrorPolicy(n yamlfile.Node) {
	if n.IsMapping() {
		topic := n.Fields("dead_letter").Need("dead_letter", "the topic for the records that fail")
		c.plan.DeadLetters, c.plan.DeadLettersAt = checkedTopic(topic), topic.Where()
		return
	}
	if text, ok := n.Text(); text == "dead_letter" {
		n.Mistake("dead letters need a topic, as in on_error: {dead_letter: TOPIC}")
	} else if ok {
		policy, _ := n.Choice("fail", "skip")
		c.plan.Skip = policy == "skip"
	}
}

// durationOr reads a length of time, or a word that turns its rule off and gives a negative one.
func durationOr(n yamlfile.Node, off string) time.Duration {
	if text, _ := n.Text(); text == off {
		return -1
	}
	d, ok := n.Duration()
	if ok && d == 0 {
		n.Mistake("%s must be longer than 0; %[1]s: %s turns it off", n.Name, off)
	}
	return d
}

// retire follows the steps, whose names it must not have.
func (c *compiler) retire(names yamlfile.Node) {
	if names.IsList() && len(names.List(names.Name)) == 0 {
		return
	}
	for _, n := range names.OneOrMore() {
		name := checkedName(n)
		if f := c.flows[name]; f != nil && f.Store != nil {
			n.Mistake("%q cannot be retired while %s keeps state under it", name, f.describe())
		}
		c.plan.Retired = append(c.plan.Retired, name)
	}
}
