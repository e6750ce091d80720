package streams

import (
	"cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// One unit tells a right row's subscribers until it has written about this many bytes, counting
// answerOverhead for each beside its keys and value. So any number of them can be told within the memory budget.
const answersPerUnit, answerOverhead = 32 << 10, 64

// unfinishedSegment has the queue of the updates that some subscribers have yet to be told of.
const unfinishedSegment = 1

// publish is the right side of a foreign-key join. It moves requests to the tasks of r, and returns the answers in the
// tasks of the left rows: under a left row's key, in the given format, a right row's key and value.
func publish(requests *flow, r *table, values *codec, format, name string) *flow {
	t := requests.topology()
	keys := codecFor(t, requests.key)
	store := t.addStore(&graph.Store{
		Name: name + "-subscriptions", Kind: "subscriptions", Formats: graph.Formats{Key: keys.format, Value: format},
	})
	requests = shuffle(requests, referenceCodec(graph.Formats{Key: format, Value: "request"}), &graph.Shuffle{Name: store.Name, Meaning: graph.Meaning{}})

	n := &graph.Node{
		Op: "Subscriptions", Name: store.Name, Parents: []graph.Outlet{requests.out, r.flow.out}, Stores: []*graph.Store{store}, Timed: true,
	}
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		at := scopeOf(rt, n)
		p := &publisher{
			at: at, keys: keys.keyer(at), values: values, right: r.rows.lookup(at), store: at.Store(store),
			unfinished: layout.NewQueue(at.Store(store), unfinishedSegment, nil), next: fanOut[ref](next(0)),
		}
		at.Clock(n).Advance = func() (bool, error) { return p.unfinished.Drain(record.EndOfTime, at.Full, p.resume) }
		return []any{emit(p.request), emitChange(p.update)}
	}
	answers := &flow{t: t, out: graph.Outlet{Node: t.add(n)}, key: encodedAs(format), value: unchosen[layout.Reference]()}
	t.claim(name + "-answers")
	return shuffle(answers, referenceCodec(formatsOf(keys, values)), &graph.Shuffle{Name: name + "-answers", Meaning: meaningOf(keys, values)})
}

// publisher keeps, in one task, which left rows refer to each right row: the right key, escaped, and then the left one.
type publisher struct {
	at     scope
	keys   keyer
	values *codec
	right  lookUp
	store  kv.Store
	// unfinished has right keys, each with a layout.Waiting whose Key is the next subscriber's.
	unfinished *layout.Queue
	next       emit

	// left and answer are the key and the value that next gets.
	left             []byte
	answer           layout.Reference
	keyBuf, valueBuf []byte
}

func (p *publisher) request(key, value ref, s stamp) error {
	b, err := p.keys.bytes(key, s)
	if b == nil {
		return err
	}
	ask := value.(*layout.Reference)
	var subscribed []byte
	if string(ask.Value) == askSubscribe {
		subscribed = []byte{}
	}
	p.keyBuf = append(layout.AppendKey(p.keyBuf[:0], b), ask.Key...)
	known, err := p.store.Get(kv.Plain, p.keyBuf)
	if err == nil && (known == nil) != (subscribed == nil) {
		err = p.store.Put(kv.Plain, p.keyBuf, subscribed)
	}
	if err != nil || string(ask.Value) == askLeave {
		return err
	}
	right, time, err := p.right(key)
	if err != nil {
		return err
	}
	if right != nil {
		s.Time = max(s.Time, time)
	}
	if err := p.prepare(b, right); err != nil {
		return err
	}
	return p.next(&ask.Key, &p.answer, s)
}

// prepare makes the answer about a right row.
func (p *publisher) prepare(key []byte, right ref) (err error) {
	if p.answer = (layout.Reference{Key: key}); right != nil {
		p.valueBuf, err = p.values.append(p.valueBuf[:0], right)
		p.answer.Value = p.valueBuf
	}
	return err
}

func (p *publisher) update(key ref, c change, s stamp) error {
	b, err := p.keys.bytes(key, s)
	if b == nil {
		return err
	}
	unfinished, _, err := p.tell(b, c.now, nil, s)
	if unfinished {
		p.at.Recall(p.at.node)
	}
	return err
}

// tell sends a right row to its subscribers, starting at the left key from, and queues what is too much for one unit.
//
// A subscriber that cannot be told must not take the others with it when it is skipped. So it is queued too, and
// fails only as the first of a resumed unit; tell then returns the key from which the others are still to be told.
func (p *publisher) tell(key []byte, right ref, from []byte, s stamp) (unfinished bool, others []byte, err error) {
	if err := p.prepare(key, right); err != nil {
		return false, nil, err
	}
	p.keyBuf = layout.AppendKey(p.keyBuf[:0], key)
	prefix, end := len(p.keyBuf), layout.PrefixEnd(p.keyBuf)
	p.keyBuf = append(p.keyBuf, from...)
	var written int
	var bad error
	err = p.store.Scan(kv.Range{Segment: kv.Plain, From: p.keyBuf, To: end}, func(stored, _ []byte) bool {
		p.left = stored[prefix:]
		if written < answersPerUnit {
			if bad = p.next(&p.left, &p.answer, s); bad == nil {
				written += len(stored) + len(p.answer.Value) + answerOverhead
				return true
			}
			if !p.at.Skips() || from != nil && written == 0 {
				others = layout.Successor(p.left)
				return false
			}
		}
		unfinished, bad = true, p.postpone(key, p.left, s)
		return false
	})
	return unfinished, others, cmp.Or(err, bad)
}

// postpone queues the telling of a right row's subscribers, from a left key on.
func (p *publisher) postpone(key, from []byte, s stamp) error {
	return p.unfinished.Put(s.Time, key, layout.Waiting{Key: from, Headers: s.Headers()}.Append(nil))
}

// resume tells more subscribers. It sends the row as it is now, so that none hears of an older value after a newer one.
func (p *publisher) resume(e layout.Entry) error {
	rest, err := layout.ParseWaiting(e.Value)
	if err != nil {
		return err
	}
	s := stamp{Time: e.Time, PartitionTime: record.NoTime}.WithHeaders(rest.Headers)
	var others []byte
	err = p.at.Attempt(func() error {
		p.at.enter()
		key, err := p.keys.decode(e.ID)
		if err != nil {
			return err
		}
		right, _, err := p.right(key)
		if err == nil {
			_, others, err = p.tell(e.ID, right, notNull(rest.Key), s)
		}
		return err
	})
	if others == nil || err != nil {
		return err
	}
	return p.postpone(e.ID, others, s)
}
