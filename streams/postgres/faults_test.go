//go:build unix

package postgres_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/apachekafka"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	pgserver "github.com/levada-streams/levada/internal/testing/postgres"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/pipeline"
)

var kills = flag.Int("kills", 4, "how often the node is killed")

const ledgerTables = `
CREATE TABLE payments (id int, account text, amount numeric CHECK (id % 97 <> 0));
CREATE TABLE totals (account text PRIMARY KEY, n int, total numeric);` + rising

const ledgerJob = `
app: APP
on_error: {dead_letter: APP-dead}
sources:
  APP-in: {}
steps:
  - to: {postgres: URL, table: payments, mode: append}
  - key_by: value.account
  - name: sums
    aggregate: {n: {count: true}, total: {sum: value.amount}}
  - to: {postgres: URL, table: totals, mode: upsert}
`

// ledger is a job on Kafka that writes a table in each mode. The table of payments refuses one in 97.
type ledger struct {
	*database
	kafka     *rig.Rig
	brokers   []string
	app, file string
	paid      atomic.Int64
}

func newLedger(db *database) *ledger {
	l := &ledger{database: db, brokers: kafkatest.Brokers(db.t), app: kafkatest.Name(db.t)}
	l.kafka, l.file = rig.New(db.t, l.brokers), db.save("job.yaml", strings.ReplaceAll(ledgerJob, "APP", l.app))
	_, err := l.kafka.CreateTopic(db.t.Context(), l.app+"-in", 3, map[string]string{"retention.ms": "-1"})
	rig.Must(db.t, err)
	return l
}

// pay writes the next payments, whose accounts and amounts follow from their ids.
func (l *ledger) pay(n int64) error {
	batch, first := new(record.Batch), l.paid.Load()
	for id := first; id < first+n; id++ {
		value := fmt.Appendf(nil, `{"id":%d,"account":"a%d","amount":%d.%02d}`, id, id%50, id%1000, id%100)
		batch.Append(&record.Record{Key: fmt.Append(nil, id), Value: value, Time: 1e12})
	}
	_, err := l.kafka.Append(l.t.Context(), record.Output{Partition: record.Partition{Topic: l.app + "-in", Index: int32(first / n % 3)}, Batch: batch})
	l.paid.Add(n)
	return err
}

// flow pays 1,000 times a second until stop is called.
func (l *ledger) flow() (stop func()) {
	ctx, cancel := context.WithCancel(l.t.Context())
	ended := make(chan error, 1)
	go func() {
		var err error
		for tick := time.Tick(20 * time.Millisecond); err == nil && ctx.Err() == nil; <-tick {
			err = l.pay(20)
		}
		ended <- err
	}()
	return func() {
		cancel()
		rig.Must(l.t, <-ended)
	}
}

func (l *ledger) open(config actors.Config) *actors.App {
	l.t.Helper()
	topology, err := pipeline.Load(l.file)
	rig.Must(l.t, err)
	config.ID, config.Brokers, config.Dir = l.app, l.brokers, l.t.TempDir()
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	app, err := actors.New(topology, config)
	rig.Must(l.t, err)
	return app
}

