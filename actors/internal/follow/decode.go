package follow

import (
	"bytes"
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
)

// decoder reads a store's log. It puts the request to a store that holds just one record's write, and so needs to know no layout.
type decoder struct {
	request query.Request
	answer  query.Answerer
	// loader is set if the log is a source's topic, whose records may be up to maxFuture ahead.
	loader    graph.Loader
	maxFuture time.Duration
}

func newDecoder(plan *graph.Plan, store *graph.Store, q query.Request) *decoder {
	d := &decoder{request: q, answer: plan.Answerer(store), maxFuture: plan.Graph.Time.MaxFuture}
	if store.Logging == graph.LogSource {
		d.loader = store.Source.Input.Decoder()
	}
	return d
}

// decode gives no Row for a record that is about none of those asked for.
func (d *decoder) decode(r *record.Record) (u query.Update, err error) {
	w := write{value: r.Value}
	if d.loader == nil {
		w.segment, w.key, err = kv.ParseLogKey(r)
	} else if w, err = d.load(r); err != nil {
		return u, nil //nolint:nilerr // the table does not take it either, and the job's error policy reports that
	}
	if w.key == nil || w.segment == kv.Metadata || err != nil {
		return u, err
	}
	if u.Deleted = w.value == nil; u.Deleted {
		w.value = layout.AppendRowHead(nil, r.Time, 0)
	}
	rows, err := d.answer(w, d.request)
	if len(rows) > 0 {
		u.Row = &rows[0]
	}
	return u, err
}

func (d *decoder) load(r *record.Record) (w write, err error) {
	defer func() {
		if p := recover(); p != nil { // in the user's serde
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	var at int64
	switch w.key, at, err = d.loader.Decode(r, false); {
	case err != nil || at == record.NoTime:
	case at < 0 || d.maxFuture > 0 && at > time.Now().Add(d.maxFuture).UnixMilli():
		w.key = nil
	default:
		w.value, err = d.loader.Row(nil, graph.Stamp{Time: at})
	}
	return w, err
}

// write is a kv.Reader of one key.
type write struct {
	segment    int64
	key, value []byte
}

func (w write) Segments() []int64 { return []int64{w.segment} }

func (w write) Get(segment int64, key []byte) ([]byte, error) {
	if segment != w.segment || !bytes.Equal(key, w.key) {
		return nil, nil
	}
	return w.value, nil
}

func (w write) Scan(r kv.Range, visit func(key, value []byte) bool) error {
	if r.Segment == w.segment && bytes.Compare(r.From, w.key) <= 0 && (r.To == nil || bytes.Compare(w.key, r.To) < 0) {
		visit(w.key, w.value)
	}
	return nil
}
