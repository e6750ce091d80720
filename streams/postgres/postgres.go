// Package postgres writes a job's results to a table in PostgreSQL, exactly once.
//
//	postgres.Upsert(totals, "to-totals", postgres.Table{URL: os.Getenv("DATABASE_URL"), Name: "totals"})
//
// Only committed results are written, and each transaction also stores how far the sink has come, in the table levada_positions.
// While the database is down the rows wait in Kafka. A row that it refuses follows the topology's error policy.
// As a dead letter it is {"key":…,"value":…}, with any window_start, window_end and "deleted":true.
//
// A value's fields, as encoding/json names them, go to the columns of the same names. A value that is no struct or map goes to
// the column "value". Keys and values are taken that way whatever their serdes. Under streamtest nothing is written.
//
// If the topology has an OnError function, a refusal is final even when that function ends the job: the next run gets the same
// error for the row, until the function lets it pass. docs/reference/postgres.md has the rules for columns and for changes to a job.
package postgres

import (
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"runtime"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/postgres/pgsink"
)

// Table is one that exists.
type Table struct {
	// URL is written as postgres://USER:PASSWORD@HOST:PORT/DATABASE. No log, error or status shows its password.
	URL string
	// Name is written as TABLE or SCHEMA.TABLE, with no quotes, and in the case that the catalog has.
	Name string
}

// Append adds a row for each record of a stream. The records wait in a repartition called name.
func Append[K, V any](s streams.Stream[K, V], name string, to Table) {
	attach(s, pgsink.Sink{Name: name, URL: to.URL, Table: to.Name}, reflect.TypeFor[K](), reflect.TypeFor[V]())
}

// Upsert keeps a copy of a table, deletions included. Its changes wait in a repartition called name.
//
// The primary key holds the key: the fields of a struct by name, and any other key in its only column.
// For a windowed table it also has window_start, or window_end, or both.
func Upsert[K, V any](t streams.Table[K, V], name string, to Table) {
	attach(t, pgsink.Sink{Name: name, URL: to.URL, Table: to.Name, Upsert: true, Keyed: true}, reflect.TypeFor[K](), reflect.TypeFor[V]())
}

func attach(streamOrTable any, s pgsink.Sink, key, value reflect.Type) {
	if s.Windowed = isOfStreams(key, "Windowed"); s.Windowed {
		key = key.Field(0).Type
	}
	s.Key, s.Value = typeOf(key), typeOf(value)
	_, file, line, _ := runtime.Caller(2)
	s.Attach(streamOrTable, fmt.Sprintf("%s:%d", path.Base(file), line), func(u graph.Update) (c pgsink.Change, err error) {
		if c.Key, err = marshal(u.Key); err != nil {
			return c, fmt.Errorf("key: %w", err)
		}
		if c.Value, err = marshal(u.Value); err != nil {
			return c, fmt.Errorf("value: %w", err)
		}
		c.Deleted = u.Value == nil
		return c, nil
	})
}

func marshal(pointer any) (jsonval.Value, error) {
	if pointer == nil {
		return "", nil
	}
	text, err := json.Marshal(pointer)
	return jsonval.Value(text), err
}
