package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/query"
)

// A page ends early, with a cursor, once it has this many bytes of JSON, or fewer if its turn says so,
// or has looked at this many rows: a filtered table may hide any number.
const (
	pageBytes = 4 << 20
	pageLooks = 20_000
)

func (q *question) answer(ctx context.Context, src query.Source, t *turn) (any, error) {
	if err := q.check(ctx, src); err != nil {
		return nil, err
	}
	if q.request.Key != nil && !q.Windowed {
		return q.get(ctx, src, t)
	}
	page, err := q.page(ctx, src, t)
	// With bounds, an empty list says nothing of whether the key is there.
	r, all := q.request, query.Everything()
	if err == nil && r.Key != nil && len(page.Records) == 0 && page.Cursor == nil && r.After == nil && r.Since == all.Since && r.Until == all.Until {
		err = q.notFound(page)
	}
	return page, err
}

func (q *question) check(ctx context.Context, src query.Source) error {
	if q.Check == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	return q.Check(ctx, src, q.request)
}

func (q *question) get(ctx context.Context, src query.Source, t *turn) (any, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	q.limit, q.request.Limit = 1, 1
	owned, err := query.AskOwner(ctx, src, q.Store.Name, q.request)
	page := &Page{Readings: []Reading{Reading(owned.Position)}}
	if err == nil && len(owned.Rows) > 0 {
		_, err = q.show(page, owned.Rows[0])
	}
	if err == nil && len(page.Records) == 0 && q.Store.Scattered { // a processor may have stored it in another task than its owner
		page, err = q.page(ctx, src, t)
	}
	if err != nil {
		return nil, err
	} else if len(page.Records) == 0 {
		return nil, q.notFound(page)
	}
	return Found{page.Records[0], page.Readings}, nil
}

func (q *question) notFound(page *Page) error {
	p := problemf(NoSuchKey, "%q has no key %.100q", q.name, q.key)
	if spelt := withoutSpaces(q.key); spelt != q.key {
		p = problemf(NoSuchKey, "%q has no key %.100q; a key of several parts is spelled with no spaces, as in %.100s", q.name, q.key, spelt)
	}
	p.Readings = page.Readings
	return p
}

// withoutSpaces returns a key that is a JSON array or object as jobs store one, and any other as it is.
func withoutSpaces(key string) string {
	var compact bytes.Buffer
	if !strings.HasPrefix(key, "[") && !strings.HasPrefix(key, "{") || json.Compact(&compact, []byte(key)) != nil {
		return key
	}
	return compact.String()
}

func (q *question) page(ctx context.Context, src query.Source, t *turn) (*Page, error) {
	page, r := &Page{Records: []Record{}, Readings: []Reading{}}, q.request
	if r.To != nil && bytes.Compare(r.From, r.To) >= 0 || r.Since > r.Until && q.Windowed {
		return page, nil
	}
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	r.Scattered, r.Limit = q.Store.Scattered, min(q.limit+1, query.PageRows) // one more tells whether this is the last page
	scan := query.Scan{Source: src, Store: q.Store.Name, Observe: page.note}
	defer scan.Close()
	// Begin waits out a hand-over. It comes before the turn, so that a task that is down holds up no other scan.
	err := scan.Begin(ctx, r)
	room := pageBytes
	if err == nil && !scan.HasAll(leastPage) {
		room, err = t.await(ctx)
	}
	if err == nil {
		err = q.fill(ctx, page, &scan, room)
	}
	return page, err
}

func (q *question) fill(ctx context.Context, page *Page, scan *query.Scan, room int) error {
	var last query.Row
	for looks := 0; ; looks++ {
		if len(page.Records) >= q.limit || room <= 0 || looks >= pageLooks {
			// Several tasks of a processor may hold one key, and a cursor cannot point between their rows.
			if next, err := scan.Peek(ctx); next == nil {
				return err
			} else if next.Compare(&last) != 0 {
				page.Cursor = new(writeCursor(q.name, &last))
				return nil
			}
		}
		row, ok, err := scan.Next(ctx)
		if !ok {
			return err
		}
		size, err := q.show(page, row)
		if err != nil {
			return err
		}
		last, room = query.Row{Key: row.Key, Start: row.Start, End: row.End}, room-size
	}
}

// show adds a row to a page if it is in the table, and returns the bytes of its JSON.
func (q *question) show(page *Page, row query.Row) (size int, _ error) {
	key, value, ok, err := q.Show(row)
	if err != nil {
		return 0, fmt.Errorf("%q, key %.100q: %w", q.name, row.Key, err)
	} else if !ok {
		return 0, nil
	}
	record := Record{Key: key, Value: value, Time: row.Time}
	if q.Windowed {
		record.WindowStart, record.WindowEnd = new(row.Start), new(row.End)
	}
	page.Records = append(page.Records, record)
	return len(key) + len(value), nil
}

// note keeps the oldest reading of each task, in the order of the tasks.
func (p *Page) note(at query.Position) {
	i, seen := slices.BinarySearchFunc(p.Readings, at.Partition, func(r Reading, partition int32) int {
		return cmp.Compare(r.Partition, partition)
	})
	if !seen {
		p.Readings = slices.Insert(p.Readings, i, Reading(at))
	} else if at.Offset < p.Readings[i].Offset {
		p.Readings[i] = Reading(at)
	}
}