// check runs the job to its end. Each payment must then be in its total, and in either the table of payments or the dead letters, once.
func (l *ledger) check() {
	l.t.Helper()
	rig.Must(l.t, l.open(actors.Config{UntilEnd: true}).Run(l.t.Context()))
	paid := fmt.Sprintf("(SELECT id, 'a' || id %% 50 AS account, id %% 1000 + id %% 100 / 100.0 AS amount FROM generate_series(0, %d) id) paid", l.paid.Load()-1)
	for table, want := range map[string]string{
		"payments": "SELECT * FROM " + paid + " WHERE id % 97 <> 0",
		"totals":   "SELECT account, count(*), sum(amount) FROM " + paid + " GROUP BY 1",
	} {
		l.expect(fmt.Sprintf("(SELECT 'extra', * FROM (TABLE %s EXCEPT ALL %s) d) UNION ALL (SELECT 'missing', * FROM (%[2]s EXCEPT ALL TABLE %[1]s) d)", table, want))
	}
	l.expect("TABLE faults")
	dead, seen := record.Partition{Topic: l.app + "-dead"}, map[string]bool{}
	spans, err := l.kafka.Spans(l.t.Context(), dead)
	rig.Must(l.t, err)
	rig.Must(l.t, l.kafka.Read(l.t.Context(), dead, 0, spans[dead].End, func(r *record.Record) error {
		if seen[string(r.Key)] {
			return fmt.Errorf("payment %s has two dead letters", r.Key)
		}
		seen[string(r.Key)] = true
		return nil
	}))
	rig.Equal(l.t, int64(len(seen)), (l.paid.Load()+96)/97)
	l.t.Logf("%d payments, of which %d were refused", l.paid.Load(), len(seen))
}

// progress has the rows that each table has had.
func (l *ledger) progress() (appended, upserted int) {
	rig.Must(l.t, l.conn.QueryRow(l.t.Context(), "SELECT (SELECT count(*) FROM payments), (SELECT coalesce(sum(n), 0) FROM totals)").Scan(&appended, &upserted))
	return appended, upserted
}

// awaitAll returns once both tables have about as much as has been paid by now.
func (l *ledger) awaitAll() {
	l.t.Helper()
	paid := int(l.paid.Load())
	kafkatest.Wait(l.t, "the tables to catch up", func() bool {
		appended, upserted := l.progress()
		return appended >= paid-(paid+96)/97 && upserted >= paid && appended > 0
	})
}

// node is the job in a process of its own.
type node struct {
	*apachekafka.Process
	log bytes.Buffer
}

func (l *ledger) start(dir string) *node {
	self, err := os.Executable()
	rig.Must(l.t, err)
	n, cmd := new(node), exec.Command(self, l.file, l.app, dir, strings.Join(l.brokers, ","))
	cmd.Env, cmd.Stderr = append(os.Environ(), asNode+"=1"), &n.log
	n.Process, err = apachekafka.Spawn(cmd)
	rig.Must(l.t, err)
	l.t.Cleanup(func() {
		if n.Kill(); l.t.Failed() {
			l.t.Log(n.log.String())
		}
	})
	return n
}

// kill fails the test if the node has ended by itself.
func (n *node) kill(t *testing.T) {
	t.Helper()
	n.Kill()
	mentions(t, n.Wait(), "killed")
}

func TestTheTablesAreExactThroughKills(t *testing.T) {
	l := newLedger(newDatabase(t, ledgerTables))
	seed := rand.Uint64()
	t.Log("seed", seed)
	moments, dir, stop := rand.New(rand.NewPCG(seed, 1)), t.TempDir(), l.flow()
	for kill := range *kills {
		// Most are killed some polls after both tables have moved. One in five is killed while it starts, and some lose their disks.
		appended, upserted := l.progress()
		n, polls := l.start(dir), 1+moments.IntN(10)
		kafkatest.Wait(t, "the moment to kill the node", func() bool {
			if a, u := l.progress(); kill%5 == 2 || a > appended && u > upserted {
				polls--
			}
			return polls == 0
		})
		if n.kill(t); kill%10 == 9 {
			dir = t.TempDir()
		}
	}
	stop()
	l.check()
}

