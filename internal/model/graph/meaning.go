package graph

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/suggest"
)

// Meaning is the fingerprint of a store or a repartition: all that is known to decide its contents, part by part.
// A part is the key, the time, a value and so on. Parts may come and go between runs, but not change.
type Meaning map[string]Fields

// Fields says how each field of a part is made, with "" for the part as a whole. A field has a Way for each branch by
// which records reach it, in order. Ways may be added or removed, and so may fields; both at once would hide a change.
type Fields map[string][]Way

// Way is how a field is made of the records of a source, or of some state.
type Way struct {
	Made string `json:"made"`
	From string `json:"from,omitempty"`
}

// Aggregates is the part whose fields are kept apart by name, so that one may go as another comes.
const Aggregates = "field"

// Add notes one way in which a field of a part is made.
func (m Meaning) Add(part, field, made string) { m.AddWay(part, field, Way{Made: made}) }

// AddWay is Add where there may be several.
func (m Meaning) AddWay(part, field string, w Way) {
	if m[part] == nil {
		m[part] = Fields{}
	}
	m[part][field] = append(m[part][field], w)
	slices.SortFunc(m[part][field], func(a, b Way) int { return cmp.Or(cmp.Compare(a.Made, b.Made), cmp.Compare(a.From, b.From)) })
}

