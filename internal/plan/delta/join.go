package delta

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
)

// JoinKind says which rows a join gives.
type JoinKind int

// The kinds of join. Those up to Full give pairs.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
	Semi
	Anti
	Mark
)

func (k JoinKind) String() string {
	return [...]string{"inner", "left", "right", "full", "semi", "anti", "mark"}[k]
}

func (k JoinKind) pairs() bool { return k <= Full }

const left, right = 0, 1

// Join joins two inputs, many to many.
type Join struct {
	Kind JoinKind
	// Keys are for the left and the right rows. They return false for a row that can have no partner.
	Keys [2]func(Row) (key string, ok bool, err error)
	// Condition may be nil. It gives true, false or null.
	Condition, Value func(left, right Row) (Row, error)
	// Fallible says that what follows may fail on a pair, which should then not take the record's other pairs with it.
	Fallible bool
	// Timed gives each pair the later time of its rows, whichever came first. It is for an inner join of rows that are never taken back.
	Timed bool
	// Windows, if set, are those of the left and the right rows.
	Windows [2]WindowEnd
}

// A row's key in the exchange starts with one of these.
const matchable, unmatchable = "k", "n"

// Join adds j.
func (b Builder) Join(name string, j Join, lefts, rights Flow) Flow {
	var sides []graph.Outlet
	for side, in := range []Flow{lefts, rights} {
		topic := name + [...]string{"-left", "-right"}[side]
		b.Claim(topic)
		sides = append(sides, b.exchangeBy(topic, in, addressing{route: j.route(side), window: j.Windows[side]}))
	}
	return b.stateful(name, joinKind, func(t *task) operator { return &joiner{task: t, Join: j} }, sides...)
}

func (j Join) route(side int) route {
	return func(r Row) (string, Row, error) {
		switch key, ok, err := j.Keys[side](r); {
		case !ok && j.standing(side, member{}) == "":
			return "", "", err
		case !ok:
			return unmatchable + textID(r), r, err
		case side == right && !j.Kind.pairs() && j.Condition == nil: // only their number matters
			return matchable + shortKey(key), jsonval.True, err
		default:
			return matchable + shortKey(key), r, err
		}
	}
}

// member is a row as the join stores it, under its side, its key, its id and, if the join is Timed, its time.
type member struct {
	row    Row
	copies int64
	// partners counts the distinct rows of the other side for which the condition is true, and unknown those for which it is null.
	partners, unknown int64
}

func parseMember(stored []byte) (member, error) {
	p := parts{rest: stored}
	return member{copies: p.number(), partners: p.number(), unknown: p.number(), row: p.row()}, p.err
}

// count notes that a row of the other side has come, or gone if by is negative.
func (m *member) count(verdict Row, by int64) {
	switch verdict {
	case jsonval.True:
		m.partners += by
	case jsonval.Null:
		m.unknown += by
	}
}

// tracks reports whether a side's rows can have results that are no pairs.
func (j Join) tracks(side int) bool {
	return j.Kind == Full || side == right && j.Kind == Right || side == left && j.Kind != Inner && j.Kind != Right
}

// standing returns what is the other side in the result that a row has beside its pairs, or none if it has no such result.
func (j Join) standing(side int, m member) Row {
	switch {
	case !j.tracks(side):
		return ""
	case j.Kind != Mark && (m.partners > 0) == (j.Kind == Semi):
		return jsonval.Null
	case j.Kind != Mark:
		return ""
	case m.partners > 0:
		return jsonval.True
	case m.unknown > 0:
		return jsonval.Null
	}
	return jsonval.False
}

type joiner struct {
	*task
	Join
	buf []byte
}

// meeting is a change while it meets the other side's rows with its key. Its own rows are stored when that is over.
type meeting struct {
	side     int
	key      []byte
	was, now member
	time     int64
	// at is the id of the row to go on from, of which done copies have been dealt with.
	at   []byte
	done int64
}

// The last copy of a row to go, and the first to come, change what the other side counts.
func (m *meeting) lastGoes() bool   { return m.was.copies == 1 }
func (m *meeting) firstComes() bool { return m.now.row != "" && m.now.copies == 0 }

func (o *joiner) apply(side int, key []byte, c Change) error {
	if bytes.HasPrefix(key, []byte(unmatchable)) {
		return o.emit(Change{o.alone(side, member{row: c.Was}), o.alone(side, member{row: c.Now})})
	}
	m, err := o.begin(side, key, c, o.cause)
	if err != nil {
		return err
	} else if o.Fallible && o.rt.Skips() {
		return o.interrupt(m)
	}
	return o.meet(m)
}

func (o *joiner) begin(side int, key []byte, c Change, time int64) (*meeting, error) {
	m := &meeting{side: side, key: key, time: time}
	var errWas, errNow error
	m.was, errWas = o.load(m, c.Was)
	m.now, errNow = o.load(m, c.Now)
	if m.was.copies == 0 { // it is from before the join was added to the job
		m.was.row = ""
	}
	return m, cmp.Or(errWas, errNow)
}

// interrupt leaves the rest of a meeting as a chore. No other change may come between.
func (o *joiner) interrupt(m *meeting) error {
	note := appendNumbers(nil, int64(m.side), m.done, m.now.partners, m.now.unknown)
	o.hurry()
	return o.leave(nil, appendNumbers(appendTexts(appendTexts(note, m.key, m.at), m.was.row, m.now.row), m.time))
}

