package delta

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/streams"
)

type (
	// Key is that of a table's row.
	Key = streams.Maybe[string]
	// Table is what changes become in the end.
	Table = streams.Table[Key, jsonval.Value]
)

// Placed is a view's changes, each in the task that owns its key.
type Placed struct{ out graph.Outlet }

// longestKey is in bytes. A longer one is replaced by its hash.
const longestKey = 30_000

// Place sends each row to the task of its key. If key is nil, each copy of a row gets one that is made of its hash.
func (b Builder) Place(name string, in Flow, key func(Row) (string, error)) Placed {
	if key == nil {
		return Placed{b.exchange(name, b.numberCopies(name+"-copies", in), func(numbered Row) (string, Row, error) {
			key, r, _ := strings.Cut(string(numbered), " ")
			return key, Row(r), nil
		})}
	}
	return Placed{b.exchange(name, in, func(r Row) (string, Row, error) {
		text, err := key(r)
		if len(text) > longestKey {
			text = textID(text)
		}
		return text, r, err
	})}
}

// numberCopies puts before each row its hash, a dash, the number of the copy and a space.
func (b Builder) numberCopies(name string, in Flow) Flow {
	return b.stateful(name, copiesKind, func(t *task) operator { return copies{t} },
		b.exchange(name, in, func(r Row) (string, Row, error) { return textID(r), r, nil }))
}

type copies struct{ *task }

func (copies) resume(_, _ []byte) error { return nil }

// apply is given one row only, since two have different keys.
func (o copies) apply(_ int, key []byte, c Change) error {
	numbered := func(n int64, r Row) Row { return Row(key) + "-" + Row(strconv.FormatInt(n, 10)) + " " + r }
	if c.Now != "" {
		count, err := addCount(o.store, kv.Plain, key, 1)
		return cmp.Or(err, o.emit(Change{Now: numbered(count, c.Now)}))
	}
	count, err := countAt(o.store, kv.Plain, key)
	if count == 0 {
		return err
	}
	_, err = addCount(o.store, kv.Plain, key, -1)
	return cmp.Or(err, o.emit(Change{Was: numbered(count, c.Was)}))
}

// table adds a table, whose row for a key is what next makes of the current one and a change.
func (b Builder) table(name string, in Placed, part func(Change) Change, next func(store kv.Store, key []byte, current Row, c Change) (Row, error)) (t Table) {
	n := &graph.Node{Op: graph.OnChanges, Name: name, Parents: []graph.Outlet{in.out}, AnyOrder: true}
	n.Wire = func(rt graph.Runtime, children func(int) []any) []any {
		store, set := rt.Store(n.Stores[0]), children(0)[0].(graph.Replacer)
		return []any{keyed(func(key []byte, c Change, time int64) error {
			if c = part(c); c == (Change{}) {
				return nil
			}
			rt.Current().Node = n.ID
			current, err := currentRow(store, key)
			if err != nil {
				return err
			}
			now, err := next(store, key, Row(current.Value), c)
			switch key, s := (Key{Value: string(key), OK: true}), stampAt(rt, max(time, current.Time)); {
			case err != nil:
				return err
			case now == "":
				return set(&key, nil, nil, s)
			default:
				return set(&key, nil, &now, s)
			}
		})}
	}
	b.Add(n)
	n.Stores = []*graph.Store{b.Table(&t, name, graph.Outlet{Node: n})}
	n.Stores[0].Move = withRivals(n.Stores[0].Move)
	return t
}

func currentRow(store kv.Store, key []byte) (layout.Row, error) {
	stored, err := store.Get(kv.Plain, key)
	if stored == nil {
		return layout.Row{}, err
	}
	return layout.ParseRow(stored)
}

// rivalSegment is above those that a table uses by itself. While a row moves between two tasks, its key may get the new version
// before it loses the old. The table then shows the latest, and the others wait here. So does, with a count below zero, the
// removal of a row that has been set aside as a dead letter.
const rivalSegment = 64

// View adds a table of the rows.
func (b Builder) View(name string, in Placed) Table {
	return b.table(name, in, func(c Change) Change {
		rows, _ := c.split()
		return rows
	}, nextInView)
}

func nextInView(store kv.Store, key []byte, current Row, c Change) (_ Row, err error) {
	rivals := layout.AppendKey([]byte{'r'}, []byte(shortKey(string(key))))
	count := func(r Row, by int64) (int64, error) { return addCount(store, rivalSegment, appendID(rivals, r), by, r) }
	if c.Was == current {
		current = ""
	} else if c.Was != "" {
		_, err = count(c.Was, -1)
	}
	if c.Now != "" && err == nil {
		owed, err := countAt(store, rivalSegment, appendID(rivals, c.Now))
		if owed >= 0 {
			current, c.Now = c.Now, current
		}
		if c.Now != "" && err == nil {
			_, err = count(c.Now, 1)
		}
		if err != nil {
			return "", err
		}
	}
	if current != "" || err != nil {
		return current, err
	}
	err = scan(store, kv.Range{Segment: rivalSegment, From: rivals, To: afterAll(rivals)}, func(_, stored []byte) (bool, error) {
		p := parts{rest: stored}
		if p.number() <= 0 {
			return true, p.err
		}
		current = p.row()
		_, err := count(current, -1)
		return false, cmp.Or(p.err, err)
	})
	return current, err
}

// Errors adds a table of the failures, each with how many rows have it.
func (b Builder) Errors(name string, in Placed) Table {
	return b.table(name, in, func(c Change) Change {
		_, failures := c.split()
		return failures
	}, func(_ kv.Store, _ []byte, current Row, c Change) (Row, error) {
		rows, _ := strconv.Atoi(string(current.Field("rows")))
		if rows--; c.Now != "" {
			rows += 2
		}
		if rows <= 0 {
			return "", nil
		}
		return cmp.Or(c.Now, c.Was)[1:].With("rows", Row(strconv.Itoa(rows))), nil
	})
}

// Stream takes changes that only add rows as a stream with null keys. A failure is a record error there.
func (b Builder) Stream(in Flow) (s streams.Stream[Key, jsonval.Value]) {
	n := &graph.Node{Op: "MapChanges", Parents: []graph.Outlet{in.out}}
	n.Wire = func(rt graph.Runtime, children func(int) []any) []any {
		next := children(0)[0].(graph.Replacer)
		var key Key
		var row Row
		return []any{handler(func(c Change, time int64) error {
			if row = c.Now; failed(row) {
				rt.Current().Node = n.ID
				return errors.New(row[1:].Field("error").Text())
			}
			return next(&key, nil, &row, stampAt(rt, time))
		})}
	}
	b.Add(n)
	b.Builder.Stream(&s, graph.Outlet{Node: n})
	return s
}
