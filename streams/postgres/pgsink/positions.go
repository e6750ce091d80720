package pgsink

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/levada-streams/levada/internal/model/graph"
)

const createPositions = ` (
	target text, job text, sink text, log text, partition integer,
	mode text NOT NULL,
	next_offset bigint NOT NULL,
	last_offset bigint NOT NULL DEFAULT -1,
	refused jsonb NOT NULL DEFAULT '{}',
	spellings jsonb NOT NULL DEFAULT '{}',
	closed boolean NOT NULL DEFAULT false,
	accepted boolean NOT NULL DEFAULT false,
	PRIMARY KEY (target, job, sink, log, partition)
)`

// redriven ends the name of the sink in the positions of its dead letters. No name of a user's has a colon.
const redriven = ":redrive"

// position is how far a table has come in one partition of a log.
type position struct {
	// log is the id of the repartition topic, in hexadecimal. The name of a sink in SQL ends with -postgres.
	job, sink, log string
	partition      int32
	mode           string
	// next is the offset below which all is settled, and last that of the last record among that.
	// The job commits no later offset than next to Kafka.
	next, last int64
	// refused has the causes, by offset, of the rows that may not have reached the error policy yet. They are quoted
	// in ASCII, which a database of any encoding takes.
	refused   map[int64]string
	spellings spellings
	// closed says that another log has taken the table over. Then next never moves again.
	closed bool
	// accepted is set by the user, to go on although rows are lost or may come twice. The partition's next batch clears it.
	accepted bool
}

// readPositions takes the rest of a condition, whose own arguments are from $2 on.
func (t *table) readPositions(ctx context.Context, tx pgx.Tx, condition string, args ...any) ([]position, error) {
	if !t.hasPositions {
		return nil, nil
	}
	rows, _ := tx.Query(ctx, "SELECT job, sink, log, partition, mode, next_offset, last_offset, refused, spellings, closed, accepted FROM "+
		t.positions()+" WHERE target = $1 "+condition, append([]any{t.name}, args...)...) // its error comes with the rows
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (p position, err error) {
		err = row.Scan(&p.job, &p.sink, &p.log, &p.partition, &p.mode, &p.next, &p.last, &p.refused, &p.spellings, &p.closed, &p.accepted)
		return p, err
	})
}

const isPosition = "AND job = $2 AND sink = $3 AND log = $4 AND partition = $5"

// lock returns the position of a batch, or nil. No other transaction can write for its partition from then on.
func (m *mapping) lock(ctx context.Context, tx pgx.Tx, b *graph.Batch) (*position, error) {
	found, err := m.readPositions(ctx, tx, isPosition+" FOR UPDATE", b.Job, m.nameFor(b), b.Log, b.Partition)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

func (s *Sink) nameFor(b *graph.Batch) string {
	if b.Redriven {
		return s.Name + redriven
	}
	return s.Name
}

// advance stores what has become of a batch, and forgets the refusals that no task will ask about again.
func (m *mapping) advance(ctx context.Context, tx pgx.Tx, p *position, b *graph.Batch, next int64, refused map[int64]string) error {
	maps.DeleteFunc(p.refused, func(offset int64, _ string) bool { return offset < b.Committed })
	for offset, cause := range refused {
		p.refused[offset] = strconv.QuoteToASCII(cause)
	}
	for _, r := range b.Records {
		if r.Offset < next {
			p.last = max(p.last, r.Offset)
		}
	}
	causes, _ := json.Marshal(p.refused) // texts always marshal
	spelled, _ := json.Marshal(p.spellings)
	_, err := tx.Exec(ctx, "UPDATE "+m.positions()+" SET mode = $6, next_offset = $7, last_offset = $8, refused = $9, spellings = $10, "+
		"accepted = false WHERE target = $1 "+isPosition,
		m.name, p.job, p.sink, p.log, p.partition, m.mode(), max(p.next, next), p.last, string(causes), string(spelled))
	return err
}

// history is some positions of one sink.
type history []position

func (h history) of(at graph.Place) *position {
	for i := range h {
		if h[i].log == at.Log && h[i].partition == at.Partition {
			return &h[i]
		}
	}
	return nil
}

// outcome reports whether a record was settled in one of its places, and if it was refused there, why.
func (h history) outcome(places ...graph.Place) (cause string, settled bool) {
	for _, at := range places {
		if p := h.of(at); p != nil && at.Offset < p.next {
			cause, _ = strconv.Unquote(p.refused[at.Offset]) // which gives none for a row that was written
			return cause, true
		}
	}
	return "", false
}
