package query

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"sync"

	"github.com/levada-streams/levada/internal/model/record"
)

// Run yields every row that q matches, in order, from whichever tasks hold them. It reads a page at a time,
// so the rows are not one snapshot. observe, if not nil, is told where each page came from.
func Run(ctx context.Context, src Source, store string, q Request, observe func(Position)) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		s := Scan{Source: src, Store: store, Observe: observe}
		defer s.Close()
		err := s.Begin(ctx, q)
		for err == nil {
			var row Row
			var ok bool
			if row, ok, err = s.Next(ctx); err == nil && (!ok || !yield(row, nil)) {
				return
			}
		}
		yield(Row{}, err)
	}
}

// AskOwner asks just the task that owns q.Key, for one page.
func AskOwner(ctx context.Context, src Source, store string, q Request) (Page, error) {
	tasks, err := src.Tasks(ctx, store)
	if err != nil {
		return Page{}, err
	}
	return src.Ask(ctx, store, record.Place(q.Key, tasks), q)
}

// Scan merges the rows of a store's tasks. To put them in order it needs each task's next key, but not its value.
// So a row that is larger than a task's share of the memory stays where it is until its turn comes.
// A Scan must be closed, even if Begin fails.
type Scan struct {
	Source  Source
	Store   string
	Observe func(Position) // may be nil

	request Request
	parts   []part
	// spent is a part whose next key is not known, though it may have one.
	spent *part
	// last is the key and window of the row that was given last, once there is one.
	last  Row
	given bool
}

// part is one task's share of the answer.
type part struct {
	task     int32
	after    *Row
	reserved int // of scanMemory
	Page         // what is left of the last
}

// Begin gets a first page from each task that may hold what q asks for, starting with the owner of its key.
func (s *Scan) Begin(ctx context.Context, q Request) error {
	tasks, err := s.Source.Tasks(ctx, s.Store)
	if err != nil || !q.resume() {
		return err
	}
	owner, count := 0, tasks
	if q.Key != nil {
		if owner = int(record.Place(q.Key, tasks)); !q.Scattered {
			count = 1
		}
	}
	s.request, s.parts = q, make([]part, count)
	scanMemory.scans.Add(1)
	for i := range s.parts {
		s.parts[i] = part{task: int32((owner + i) % tasks), after: q.After}
	}
	// Many scans end after Limit rows, of which each task has only its share.
	q.Limit, q.Peek = min(q.Limit, 2*q.Limit/count+16), !q.Point()
	if count == 1 {
		err = s.fill(ctx, &s.parts[0], q)
	} else {
		err = s.fillAll(ctx, q)
	}
	for i := 0; i < count && err == nil; i++ {
		s.report(&s.parts[i])
	}
	return err
}

// fillAll asks the tasks side by side, as far as there are askers to spare, and gives up at the first error.
func (s *Scan) fillAll(ctx context.Context, q Request) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var asking sync.WaitGroup
	failed := make(chan error, len(s.parts))
	fill := func(p *part) {
		if err := s.fill(ctx, p, q); err != nil {
			failed <- err
			cancel()
		}
	}
	for i := 0; i < len(s.parts) && len(failed) == 0; i++ {
		select {
		case askers <- struct{}{}:
			asking.Go(func() {
				defer func() { <-askers }()
				fill(&s.parts[i])
			})
		default:
			fill(&s.parts[i])
		}
	}
	asking.Wait()
	close(failed)
	return <-failed
}

// HasAll reports whether the scan already holds all of its rows, in at most so many bytes.
func (s *Scan) HasAll(bytes int) bool {
	for i := range s.parts {
		if bytes -= sizeOf(s.parts[i].Rows); s.parts[i].More || bytes < 0 {
			return false
		}
	}
	return true
}

