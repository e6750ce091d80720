package compiler

import "testing"

func TestABadRecordInOrAfterOverIsADeadLetter(t *testing.T) {
	for name, c := range map[string]struct{ steps, bad, last string }{
		"in":    {"  - {name: o, aggregate: {m: {max: value.n}}, over: {rows: 2}}\n  - map: value.m", `{"n":"x"}`, "k 2"},
		"after": {"  - {name: o, aggregate: {m: {count: true}}, over: {rows: 3}}\n  - map: value.m * value.n", `{"n":"x"}`, "k 6"},
	} {
		t.Run(name, func(t *testing.T) {
			j := start(t, "on_error: {dead_letter: dead}\nsources: {in: {}}\nsteps:\n"+c.steps+"\n  - to: out\n", 1)
			j.send("in", `k {"n":1}`, "k "+c.bad, `k {"n":2}`)
			for range 2 {
				letters := j.driver.DeadLetters()
				if len(letters) != 1 {
					t.Fatalf("the dead letters are %+v", letters)
				}
				l := letters[0]
				if string(l.Key) != "k" || string(l.Value) != c.bad || l.Time.UnixMilli() != 1000 || len(l.Headers) != 1 || l.Cause == "" || l.Final != "" {
					t.Fatalf("the letter is %+v", l)
				}
				j.driver.Redrive()
			}
			j.expect("out", "k 1", c.last)
		})
	}
}
