package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/model/graph"
)

type (
	term = expression.Term
	// Variables says how each variable of an expression is made.
	Variables = map[expression.Variable]term
)

// way is how some of a flow's records were made, from a source or from the last state above.
type way struct {
	from             string
	key, time, value term
	// results says that they are those of windows, which later ones replace.
	results bool
	// tests are what decides which rows of that state are among them.
	tests []string
	// sieves are the steps since then that decide which of a stream's records go on, and how often.
	sieves []string
	// untimed is the source whose Kafka timestamps are their times, if they are.
	untimed string
}

// Lineage has a way for each branch that was merged into a flow. The fingerprints of state come from it, and so do the
// checks of the fields that expressions name. The zero value, which follows a mistake, knows nothing.
type Lineage []way

// mostWays bounds a lineage, which doubles each time that a flow is split and merged.
const mostWays = 256

func (w way) variables() Variables {
	return Variables{expression.Key: w.key, expression.Value: w.value, expression.Time: w.time}
}

// Variables returns what an expression sees on each way.
func (l Lineage) Variables() (all []Variables) {
	for _, w := range l {
		all = append(all, w.variables())
	}
	return all
}

// with returns the lineage that comes of changing each way.
func (l Lineage) with(change func(*way)) Lineage {
	l = slices.Clone(l)
	for i := range l {
		change(&l[i])
	}
	return l
}

func (l Lineage) valued(e Expr) Lineage {
	return l.with(func(w *way) { w.value = trace(e, w.variables()) })
}

func (l Lineage) keyed(e Expr) Lineage {
	return l.with(func(w *way) { w.key = trace(e, w.variables()) })
}

// tested is for a table whose rows stay or go by e.
func (l Lineage) tested(e Expr) Lineage {
	return l.with(func(w *way) { w.tests = append(slices.Clip(w.tests), trace(e, w.variables()).Text) })
}

func (w *way) sift(step string) { w.sieves = append(slices.Clip(w.sieves), step) }

// filtered is tested for a stream, whose records are rows only where one may have to follow an earlier one.
func (l Lineage) filtered(e Expr) Lineage {
	return l.with(func(w *way) {
		if w.results {
			*w = Lineage{*w}.tested(e)[0]
		} else {
			w.sift("filter " + trace(e, w.variables()).Text)
		}
	})
}

// bounded returns l, or one way that stands for it if it has too many.
func (l Lineage) bounded() Lineage {
	if len(l) <= mostWays {
		return l
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%v", l))
	all := term{Text: fmt.Sprintf("many branches %x", sum[:8])}
	return Lineage{{key: all, time: all, value: all}}
}

// storedAs returns the lineage of the state of that name, which holds l's values.
func (l Lineage) storedAs(name string) Lineage {
	stored := way{from: name, key: term{Text: "the key of " + name}, time: term{Text: "the time of " + name}, value: term{Text: name}}
	if len(l) == 1 {
		stored.value = l[0].value.StoredAs(name)
	}
	return Lineage{stored}
}

// objectOf returns the lineage of state whose values have the given fields.
func objectOf(name string, fields ...string) Lineage {
	stored := Lineage{}.storedAs(name)
	if len(fields) > 0 { // there are none after a mistake
		stored[0].value.Fields = map[string]term{}
	}
	for _, field := range fields {
		stored[0].value.Fields[field] = term{Text: name + "." + field}
	}
	return stored
}

// The methods below add parts to a fingerprint. side is empty, or names a side of a join and ends with a space.

func (l Lineage) describe(m graph.Meaning, part, field string, text func(way) string) {
	for _, w := range l {
		m.AddWay(part, field, graph.Way{Made: text(w), From: w.from})
	}
}

func (l Lineage) describeResult(m graph.Meaning, part string, e Expr) {
	l.describe(m, part, "", func(w way) string { return trace(e, w.variables()).Text })
}

func (l Lineage) describeKeys(m graph.Meaning, side string) {
	l.describe(m, side+"key", "", func(w way) string { return w.key.Text })
}

func (l Lineage) describeTimes(m graph.Meaning, side string) {
	l.describe(m, side+"time", "", func(w way) string { return w.time.Text })
}

func (l Lineage) describeTests(m graph.Meaning, part string) {
	l.describe(m, part, "", func(w way) string {
		if len(w.tests) == 0 {
			return "every row"
		}
		return strings.Join(w.tests, ", then ")
	})
}

// describeSieves leaves out the order of the steps, which does not matter.
func (l Lineage) describeSieves(m graph.Meaning, side string) {
	l.describe(m, side+"selection of records", "", func(w way) string {
		return cmp.Or(strings.Join(slices.Sorted(slices.Values(w.sieves)), ", and "), "every record")
	})
}

// describePlaces adds what decides which row each record goes into.
func (l Lineage) describePlaces(m graph.Meaning, side string) {
	l.describeKeys(m, side)
	l.describeTimes(m, side)
	l.describeTests(m, side+"filter on the table above")
	l.describeSieves(m, side)
}

func (l Lineage) describeValues(m graph.Meaning, part string) {
	for _, w := range l {
		w.describeValue(m, part, "", w.value)
	}
}

func (w way) describeValue(m graph.Meaning, part, path string, value term) {
	if len(value.Fields) == 0 {
		m.AddWay(part, path, graph.Way{Made: value.Text, From: w.from})
	}
	for _, name := range slices.Sorted(maps.Keys(value.Fields)) {
		w.describeValue(m, part, strings.TrimPrefix(path+"."+name, "."), value.Fields[name])
	}
}