// Sum returns a hash of m, which is 0 if it is empty.
func (m Meaning) Sum() uint64 {
	if len(m) == 0 {
		return 0
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", m))
	return binary.BigEndian.Uint64(sum[:])
}

// ChangedError refuses to mix what is stored under a name with what the job would add now.
type ChangedError struct {
	Name string
	// View is what the user calls it.
	View   string
	Where  string
	Change string
	// Queue says that Name is a repartition, and not a store.
	Queue bool
	// Added is set in place of Change, to the name of new state, or of a new sink, that would lack the rows of this.
	Added string
}

func (e *ChangedError) Error() string {
	if e.Added != "" {
		return fmt.Sprintf("%s: %q is new, so it would lack the rows that %q has already, and hear only of those that change; "+
			"fill it with --rebuild %[2]s (Config.Rebuild); if it is to start empty, say so with --keep %[2]s or Topology.Keep", e.Where, e.Added, e.View)
	}
	held, way := "has stored", "fill it again from its input, with --rebuild "+e.View+" (Config.Rebuild); or run the changed job "+Anew
	if e.Queue {
		held, way = "has in its repartition topic", "first run the last version to the end (--until-end, UntilEnd)"
	}
	return fmt.Sprintf("%s: what %q %s would be mixed with data of another meaning: %s; undo that; or %s; "+
		"if old and new data do mean the same, say so with --keep %[2]s or Topology.Keep", e.Where, e.View, held, e.Change, way)
}

// Anew is the way on that costs no data, whatever has changed.
const Anew = "under another app name and with new sinks, which leaves this job's data as it is"

// change returns the first way in which now differs from what an entry's data was made with, or "".
func (e Entry) change(now Meaning) string {
	for _, part := range slices.Sorted(maps.Keys(now)) {
		was, is := e.Meaning[part], now[part]
		var gained, lost []string
		for _, field := range slices.Sorted(maps.Keys(is)) {
			old, known := was[field]
			if !known {
				old, known = e.Former[part][field]
			}
			if !known {
				gained = append(gained, field)
			} else if old, now := differing(old, is[field]); old != nil {
				return fmt.Sprintf("%s was %s and is now %s", title(part, field), either(old), either(now))
			}
		}
		for _, field := range slices.Sorted(maps.Keys(was)) {
			if _, kept := is[field]; !kept {
				lost = append(lost, field)
			}
		}
		switch inList := slices.IndexFunc(lost, func(field string) bool { return strings.Contains(field, "[]") }); {
		case part == Aggregates:
		case len(lost) > 0 && len(gained) > 0:
			return fmt.Sprintf("%s (%s) has given way to %s (%s)", title(part, lost[0]), either(was[lost[0]]), title(part, gained[0]), either(is[gained[0]]))
		case inList >= 0: // Dropped could not tell which element has it
			return title(part, lost[inList]) + " is gone, and would be lost from each row that is written"
		}
	}
	return ""
}

// gains lists the fields that now has and that an entry's data lacks, or lacks since an earlier version.
func (e Entry) gains(now Meaning) (titles []string) {
	for _, part := range slices.Sorted(maps.Keys(now)) {
		for _, field := range slices.Sorted(maps.Keys(now[part])) {
			if was := e.Meaning[part]; was != nil && was[field] == nil {
				titles = append(titles, title(part, field))
			}
		}
	}
	return titles
}

// differing returns the ways that have changed, of one source or else of all, or nil if ways have only come or only gone.
func differing(old, now []Way) (was, is []Way) {
	from := func(ways []Way, source string) []Way {
		return slices.DeleteFunc(slices.Clone(ways), func(w Way) bool { return w.From != source })
	}
	for _, w := range old {
		if was, is = from(old, w.From), from(now, w.From); !within(was, is) && !within(is, was) {
			return was, is
		}
	}
	if !within(old, now) && !within(now, old) {
		return old, now
	}
	return nil, nil
}

// within reports whether each of some sorted ways is made as one of all is, and as often.
func within(some, all []Way) bool {
	for _, w := range all {
		if len(some) > 0 && some[0].Made == w.Made {
			some = some[1:]
		}
	}
	return len(some) == 0
}

func title(part, field string) string {
	switch {
	case field == "":
		return "the " + part
	case part == Aggregates:
		return "the field " + field
	}
	return fmt.Sprintf("the field %s of the %s", field, part)
}

func either(ways []Way) string {
	var texts []string
	for _, w := range ways {
		texts = append(texts, w.Made)
	}
	return "`" + strings.Join(slices.Compact(texts), "` or `") + "`"
}

// formerBeside returns what an entry's data has been made with, and now lacks.
func (e Entry) formerBeside(now Meaning) (former Meaning) {
	for _, old := range []Meaning{e.Former, e.Meaning} {
		for part, fields := range old {
			for field, ways := range fields {
				if _, kept := now[part][field]; kept {
					continue
				}
				if former == nil {
					former = Meaning{}
				}
				if former[part] == nil {
					former[part] = Fields{}
				}
				former[part][field] = ways
			}
		}
	}
	return former
}

// Dropped returns the paths of the fields that a store's values may have, and that this version of the job does not know.
// Of nested ones it gives the outermost.
func (e Entry) Dropped() (paths [][]string) {
	known := func(prefix string) bool {
		for field := range e.Meaning["value"] {
			if field == prefix || strings.HasPrefix(field, prefix+".") {
				return true
			}
		}
		return false
	}
	for _, field := range slices.Sorted(maps.Keys(e.Former["value"])) {
		path := strings.Split(field, ".")
		for n := 1; n <= len(path); n++ {
			if !known(strings.Join(path[:n], ".")) {
				paths = append(paths, path[:n])
				break
			}
		}
	}
	return slices.CompactFunc(paths, slices.Equal)
}

// withMeaning returns the entry that follows old, and the error if the meaning cannot change so.
// A manifest that has no meaning on record adopts the first that it meets.
func (g *Graph) withMeaning(e, old Entry, now Meaning, refusal ChangedError, facts Facts) (Entry, error) {
	if len(now) > 0 {
		e.Meaning = now
	}
	if g.keeps(refusal.Name) || facts.Empty[refusal.Key()] {
		return e, nil
	}
	if e.Former, refusal.Change = old.formerBeside(now), old.change(now); refusal.Change != "" {
		refusal.View = g.viewOf(refusal.Name)
		return e, &refusal
	}
	return e, nil
}

// Key is that of the store or repartition in Facts.Empty.
func (e *ChangedError) Key() string {
	if e.Queue {
		return e.Name + repartitionRole
	}
	return e.Name + changelogRole
}

// CheckKept refuses a name in Kept that is neither the job's nor that of any of its state or its sinks.
func (g *Graph) CheckKept(app string) error {
	names := append(g.sinks(), app)
	for _, s := range g.Stores {
		names = append(names, s.Name, g.viewOf(s.Name))
	}
	for _, n := range g.Nodes {
		if n.Output != nil && n.Output.Shuffle != nil && !slices.Contains(names, n.Name) {
			names = append(names, n.Name)
		}
	}
	for _, name := range g.Kept {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no state named %q to keep%s", name, suggest.Hint(name, names))
		}
	}
	return nil
}
