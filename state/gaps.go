package state

import (
	"bytes"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
)

// gap is a range of keys in which a scan has nothing to find: memory overrides every row of the engine or,
// within the engine, every row is deleted. Without gaps, each scan of a queue would step again over all that it has deleted.
type gap struct{ from, to []byte } // a nil to is the end of the segment

// gaps are the few that a segment's scans used last, the latest first.
type gaps []gap

const (
	maxGaps    = 32
	minGapRows = 8 // stepping over fewer is cheaper than remembering them
)

// before reports whether key lies before an end, which may be nil.
func before(key, end []byte) bool { return end == nil || bytes.Compare(key, end) < 0 }

// skip narrows r by a gap that covers its start, which it moves to the front. It reports whether there is one.
func (gs gaps) skip(r *kv.Range) (found, all bool) {
	for i, g := range gs {
		coversFrom := bytes.Compare(g.from, r.From) <= 0
		coversTo := g.to == nil || r.To != nil && bytes.Compare(r.To, g.to) <= 0
		switch {
		case coversFrom && coversTo:
			all = true
		case !r.Reverse && coversFrom && bytes.Compare(r.From, g.to) <= 0:
			r.From = g.to
		case r.Reverse && coversTo && before(g.from, r.To):
			r.To = g.from
		default:
			continue
		}
		copy(gs[1:], gs[:i])
		gs[0] = g
		return true, all
	}
	return false, false
}

// cut ends at key any gap that holds it, since memory no longer overrides that row.
func (gs gaps) cut(key []byte) {
	for i, g := range gs {
		if bytes.Compare(g.from, key) <= 0 && before(key, g.to) {
			gs[i].to = append([]byte{}, key...)
		}
	}
}

// readAroundGaps adds the engine's rows to a page of the task's scan, and remembers those that it had to step over first.
func (g *segment) readAroundGaps(p *pager, r kv.Range) error {
	found, all := g.gaps.skip(&r)
	if all {
		return nil
	}
	if err := p.readEngine(g, r, false); err != nil || !found && p.stepped < minGapRows {
		return err
	}
	var first []byte
	if len(p.fromEngine) > 0 {
		first = p.fromEngine[0].key
	}
	g.gaps.learn(r, first, found)
	return nil
}

// learn notes that a scan of r met nothing before the row at first, or nothing at all if that is nil.
// found is what skip reported, when it narrowed r.
func (gs *gaps) learn(r kv.Range, first []byte, found bool) {
	if first != nil && r.Reverse {
		r.From = append(slices.Clip(first), 0)
	} else if first != nil {
		r.To = first
	}
	from, to := append([]byte{}, r.From...), bytes.Clone(r.To)
	switch {
	case !found:
		*gs = slices.Insert((*gs)[:min(len(*gs), maxGaps-1)], 0, gap{from, to})
	case r.Reverse:
		(*gs)[0].from = from
	default:
		(*gs)[0].to = to
	}
}
