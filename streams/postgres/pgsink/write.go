package pgsink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/levada-streams/levada/internal/model/graph"
)

// mostRefused ends a transaction, since each refusal takes several statements to find.
const mostRefused = 100

// errEnough says that the receipt has been cut short, and that what has been written is to be committed.
var errEnough = errors.New("the batch ends here")

// writing is the rows of one transaction on their way into the table.
type writing struct {
	*mapping
	tx      pgx.Tx
	skips   bool
	receipt *graph.Receipt
	// refused has the causes that are new.
	refused map[int64]string
}

// write takes the rows in order.
func (w *writing) write(ctx context.Context, rows []row) (err error) {
	for len(rows) > 0 && err == nil {
		n, sent := alike(rows)
		if n == 0 {
			n, err = 1, w.refuse(rows[0], rows[0].misfit.Error())
		} else {
			err = w.try(ctx, rows[:n], sent)
		}
		rows = rows[n:]
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// try halves the rows until it has those that the database refuses on their own.
func (w *writing) try(ctx context.Context, rows []row, sent []bool) error {
	err := pgx.BeginFunc(ctx, w.tx, func(savepoint pgx.Tx) error {
		sql, args := w.statement(rows, sent)
		_, err := savepoint.Exec(ctx, sql, args...)
		return err
	})
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok || !blamesRow(refusal):
		return err
	case len(rows) == 1:
		return w.refuse(rows[0], strings.TrimSpace(fmt.Sprintf("%s (SQLSTATE %s) %s", refusal.Message, refusal.Code, refusal.Detail)))
	}
	if err := w.try(ctx, rows[:len(rows)/2], sent); err != nil {
		return err
	}
	return w.try(ctx, rows[len(rows)/2:], sent)
}

// rowCodes are the starts of the codes of errors that a row may cause: two rows for one, a bad value, a constraint,
// a view's check, a value too large for its index, and an exception from a trigger.
var rowCodes = []string{"21", "22", "23", "44", "54000", "P0"}

func blamesRow(e *pgconn.PgError) bool {
	return slices.ContainsFunc(rowCodes, func(start string) bool { return strings.HasPrefix(e.Code, start) })
}

// refuse leaves the position before a row that will end the job, so that the next run tries it again.
func (w *writing) refuse(r row, why string) error {
	cause := w.refusal(why)
	if w.receipt.Refused[r.offset] = cause; !w.skips {
		w.receipt.Next = r.offset
		return errEnough
	}
	if w.refused[r.offset] = cause; len(w.refused) == mostRefused {
		w.receipt.Next = r.offset + 1
		return errEnough
	}
	return nil
}

func (s *Sink) refusal(why string) string {
	return fmt.Sprintf("table %q in PostgreSQL refuses the row: %.500s", s.Table, why)
}
