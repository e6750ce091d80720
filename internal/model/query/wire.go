package query

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
)

// Between nodes, a question or a page is a version byte and then its fields, in order. A number is a varint.
// Bytes follow their length, which is -1 for nil.
const wireVersion = 2

// The most bytes that a node reads of each kind of message.
const (
	MaxQuestion = 256 << 10
	MaxPage     = 64 << 20
)

// The bits of a message's flags.
const (
	exact = 1 << iota
	reverse
	scattered
	stale
	resumed
	more
	standby
	peek
	hasNext
	dated
)

var errMalformed = errors.New("it is cut short or malformed")

// Question is a request on its way to the node that has a task.
type Question struct {
	Store string
	Task  int32
	Request
}

// Append appends the question's bytes to b.
func (q *Question) Append(b []byte) []byte {
	flags := flag(q.Exact, exact) | flag(q.Reverse, reverse) | flag(q.Scattered, scattered) | flag(q.Stale, stale) | flag(q.After != nil, resumed) |
		flag(q.Peek, peek) | flag(q.Dated, dated)
	b = appendNumbers(append(b, wireVersion), flags, int64(q.Task), q.Since, q.Until, int64(q.Limit), q.MaxLag, int64(q.Bytes))
	b = appendText(b, q.Store)
	b = appendKey(appendKey(appendKey(b, q.Key), q.From), q.To)
	if q.After != nil {
		b = appendNumbers(appendKey(b, q.After.Key), q.After.Start, q.After.End)
	}
	return b
}

// ParseQuestion undoes Question.Append. The keys point into b.
func ParseQuestion(b []byte) (Question, error) {
	var q Question
	r := newReader(b)
	flags := r.number()
	q.Exact, q.Reverse, q.Scattered, q.Stale = flags&exact != 0, flags&reverse != 0, flags&scattered != 0, flags&stale != 0
	q.Task, q.Since, q.Until = int32(r.within(0, math.MaxInt32)), r.number(), r.number()
	q.Limit, q.MaxLag, q.Bytes = int(r.within(1, PageRows)), r.number(), int(r.within(0, PageBytes))
	q.Peek, q.Dated, q.Store = flags&peek != 0, flags&dated != 0, string(r.bytes())
	q.Key, q.From, q.To = r.bytes(), r.bytes(), r.bytes()
	if flags&resumed != 0 {
		q.After = &Row{Key: r.key(), Start: r.number(), End: r.number()}
	}
	if err := r.end(); err != nil {
		return Question{}, fmt.Errorf("reading another node's query: %w", err)
	}
	return q, nil
}

// Append appends the page's bytes to b.
func (p *Page) Append(b []byte) []byte {
	b = slices.Grow(b, sizeOf(p.Rows)+256)
	flags := flag(p.More, more) | flag(p.Standby, standby) | flag(p.Next != nil, hasNext)
	b = appendNumbers(append(b, wireVersion), flags, int64(p.Partition), p.Offset, p.Lag)
	b = appendText(appendText(b, p.Stage), p.Node)
	if p.Next != nil {
		b = appendNumbers(appendBytes(b, p.Next.Key), p.Next.Start, p.Next.End)
	}
	b = appendNumbers(b, int64(len(p.Rows)))
	for _, row := range p.Rows {
		b = appendNumbers(appendBytes(appendBytes(b, row.Key), row.Value), row.Time, row.Start, row.End)
	}
	return b
}

// ParsePage undoes Page.Append. The rows point into b, but Next, which outlives them, does not.
func ParsePage(b []byte) (Page, error) {
	var p Page
	r := newReader(b)
	flags := r.number()
	p.More, p.Standby = flags&more != 0, flags&standby != 0
	p.Partition, p.Offset, p.Lag = int32(r.within(0, math.MaxInt32)), r.number(), r.number()
	p.Stage, p.Node = string(r.bytes()), string(r.bytes())
	if flags&hasNext != 0 && r.require(p.More) {
		p.Next = &Row{Key: slices.Clone(r.key()), Start: r.number(), End: r.number()}
	}
	p.Rows = make([]Row, r.within(flag(p.More && p.Next == nil, 1), PageRows))
	for i := range p.Rows {
		p.Rows[i] = Row{Key: r.key(), Value: r.bytes(), Time: r.number(), Start: r.number(), End: r.number()}
	}
	if err := r.end(); err != nil {
		return Page{}, fmt.Errorf("reading another node's answer: %w", err)
	}
	return p, nil
}

func flag(set bool, bit int64) int64 {
	if set {
		return bit
	}
	return 0
}

func appendNumbers(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.AppendVarint(b, n)
	}
	return b
}

func appendText(b []byte, s string) []byte { return append(appendNumbers(b, int64(len(s))), s...) }

func appendBytes(b, field []byte) []byte {
	if field == nil {
		return appendNumbers(b, -1)
	}
	return append(appendNumbers(b, int64(len(field))), field...)
}

// appendKey cuts a key that is longer than any stored. What is left compares with each of those as the whole does.
func appendKey(b, key []byte) []byte { return appendBytes(b, key[:min(len(key), kv.MaxKey+1)]) }

// reader takes a message apart. After a failure it gives zeros, and end says why.
type reader struct {
	rest []byte
	err  error
}

func newReader(b []byte) reader {
	switch {
	case len(b) == 0:
		return reader{err: errMalformed}
	case b[0] != wireVersion:
		return reader{err: fmt.Errorf("its format is version %d, and this node knows only %d; run one version of Levada on all nodes", b[0], wireVersion)}
	}
	return reader{rest: b[1:]}
}

func (r *reader) require(ok bool) bool {
	if !ok && r.err == nil {
		r.err = errMalformed
	}
	return r.err == nil
}

func (r *reader) number() int64 { return r.within(math.MinInt64, math.MaxInt64) }

func (r *reader) within(least, most int64) int64 {
	n, size := binary.Varint(r.rest)
	if !r.require(size > 0 && least <= n && n <= most) {
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) bytes() (field []byte) {
	if n := r.within(-1, math.MaxInt32); n >= 0 && r.require(n <= int64(len(r.rest))) {
		field, r.rest = r.rest[:n:n], r.rest[n:]
	}
	return field
}

func (r *reader) key() []byte {
	key := r.bytes()
	r.require(key != nil)
	return key
}

func (r *reader) end() error {
	r.require(len(r.rest) == 0)
	return r.err
}
