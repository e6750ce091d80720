// Package pgsink writes the records of a repartition to a table in PostgreSQL, exactly once.
//
// Each batch is one transaction, which locks its partition's row in the table of positions, passes over the records that
// this covers, writes the rest and moves it on. So a batch may be tried again whatever became of it, and a task that has
// been replaced unawares can neither double a row nor put an older value over a newer one.
//
// Programs use package postgres. This one is for Levada's own use, and may change.
package pgsink

import (
	"errors"

	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// Sink is a table, with what is known of the rows that it is to get.
type Sink struct {
	// Name is that of the repartition, and Table is written as TABLE or SCHEMA.TABLE.
	Name, URL, Table string
	Upsert           bool

	Key, Value jsontype.Type
	// Keyed says that only its key tells a row from the others, with the bounds of its window if the rows are Windowed.
	Keyed, Windowed bool
	// KeyFields, unless it is nil, tell the rows apart, and keys go to no column. A deletion then has its row's last value.
	KeyFields []string
}

// Change is a row that is written or deleted. Key and Value are empty if it has none.
type Change struct {
	Key, Value jsonval.Value
	Deleted    bool
}

// Attach has a streams.Stream or a streams.Table written to the sink. where is the line of the user's call, if that is in Go.
func (s Sink) Attach(streamOrTable any, where string, describe func(graph.Update) (Change, error)) {
	config, err := parseURL(s.URL)
	connections := &connections{config: config}
	graph.SendBatches(streamOrTable, graph.Batched{
		Op: "ToPostgres", Name: s.Name, Where: where, Mistake: errors.Join(err, CheckTable(s.Table)),
		Encode: func(r *record.Record, u graph.Update) error {
			c, err := describe(u)
			s.pack(r, c, u)
			return err
		},
		Open: func() graph.Receiver { return newReceiver(&s, connections) },
	})
}

func (s *Sink) mode() string {
	if s.Upsert {
		return "upsert"
	}
	return "append"
}
