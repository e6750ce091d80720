package pgsink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/step"
)

// begin starts a batch's transaction. The timeouts free its position for the next owner if the node freezes; servers before
// version 17 have only the first. A deferred constraint would fail the commit, and no one row could be blamed. A commit
// that the server may yet lose must not be taken for done.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL idle_in_transaction_session_timeout = '5s';
SELECT set_config('transaction_timeout', '40s', true) WHERE current_setting('transaction_timeout', true) IS NOT NULL;
SET CONSTRAINTS ALL IMMEDIATE;
SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
SET LOCAL TimeZone = 'UTC'`

// readOnly is the code of the error that a standby gives.
const readOnly = "25006"

// mostRows is more than any batch has.
const mostRows = 1 << 16

// receiver implements graph.Receiver.
type receiver struct {
	*Sink
	connections *connections
	pool        *pgxpool.Pool // nil if unopened says why
	unopened    error
	life        context.Context
	end         context.CancelFunc

	// fitted says that the table has been found to fit. A mismatch after that is waited out, as one in the middle of a migration.
	fitted bool
	// room is how many rows a transaction may take. It shrinks with each failure, in case they took too long.
	room int
}

func newReceiver(s *Sink, c *connections) *receiver {
	r := &receiver{Sink: s, connections: c, room: mostRows}
	r.pool, r.unopened = c.share()
	r.life, r.end = context.WithCancel(context.Background())
	return r
}

func (r *receiver) Close() {
	if r.end(); r.unopened == nil {
		r.connections.release()
	}
}

func (r *receiver) Receive(ctx context.Context, b *graph.Batch) (graph.Receipt, error) {
	if b.Redriven && r.Upsert {
		return r.refuseAll(b), nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.life, cancel)()

	var receipt *graph.Receipt
	var err error
	if r.unopened != nil {
		err = hopelessError{r.unopened}
	}
	for receipt == nil && err == nil {
		err = pgx.BeginTxFunc(ctx, r.pool, pgx.TxOptions{BeginQuery: begin}, func(tx pgx.Tx) (err error) {
			receipt, err = r.receive(ctx, tx, b)
			return err
		})
	}
	if err == nil {
		r.room = min(2*r.room, mostRows)
		return *receipt, nil
	}
	r.room = max(min(r.room, len(b.Records))/2, 1)
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == readOnly {
		r.pool.Reset() // the URL may lead to another server by now
	}
	if errors.As(err, new(*pgconn.ConnectError)) {
		err = r.notConnected(err)
	}
	if err = fmt.Errorf("table %q in PostgreSQL: %w", r.Table, err); errors.As(err, new(hopelessError)) {
		err = step.FatalError{Err: fmt.Errorf("sink %q: %w", r.Name, err)}
	}
	return graph.Receipt{}, err
}

// The codes with which a server refuses a login.
const badLogin, badPassword, noDatabase, notAllowed = "28000", "28P01", "3D000", "42501"

// notConnected ends the job if the server has refused the login. A database that closes its doors later may be under repair.
func (r *receiver) notConnected(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		if code := refusal.Code; code == badLogin || code == badPassword || !r.fitted && (code == noDatabase || code == notAllowed) {
			return hopeless("the server refuses the login; check the user, the password and the database in the URL: %w", onOneLine(err))
		}
	}
	return onOneLine(err)
}

// onOneLine is for a failure to connect, which has a line for each attempt, often the same. The top of the page shows only an error's first line.
func onOneLine(err error) error {
	lines := slices.Compact(strings.Split(err.Error(), "\n\t"))
	return errors.New(strings.Replace(strings.Join(lines, "; "), ":; ", ": ", 1))
}

// refuseAll is for dead letters that are fed back to an upsert. The table does not say whether their keys have changed since.
func (r *receiver) refuseAll(b *graph.Batch) graph.Receipt {
	receipt := graph.Receipt{Next: b.To, Refused: map[int64]string{}}
	for _, record := range b.Records {
		receipt.Refused[record.Offset] = r.refusal("it has been fed back, and might replace a later value of its key; to write the rows again, rebuild " + r.Name)
	}
	return receipt
}

// receive is one transaction. It gives no receipt if it has only made the batch's position, which has to outlast any error that follows.
func (r *receiver) receive(ctx context.Context, tx pgx.Tx, b *graph.Batch) (*graph.Receipt, error) {
	t, err := describe(ctx, tx, r.Table)
	if err != nil {
		return nil, err
	}
	m, err := fit(r.Sink, t)
	if err != nil && !r.fitted {
		return nil, hopelessError{err}
	} else if err != nil {
		return nil, err
	}
	r.fitted = true
	at, err := m.lock(ctx, tx, b)
	if err != nil {
		return nil, err
	} else if at == nil {
		return nil, m.claim(ctx, tx, b)
	}
	if err := m.check(at, b); err != nil {
		return nil, err
	}
	var known history
	if slices.ContainsFunc(b.Records, func(p graph.Parcel) bool { return p.Former != nil }) {
		if known, err = m.readPositions(ctx, tx, "AND job = $2 AND sink = $3 AND closed", b.Job, r.Name); err != nil {
			return nil, err
		}
	}
	rows, receipt := r.unsettled(m, b, append(known, *at))
	if err := m.keepSpellings(ctx, tx, at, rows); err != nil {
		return nil, err
	}
	w := writing{mapping: m, tx: tx, skips: b.Skips, receipt: receipt, refused: map[int64]string{}}
	if err := w.write(ctx, rows); err != nil {
		return nil, err
	}
	return receipt, m.advance(ctx, tx, at, b, receipt.Next, w.refused)
}

// unsettled returns the rows that are yet to be written, and the receipt for the case that all of those are.
func (r *receiver) unsettled(m *mapping, b *graph.Batch, known history) ([]row, *graph.Receipt) {
	receipt := &graph.Receipt{Next: b.To, Refused: map[int64]string{}}
	rows, values := make([]row, 0, min(len(b.Records), r.room)), make([]jsonval.Value, len(m.columns))
	for _, record := range b.Records {
		cause, settled := known.outcome(record.Former...)
		if !settled {
			cause, settled = known.outcome(graph.Place{Log: b.Log, Partition: b.Partition, Offset: record.Offset})
		}
		switch {
		case cause != "":
			receipt.Refused[record.Offset] = cause
		case settled:
		case len(rows) == r.room:
			receipt.Next = record.Offset
			return rows, receipt
		default:
			rows = append(rows, m.rowOf(record.Offset, parseParcel(record.Value), values))
		}
	}
	return rows, receipt
}
