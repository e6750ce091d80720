package graph

import (
	"context"
	"log/slog"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// MaxRecord is the most bytes of key, value and headers in a record that Levada writes.
// It leaves room for framing under Kafka's default limit of 1 MiB.
const MaxRecord = 1_000_000

// MaxTop is the most rows that a top keeps of a group.
const MaxTop = 1000

// Runtime is what a task offers its operators. Only the task's goroutine uses it.
//
// Work is done in units, each of which happens whole or not at all: one input record is a
// unit, and so is each call of Attempt. A failed unit's writes and outputs are taken back,
// but not an operator's own variables: those may only be hints that are safe when stale.
type Runtime interface {
	Store(s *Store) kv.Store
	// Shared returns what the task's operators share under a key. The first to ask for it makes it.
	Shared(key any, create func() any) any
	// Global reads the node's copy of a global table.
	Global(s *Store) kv.Reader
	// Sink writes to a user's topic that the node's Output lists.
	Sink(topic string) Sink
	// Shuffle writes r to the task that owns its key.
	Shuffle(s *Shuffle) func(r *record.Record, s Stamp) error
	// Park writes a record that is too late for the current step to the job's topic for those.
	Park(r *record.Record, cause string)
	// ParkKeyless writes the unit's input record there, once, because it gives the step no key. If the unit has none, it writes r.
	ParkKeyless(r *record.Record)
	// Layout returns how a store was laid out when the job first had it.
	Layout(s *Store) Layout
	// Dropped returns the store's Entry.Dropped.
	Dropped(s *Store) [][]string
	// Abort ends the job with err, whatever the error policy. The operator returns what it gives.
	Abort(err error) error

	// Clock returns the clock of a Timed node, and nil for any other.
	Clock(n *Node) *Clock
	// Recall has a Timed node's Advance run again before the next record, although its time has not moved.
	Recall(n *Node)
	// Alarm registers a wall-clock alarm. Its owner may change At at any time.
	Alarm(a *Alarm)
	// Attempt runs work that no input record set off as a unit, under the error policy. Writes made
	// before the call are kept whatever happens. An error from it ends the task. Units do not nest.
	Attempt(work func() error) error
	// Waits registers an operator whose records wait. AttemptWaiting is Attempt for the work of one such record, which can have a dead letter.
	Waits(n *Node, w Waiter)
	AttemptWaiting(n *Node, work func() error) error
	// Keep has the unit's writes to stores so far stay, even if it then fails. None of them may depend on its record.
	Keep()
	// Full reports that the task must commit before it does much more.
	Full() bool
	// Weight returns about how many bytes of output and state the task has yet to commit.
	Weight() int
	// Unit returns a number that differs from one unit of work to the next.
	Unit() int
	// Skips reports whether a failed unit may be skipped.
	Skips() bool
	// Irreversible says that the current unit cannot be taken back: if it fails, the open interval is not committed. It is for a job that never Skips.
	Irreversible()
	// Spare returns about how many bytes the task's operators may hold between them, outside its stores, until the next commit.
	Spare() int

	// Redrives reports whether dead letters may be fed back.
	Redrives() bool
	// Answer returns the outcome of the current record's call, to the child of a shuffle that has an Async.
	Answer() (any, error)

	Current() *Current
	Count(c Counter)
	// Now is the wall clock, as of the event being handled.
	Now() int64
	Partition() int32
	// Sender is the Stamp.From of a record that the task makes.
	Sender() int32
	// MayHold reports whether a record with this key may be in this task: the task owns the key, or keeps no state.
	MayHold(key []byte) bool
	Context() context.Context
	Logger() *slog.Logger
	// OnStart runs f once all operators are wired, and OnClose when the task stops.
	OnStart(f func() error)
	OnClose(f func())
}

// Sink is a user's topic.
type Sink interface {
	Partitions() int
	// Write copies r to a partition. Given -1 it places r as Java's producer does.
	Write(partition int32, r *record.Record) error
}

// Source turns the records of one input partition into typed ones.
type Source interface {
	// Decode decodes r and holds the result for Emit; r stays valid until then. It returns the key's
	// canonical bytes, valid as long, or nil for a null key; and the event time, or record.NoTime if r is a
	// deletion whose time cannot be known. A settled record already has its final key and time.
	Decode(r *record.Record, settled bool) (key []byte, at int64, err error)
	// Emit passes the decoded record on.
	Emit(s Stamp) error
}

// Unwrapper is the Source of an Input that Unwraps.
type Unwrapper interface {
	// Unwrapped returns the value that the decoded record has once it is settled. It is valid until the next call.
	Unwrapped() ([]byte, error)
}

// Loader is the Source of a table that can be filled straight from its topic.
type Loader interface {
	Source
	// Row appends the stored form of the decoded record to dst, or returns nil for a deletion.
	Row(dst []byte, s Stamp) ([]byte, error)
}

// Current says what a task is working on.
type Current struct {
	// Node is the id of the operator whose own code ran last. It is blamed for a failure.
	Node int
	// Input and Offset are those of the record being processed; Input is nil within Attempt.
	Input  *record.Partition
	Offset int64
	// Origin stands for the topic, partition and offset that the record first came from, where the stage takes records in order.
	Origin int64
	// Overslept says that its partition was dormant until after the record's time, so that state may have been dropped without it.
	Overslept bool
	// Lasting says that the row which is being passed on as a change will never be taken back.
	Lasting bool
}

// BlamedError is a failure that surfaced after its record was processed.
type BlamedError struct {
	At  Current
	Err error
}

func (b *BlamedError) Error() string { return b.Err.Error() }
func (b *BlamedError) Unwrap() error { return b.Err }

// Clock is an operator's event time. It never goes back, restarts included. It moves between
// records, after the record that moved it. Above a node with Timers, it also moves to just before that record.
type Clock struct {
	// Time is the watermark, by which results are emitted. It starts at record.NoTime, and is record.EndOfTime once time is ended.
	Time int64
	// Safe is the time by which state is dropped. No source partition is behind it, not even one that is idle or
	// has only leapt ahead, unless it has been idle for a day. It is never after Time.
	Safe int64
	// Earliest, if set, stands in for the node's Hold. Given Time, it returns the earliest time of a result that has yet to
	// be emitted. Given Safe and true, it returns that of one which may yet be corrected.
	Earliest func(now int64, corrections bool) int64
	// Advance, if the operator sets it, emits what is due at Time. It runs outside any unit, once when the
	// task starts and whenever Time or Safe has moved, so it must be cheap when nothing is due. When the task is Full it may
	// return false: it is then called again before any record, perhaps after a restart, so its progress must be in a store.
	Advance func() (done bool, err error)
	// Flush, if set, emits all that the operator holds, before each commit and outside any unit.
	// Time then passes the operator only at commits.
	Flush func() error
	// Settle, if set, stores what the operator has put off, before each commit and outside any unit. It emits nothing.
	Settle func() error
	// Release, if set, emits all that the operator holds, outside any unit. It runs before each commit, and
	// before a Time of ReleaseAt or later is passed on. So time need not wait for a commit, as it does with Flush.
	Release   func() error
	ReleaseAt int64
	// Tied reports whether a record of exactly Time may yet come that goes before one which has: several source partitions are busy.
	Tied func() bool
	// Reached returns the greatest time of any source partition, once Time has ended. It is for an operator that reads a repartition.
	Reached func() int64
	// Shuffled says that some of the operator's records come through a repartition or by forwarding.
	Shuffled bool
}

// Alarm rings, outside any unit, once the wall clock has reached At.
type Alarm struct {
	At   int64 // record.EndOfTime for never
	Ring func() error
}

// Counter names something that a task counts.
type Counter int

// What tasks count.
const (
	Processed Counter = iota
	Skipped
	DeadLetter
	Late
	Parked
	Duplicate
	Superseded
	Missed
	NullKey
	NullValue
	Forwarded
	Written
	Restored
	Commits
	Counters // how many there are
)

func (c Counter) String() string {
	return [Counters]string{
		"processed", "skipped", "dead_letter", "late", "parked", "duplicate", "superseded", "missed",
		"null_key", "null_value", "forwarded", "written", "restored", "commits",
	}[c]
}
