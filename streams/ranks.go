package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// placeRanks makes a table of what rank emits, with each row in the task of its own key. windows is nil for a plain table.
func placeRanks(ranks *flow, windows *windowTable, values *codec, name string) *table {
	t, n := ranks.topology(), &graph.Node{Op: "Top", Name: name, Timed: windows != nil}
	var rows rows
	var placed *flow
	if windows == nil {
		placed, rows = ranks.placed(name), plainRows(t, name, ranks.key, values)
	} else {
		own := *windows
		own.final, own.users, own.updates = false, []*graph.Node{n}, windows.updates || !windows.shared
		store := t.addStore(&graph.Store{
			Name: name, Kind: "ranked windows", Layout: graph.Layout{Segments: int64(own.layout.Segments)}, Segmented: true, Answer: own.layout.Answer,
			Formats: graph.Formats{Key: own.inner.format, Value: values.format}, Meaning: meaningOf(own.inner, values),
		})
		if !own.shared {
			own.keepAfter = record.EndOfTime // a session may stay among the best for good
		}
		placed, rows = placedByInnerKey(ranks, own.windowKeys, name, false), windowRows(t, store, &own, values)
	}
	n.Stores, rows.ranked = []*graph.Store{rows.store}, true
	updates := then(placed, n, func(at scope, next emitChange) emit {
		p := &rankPlacer{
			keys: ranks.key.keyer(at), values: values.slot(), windows: rows.windows,
			results: &resultStore{at: at, values: values.slot(), store: at.Store(rows.store), needOld: *rows.needOld, next: next},
		}
		if rows.windows == nil {
			p.results.past = openPast(at, rows.store)
			return p.update
		}
		expire := rows.windows.expirer(at, rows.store)
		at.Clock(n).Advance = func() (bool, error) {
			expire()
			return true, nil
		}
		p.layout = rows.windows.layout.In(at.Layout(rows.store).Segments)
		return p.update
	})
	updates.key, updates.value = ranks.key, values
	return &table{updates, rows}
}

// rankPlacer keeps the ranked rows of one task. A row that changes its group is, for a moment, ranked by both or by neither,
// and their tasks report in any order. So it keeps what each group last said, and shows the latest.
type rankPlacer struct {
	keys    keyer
	values  slot
	windows *windowTable
	layout  layout.Windows
	results *resultStore
	buf     []byte
}

func (p *rankPlacer) update(key, value ref, s stamp) error {
	stored, err := p.keys.bytes(key, s)
	if stored == nil {
		return err
	}
	segment, claimsIn := kv.Plain, memberSegment
	if p.windows != nil {
		inner, w, err := p.windows.split(&p.keys.buf, key)
		if err != nil {
			return err
		}
		segment, p.buf = p.layout.Locate(p.buf[:0], inner, w)
		stored, claimsIn = p.buf, segment
		s.Time = min(max(s.Time, w.Start), w.End) // another session's record may have caused it
	}
	latest, err := layout.Claim(p.results.store, claimsIn, stored, *value.(*layout.Reference))
	var now ref
	if latest != nil {
		now, err = p.values.decode(latest)
	}
	if err != nil {
		return err
	}
	return p.results.set(segment, stored, key, now, s, false)
}
