package compiler

import (
	"slices"
	"strconv"
	"time"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/pipeline/internal/aggregate"
	"github.com/levada-streams/levada/streams"
)

// The fields that a window adds to its value.
const windowStart, windowEnd = "window_start", "window_end"

var windowKinds = []string{"tumbling", "hopping", "sliding", "session"}

// window is what a step's window field says.
type window struct {
	streams.Windows
	session, final bool
	lateTo         yamlfile.Node
}

// readWindow takes retention from the step's store, which is another way to say retain.
func readWindow(n, retention yamlfile.Node) (w window) {
	fields := n.Fields(slices.Concat(windowKinds, []string{"every", "grace", "emit", "late_to", "retain"})...)
	kind := windowKind(fields)
	size, sized := kind.PositiveDuration()
	switch every := fields.Get("every"); {
	case kind.Name == "hopping":
		advance, _ := fields.Need("every", "how far apart hopping windows start").PositiveDuration()
		if sized && advance > size {
			every.Mistake("every cannot be longer than hopping: some records would be in no window")
		}
		w.Windows = streams.Hopping(size, advance)
	case every.Exists() && kind.Exists():
		every.Mistake("every goes with hopping, not %s", kind.Name)
	case kind.Name == "sliding":
		w.Windows = streams.Sliding(size)
	case kind.Name == "session":
		w.Windows, w.session = streams.Sessions(size), true
	default:
		w.Windows = streams.Tumbling(size)
	}
	grace, stated := fields.Get("grace").Duration()
	if w.lateTo = fields.Get("late_to"); stated {
		w.Windows = w.Grace(grace)
	}
	if emit, _ := fields.Get("emit").Choice("updates", "final"); emit == "final" {
		w.Windows, w.final = w.Final(), true
	}

	retain := fields.Get("retain")
	if retain.Exists() && retention.Exists() {
		retention.Mistake("retention says the same as the window's retain: give one of them")
	} else if retention.Exists() {
		retain = retention
	}
	if keep, ok := retain.Duration(); ok {
		if keep < size+grace {
			retain.Mistake("%s cannot be shorter than %s plus grace: a window is open for that long", retain.Name, kind.Name)
		}
		w.Windows = w.Retain(keep)
	}
	return w
}

// windowKind returns the one field that gives the kind and size of the windows.
func windowKind(fields yamlfile.Fields) (kind yamlfile.Node) {
	for _, f := range fields.Given {
		if !slices.Contains(windowKinds, f.Name) {
			continue
		}
		if kind.Exists() {
			f.Mistake("a window is of one kind, and this one is already %s", kind.Name)
		} else {
			kind = f
		}
	}
	if !kind.Exists() && !fields.Unknown {
		fields.Mistake("window needs one of tumbling, hopping, sliding and session, as in window: {tumbling: 1h}")
	}
	return kind
}

func aggregateWindows(s *step, in *flow, fields aggregate.Fields) *flow {
	w := readWindow(s.fields.Get("window"), s.store.takeRetention())
	s.needTimes("a window", in.lineage)
	s.store.final = w.final
	singles := singlesOf[inWindow](in, fields, w.lateTo.Exists())
	if w.lateTo.Exists() {
		sink := s.addSink(w.lateTo)
		singles = singles.OnLate(func(late streams.Stream[Key, single[inWindow]]) {
			sink.write(in, streams.MapValues(late, func(_ Key, one single[inWindow]) (streams.Maybe[jsonval.Value], error) {
				return nullAsAbsent(Key{}, jsonval.Value(one.forLateTo.Value))
			}))
		})
	}

	add := func(_ Key, state aggregate.State, one single[inWindow]) (aggregate.State, error) {
		return fields.Merge(state, one.state)
	}
	var states streams.Table[WindowKey, aggregate.State]
	if w.session {
		states = streams.AggregateSessions(singles, s.name, w.Windows, add, fields.Merge)
	} else {
		states = streams.AggregateWindows(singles, s.name, w.Windows, add)
	}
	results := streams.MapTable(states, func(key WindowKey, state aggregate.State) (jsonval.Value, error) {
		object, err := fields.Finish(state)
		if err != nil {
			return "", err
		}
		text := append(make([]byte, 0, 256), object[:len(object)-1]...)
		text = appendBound(appendBound(text, windowStart, key.Start), windowEnd, key.End)
		return jsonval.Value(append(text, '}')), nil
	})
	made := objectOf(s.name, append(fields.Names(), windowStart, windowEnd)...)
	made[0].results = true
	return &flow{shape: isWindowed, windows: results, store: s.store, jsonKey: in.jsonKey, lineage: made}
}

// appendBound adds a further field to an object that has one already.
func appendBound(dst []byte, name string, at time.Time) []byte {
	dst = append(jsonval.AppendQuote(append(dst, ','), name), ':')
	return strconv.AppendInt(dst, at.UnixMilli(), 10)
}

// byPlainKey takes the window out of each key. The value still has its bounds.
func byPlainKey[V any](s streams.Stream[WindowKey, V]) streams.Stream[Key, V] {
	return streams.KeyBy(s, func(key WindowKey, _ V) Key { return key.Key })
}

// rowKey is the key of a table or of a windowed table.
type rowKey interface{ Key | WindowKey }

func plainKey[K rowKey](key K) Key {
	if w, ok := any(key).(WindowKey); ok {
		return w.Key
	}
	plain, _ := any(key).(Key)
	return plain
}
