package streams

import (
	"cmp"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// A topic's reader keeps the last record for each key and window, and so has to hear when a correction takes a window's result away.
// The steps on the way may have given that result another key, and its key to another result. So what stands under each key and
// window is kept for as long as it can be corrected. When one of those goes, a tombstone is written, and then the others again.

const standingKind = "standing results"

func (b builder) Standing(into, stream any, name, topic string, gone any) {
	in := stream.(interface{ erased() *flow }).erased()
	into.(anyStream).become(standing(in, name, topic, gone))
}

func standing(in *flow, name, topic string, gone ref) *flow {
	t, store := in.topology(), &graph.Store{Name: name, Kind: standingKind, Segmented: true}
	var tables []string
	for _, n := range in.results() {
		if m := t.makers[n]; m.windows != nil && !m.often {
			tables, store.Layout.Segments = append(tables, m.windows.Name), max(store.Layout.Segments, m.windows.Layout.Segments)
		}
	}
	if tables == nil {
		return in
	}
	in = in.placedIf(false, name)
	n := &graph.Node{Op: "Standing", Name: name, Stores: []*graph.Store{store}}
	keys, values := codecFor(t, in.key), replacesResults(in, n)
	store.Formats = formatsOf(keys, values)
	t.addStore(store)
	return then(in, n, func(at scope, next emit) emit {
		o := &standingResults{
			keys: keys.keyer(at), values: values.slot(), store: at.Store(store), segments: layout.Segments(at.Layout(store).Segments),
			tables: tables, topic: topic, gone: gone, next: next,
		}
		clock := at.Clock(n)
		clock.Advance = func() (bool, error) {
			if clock.Safe != record.EndOfTime {
				o.store.DropBefore(o.segments.Of(clock.Safe))
			}
			return true, nil
		}
		return o.take
	})
}

// standingResults stores each result under its key and its identity, which starts with its window. A row's From is its turn.
type standingResults struct {
	keys     keyer
	values   slot
	store    kv.Store
	segments layout.Segments
	// tables names the stores of the windows whose results it follows.
	tables []string
	topic  string
	gone   ref
	next   emit
}

func (o *standingResults) take(key, value ref, s stamp) error {
	o.keys.at.enter()
	e := s.Extra()
	b, err := o.keys.encodeKey(&o.keys.buf, key, s)
	if s = s.WithoutExtra(); err != nil {
		return err
	}
	if !slices.Contains(o.tables, tableOf(e)) {
		if e.Retraction() {
			return nil
		}
		return o.next(key, value, s)
	}
	s = s.WithHeaders(record.WithWindow(s.Headers(), e.Start, e.End, o.topic))
	if b == nil {
		return o.passKeyless(key, value, e.Retracts, s)
	} else if e.Retracts {
		return o.withdraw(key, layout.AppendKey(nil, b), e, s)
	}
	row, err := o.values.append(layout.AppendRowHead(nil, s.Time, int64(e.Turn)), value)
	if err == nil {
		err = o.store.Put(o.segments.Of(e.End), append(layout.AppendKey(nil, b), e.Result...), row)
	}
	if err != nil {
		return err
	}
	return o.next(key, value, s)
}

// passKeyless has each result that is replaced taken back by its value, since no later record would stand in its place.
func (o *standingResults) passKeyless(key, value ref, retracts bool, s stamp) error {
	if !retracts {
		return o.next(key, value, s)
	}
	text, err := o.values.encode(new([]byte), value)
	if err != nil {
		return err
	}
	return o.next(key, o.gone, s.WithHeaders(record.Withdrawing(s.Headers(), text)))
}

func (o *standingResults) withdraw(key ref, prefix []byte, e *graph.Extra, s stamp) error {
	segment, id := o.segments.Of(e.End), slices.Concat(prefix, e.Result)
	stored, err := o.store.Get(segment, id)
	if stored == nil {
		return err
	}
	if row, err := layout.ParseRow(stored); err != nil || uint64(row.From) == e.Turn { // the new version has taken its place
		return err
	}
	if err := o.store.Put(segment, id, nil); err != nil {
		return err
	}
	if err := o.next(key, o.gone, s); err != nil {
		return err
	}
	window := layout.AppendWindow(prefix, layout.Window{Start: e.Start, End: e.End})
	var failure error
	err = o.store.Scan(kv.Range{Segment: segment, From: window, To: layout.PrefixEnd(window)}, func(_, stored []byte) bool {
		failure = o.repeat(key, stored, s)
		return failure == nil
	})
	return cmp.Or(failure, err)
}

func (o *standingResults) repeat(key ref, stored []byte, s stamp) (err error) {
	o.keys.at.enter()
	var value ref
	if value, s.Time, err = o.values.row(stored); err != nil {
		return err
	}
	return o.next(key, value, s)
}