func TestAFrozenNodeNeitherHoldsItsSuccessorUpNorWritesWhenItWakes(t *testing.T) {
	l := newLedger(newDatabase(t, ledgerTables))
	old, stop := l.start(t.TempDir()), l.flow()
	l.awaitAll()

	// It is frozen in the middle of a transaction, with its position locked.
	blocker := &database{t: t, url: l.url}
	blocker.connect()
	blocker.exec("BEGIN; LOCK payments, totals IN SHARE MODE")
	kafkatest.Wait(t, "a batch to wait for the lock", func() bool {
		return l.count("pg_locks WHERE NOT granted AND relation IN ('payments'::regclass, 'totals'::regclass)") > 0
	})
	rig.Must(t, syscall.Kill(old.PID(), syscall.SIGSTOP))
	blocker.exec("COMMIT")

	successor := l.start(t.TempDir())
	l.awaitAll()
	rig.Must(t, syscall.Kill(old.PID(), syscall.SIGCONT))
	woken := l.paid.Load()
	kafkatest.Wait(t, "more payments", func() bool { return l.paid.Load() > woken+1000 })
	stop()
	l.awaitAll()
	old.kill(t)
	successor.kill(t)
	l.check()
}

func TestWhileTheDatabaseIsDownStatusSaysSoAndNothingIsLost(t *testing.T) {
	pgserver.Need(t)
	t.Parallel()
	server, err := pgserver.Start(false)
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, server.Close()) })
	db := newDatabaseOn(t, server, ledgerTables)
	db.url = strings.Replace(db.url, "postgres@", "postgres:hunter2@", 1)
	l, log := newLedger(db), new(bytes.Buffer)
	app := l.open(actors.Config{Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	ctx, cancel := context.WithCancel(t.Context())
	ended, stop := make(chan error, 1), l.flow()
	go func() { ended <- app.Run(ctx) }()
	l.awaitAll()

	rig.Must(t, server.Crash())
	var status string
	kafkatest.Wait(t, "status to name the outage", func() bool {
		status = fmt.Sprint(app.Status(ctx), app.Tasks())
		return strings.Contains(status, `table "totals" in PostgreSQL: failed to connect`)
	})
	rig.Must(t, server.Resume())
	db.connect()
	stop()
	l.awaitAll()
	cancel()
	rig.Must(t, <-ended)
	if mentions(t, log, "in PostgreSQL"); strings.Contains(status+log.String(), "hunter2") {
		t.Errorf("the password is in:\n%s\n%s", status, log)
	}
	l.check()
}

func TestARebuildNeedsAnEmptyTableAndFillsIt(t *testing.T) {
	l := newLedger(newDatabase(t, ledgerTables))
	rig.Must(t, l.pay(200))
	l.check()
	rebuild := actors.Config{UntilEnd: true, Rebuild: []string{"postgres.totals"}}
	mentions(t, l.open(rebuild).Run(t.Context()), "empty the table")
	l.exec("TRUNCATE totals")
	rig.Must(t, l.open(rebuild).Run(t.Context()))
	rig.Must(t, l.pay(10))
	l.check()
}

func TestARescaleAndARestoreKeepTheTablesExact(t *testing.T) {
	l := newLedger(newDatabase(t, ledgerTables))
	ctx, backup := t.Context(), t.TempDir()
	n, stop := l.start(t.TempDir()), l.flow()
	l.awaitAll()
	n.kill(t) // with rows in the tables whose offsets Kafka does not have yet
	stop()

	l.file = l.save("job.yaml", strings.ReplaceAll(strings.Replace(ledgerJob, "- name: sums", "- name: sums\n    store: {tasks: 2}", 1), "APP", l.app))
	rig.Must(t, l.open(actors.Config{}).Rescale(ctx, actors.StateOptions{}))
	rig.Must(t, l.open(actors.Config{}).Backup(ctx, backup, actors.StateOptions{}))
	restore := func() {
		_, err := l.open(actors.Config{}).Reset(ctx, actors.ResetOptions{})
		rig.Must(t, err)
		rig.Must(t, l.open(actors.Config{}).Restore(ctx, backup, actors.StateOptions{}))
	}
	restore()
	rig.Must(t, l.pay(100))
	l.check()

	restore()
	mentions(t, l.open(actors.Config{UntilEnd: true}).Run(ctx), "after the backup")
}