// Peek returns the key and window of the next row, or nil at the end. The result is valid until the next call.
func (s *Scan) Peek(ctx context.Context) (*Row, error) {
	p, err := s.first(ctx)
	if p == nil {
		return nil, err
	}
	return p.head(), nil
}

// Next returns the next row, or reports that there is none.
func (s *Scan) Next(ctx context.Context) (_ Row, ok bool, _ error) {
	for {
		p, err := s.first(ctx)
		if p == nil {
			return Row{}, false, err
		}
		if len(p.Rows) == 0 {
			if err := s.turn(ctx, p, false); err != nil {
				return Row{}, false, err
			}
			continue
		}
		row := p.Rows[0]
		p.Rows[0], p.Rows = Row{}, p.Rows[1:]
		if p.head() == nil && p.More {
			s.spent = p
		}
		// Between telling its next key and giving that row, a task may have got rows that the scan has passed.
		if !s.given || !s.before(&row, &s.last) {
			s.last, s.given = Row{Key: append(s.last.Key[:0], row.Key...), Start: row.Start, End: row.End}, true
			return row, true, nil
		}
	}
}

// Close gives the scan's memory back.
func (s *Scan) Close() {
	if s.parts != nil {
		scanMemory.scans.Add(-1)
	}
	for i := range s.parts {
		scanMemory.release(s.parts[i].reserved)
	}
	s.parts, s.spent = nil, nil
}

// first returns the part whose row comes next, or nil at the end.
func (s *Scan) first(ctx context.Context) (first *part, _ error) {
	if p := s.spent; p != nil {
		if err := s.turn(ctx, p, true); err != nil {
			return nil, err
		}
		s.spent = nil
	}
	var least *Row
	for i := range s.parts {
		if head := s.parts[i].head(); head != nil && (least == nil || s.before(head, least)) {
			first, least = &s.parts[i], head
		}
	}
	return first, nil
}

func (p *part) head() *Row {
	if len(p.Rows) > 0 {
		return &p.Rows[0]
	}
	return p.Next
}

// before reports whether a comes strictly before b in the scan's direction.
func (s *Scan) before(a, b *Row) bool {
	order := a.Compare(b)
	return order != 0 && (order < 0) != s.request.Reverse
}

// turn gets a part's next page. It is here that a long scan of local tasks, which seldom waits, heeds its context.
func (s *Scan) turn(ctx context.Context, p *part, peek bool) error {
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("scanning store %q: %w", s.Store, err)
	}
	q := s.request
	q.Peek = peek
	if err := s.fill(ctx, p, q); err != nil {
		return err
	}
	s.report(p)
	return nil
}

func (s *Scan) fill(ctx context.Context, p *part, q Request) (err error) {
	scanMemory.release(p.reserved)
	p.Page, p.reserved = Page{}, scanMemory.reserve(len(s.parts))
	q.After, q.Bytes = p.after, p.reserved
	if p.Page, err = s.Source.Ask(ctx, s.Store, p.task, q); err != nil {
		return err
	}
	if n := len(p.Rows); n > 0 && p.More {
		p.after = p.Rows[n-1].position() // the row is given away
	}
	unused := max(p.reserved-sizeOf(p.Rows), 0)
	p.reserved -= unused
	scanMemory.release(unused)
	return nil
}

func (s *Scan) report(p *part) {
	if s.Observe != nil {
		s.Observe(p.Position)
	}
}

// resume prepares a request whose After may lie outside its keys, which an Answerer does not expect.
// It reports whether any row can follow.
func (q *Request) resume() bool {
	if q.After == nil {
		return true
	}
	key := q.After.Key
	below, above := bytes.Compare(key, q.From) < 0, q.To != nil && bytes.Compare(key, q.To) >= 0
	if q.Key != nil {
		below, above = bytes.Compare(key, q.Key) < 0, bytes.Compare(key, q.Key) > 0
	}
	if q.Reverse {
		below, above = above, below
	}
	if below {
		q.After = nil
	}
	return !above
}