func (o *joiner) resume(_, note []byte) error {
	p := parts{rest: note}
	side, done, partners, unknown, key, at, c := int(p.number()), p.number(), p.number(), p.number(), p.bytes(), p.bytes(), Change{p.row(), p.row()}
	if err := cmp.Or(p.err, o.enter(key)); err != nil {
		return err
	}
	m, err := o.begin(side, key, c, p.number())
	if err := cmp.Or(p.err, err); err != nil {
		return err
	}
	m.at, m.done, m.now.partners, m.now.unknown = at, done, partners, unknown
	return o.meet(m)
}

func (o *joiner) meet(m *meeting) error {
	over := true
	if o.Kind.pairs() || m.lastGoes() || m.firstComes() {
		others := rowsOf(1-m.side, m.key)
		err := scan(o.store, kv.Range{From: slices.Concat(others, m.at), To: afterAll(others)}, func(key, stored []byte) (_ bool, err error) {
			if over, err = o.meetOne(m, key, stored); !over {
				m.at = bytes.Clone(key[len(others):])
			}
			return over, err
		})
		if err != nil {
			return err
		}
	}
	if !over {
		return o.interrupt(m)
	}
	m.was.copies--
	m.now.copies++
	return cmp.Or(o.emit(Change{o.alone(m.side, m.was), o.alone(m.side, m.now)}), o.save(m, m.was), o.save(m, m.now))
}

// meetOne emits what changes for one row of the other side. It reports false if the stride ends before that is over.
func (o *joiner) meetOne(m *meeting, key, stored []byte) (over bool, err error) {
	other, err := parseMember(stored)
	if err != nil {
		return false, err
	}
	was, now := o.verdict(m.side, m.was.row, other.row), o.verdict(m.side, m.now.row, other.row)
	after, distinct := other, Change{}
	if m.lastGoes() {
		after.count(was, -1)
		distinct.Was = was
	}
	if m.firstComes() {
		after.count(now, 1)
		distinct.Now = now
	}
	var pair, alone Change
	if o.Kind.pairs() {
		pair = Change{o.pair(m.side, m.was.row, other.row, was), o.pair(m.side, m.now.row, other.row, now)}
	}
	if side := 1 - m.side; o.standing(side, other) != o.standing(side, after) {
		alone = Change{o.alone(side, other), o.alone(side, after)}
	}
	if o.Timed {
		stored, _, _ := layout.CutTime(key[len(key)-layout.TimeSize:]) // which has the right length
		o.time = max(m.time, stored)
	}
	if pair.Was == pair.Now && alone.Was == alone.Now {
		m.done = other.copies - 1
	}
	for ; m.done < other.copies; m.done++ {
		if o.spent > Stride {
			return false, nil
		}
		o.spend(other.row)
		if err := cmp.Or(o.emit(pair), o.emit(alone)); err != nil {
			return false, err
		}
	}
	m.done = 0
	m.now.count(distinct.Now, 1)
	if _, failures := distinct.split(); !o.Kind.pairs() {
		err = o.emit(failures)
	}
	if after != other && o.tracks(1-m.side) && err == nil {
		err = o.put(key, after)
	}
	return true, err
}

// verdict returns what the condition gives for two rows, which may be a failure, or none if one is missing.
func (o *joiner) verdict(side int, own, other Row) Row {
	if own == "" {
		return ""
	} else if o.Condition == nil {
		return jsonval.True
	}
	return o.outcome(o.Condition(inOrder(side, own, other)))
}

func (o *joiner) pair(side int, own, other, verdict Row) Row {
	if verdict == jsonval.True {
		return o.outcome(o.Value(inOrder(side, own, other)))
	} else if failed(verdict) {
		return verdict
	}
	return ""
}

// alone returns the result that a row has beside its pairs, if any.
func (o *joiner) alone(side int, m member) Row {
	other := o.standing(side, m)
	if m.row == "" || other == "" {
		return ""
	}
	return o.outcome(o.Value(inOrder(side, m.row, other)))
}

func inOrder(side int, own, other Row) (l, r Row) {
	if side == left {
		return own, other
	}
	return other, own
}

// rowsOf returns the prefix of one side's rows with a key.
func rowsOf(side int, key []byte) []byte {
	return layout.AppendKey(append(make([]byte, 0, len(key)+idSize+layout.TimeSize+8), "lr"[side]), key)
}

// keyOf returns where one of a meeting's own rows is stored.
func (o *joiner) keyOf(m *meeting, r Row) []byte {
	key := appendID(rowsOf(m.side, m.key), r)
	if o.Timed {
		return layout.AppendTime(key, m.time)
	}
	return key
}

func (o *joiner) load(m *meeting, r Row) (member, error) {
	if r == "" {
		return member{}, nil
	}
	stored, err := o.store.Get(kv.Plain, o.keyOf(m, r))
	if stored == nil {
		return member{row: r}, err
	}
	return parseMember(stored)
}

func (o *joiner) save(of *meeting, m member) error {
	if m.row == "" {
		return nil
	}
	return o.put(o.keyOf(of, m.row), m)
}

func (o *joiner) put(key []byte, m member) error {
	if m.copies == 0 {
		return o.store.Put(kv.Plain, key, nil)
	}
	o.buf = appendTexts(appendNumbers(o.buf[:0], m.copies, m.partners, m.unknown), m.row)
	return o.store.Put(kv.Plain, key, o.buf)
}
