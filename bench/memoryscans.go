package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/web"
	"github.com/levada-streams/levada/streams"
)

const scannedTasks = 32

func rowKey(i int) string   { return fmt.Sprintf("%010d", i) }
func rowValue(i int) string { return strings.Repeat(rowKey(i), 100) }

// rangeQueries has so many clients at once each read a twentieth of a table of 1 kB rows, in the largest pages that they can ask for.
func rangeQueries(rows, clients int) memoryCase {
	return memoryCase{
		records: rows,

		workload: workload{
			name: fmt.Sprint(clients, " range queries"), partitions: scannedTasks, inputs: []string{"rows"},

			generate: func(n int) iter.Seq2[string, *record.Record] {
				return func(yield func(string, *record.Record) bool) {
					for i := range n {
						if !yield("rows", &record.Record{Key: []byte(rowKey(i)), Value: []byte(rowValue(i)), Time: firstTime}) {
							return
						}
					}
				}
			},

			levada: func(id string) *streams.Topology {
				t := streams.NewTopology()
				streams.ReadTable(t, "table", streams.Topic[string, string]{Name: id + "-rows"})
				return t
			},
		},

		query: func(ctx context.Context, url string) error {
			url += "/v1/stores/table"
			defer http.DefaultClient.CloseIdleConnections()
			if err := awaitRows(ctx, url, rows); err != nil {
				return err
			}
			group, ctx := errgroup.WithContext(ctx)
			for i, each := 0, max(rows/20, 1); i < clients; i++ {
				from := (rows - each) * i / clients
				group.Go(func() error { return checkRange(ctx, url, from, from+each) })
			}
			return group.Wait()
		},
	}
}

// awaitRows returns when the last row of every task can be queried.
func awaitRows(ctx context.Context, url string, rows int) error {
	last := map[int32]int{}
	for i := range rows {
		last[record.Place([]byte(rowKey(i)), scannedTasks)] = i
	}
	for _, i := range last {
		err := poll(ctx, func() (bool, error) {
			status, _, err := get(ctx, url+"/"+rowKey(i))
			return status == http.StatusOK, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// checkRange follows the cursor through the rows numbered from up to to.
func checkRange(ctx context.Context, url string, from, to int) error {
	url = fmt.Sprintf("%s?from=%s&to=%s&limit=%d&cursor=", url, rowKey(from), rowKey(to-1), web.MaxLimit)
	for cursor := new(""); cursor != nil; {
		status, body, err := get(ctx, url+*cursor)
		if err != nil {
			return err
		}
		var page web.Page
		if status != http.StatusOK || json.Unmarshal(body, &page) != nil {
			return fmt.Errorf("a scan got status %d: %.200s", status, body)
		}
		for _, r := range page.Records {
			if string(r.Key) != `"`+rowKey(from)+`"` || string(r.Value) != `"`+rowValue(from)+`"` {
				return fmt.Errorf("wrong output: row %d is %s=%.40s", from, r.Key, r.Value)
			}
			from++
		}
		cursor = page.Cursor
	}
	if from != to {
		return fmt.Errorf("wrong output: a scan up to row %d ended at %d", to, from)
	}
	return nil
}

func get(ctx context.Context, url string) (status int, body []byte, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return 0, nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}
