// Package step is the language between the task core and whatever drives it: events go in,
// and work to do comes out. Each kind of work names the event that answers it. If work
// fails the driver does not answer: it drops the task and opens a new one.
package step

import (
	"context"
	"log/slog"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// LeastInterval is the time between a task's commits, in milliseconds, when nothing calls for a longer one.
const LeastInterval = 31

// Setup is what a task is made from.
type Setup struct {
	Plan      *graph.Plan
	Stage     *graph.Stage
	Partition int32
	Stores    kv.Set
	// Dir is where the task may keep temporary files. Empty means the system's folder for those.
	Dir string
	// Global returns the committed data of a global table.
	Global  func(name string) kv.Reader
	Context context.Context // for user code
	Logger  *slog.Logger

	// Memory is the task's share of the node's budget, in bytes.
	Memory int64
	// CommitInterval overrides the pace of commits, unless it is zero.
	CommitInterval time.Duration
	// Turns has the task await a Turn for each commit that is not urgent, so that the node's tasks commit together.
	Turns bool
	// Room is as in Committed, for the first commit.
	Room int
	// Refusals, if set, has what the brokers will not take.
	Refusals *record.Refusals
	// Eager commits at once unless CommitInterval is set, and purges with every commit.
	Eager bool
	// FetchGap is the longest that a feed goes without a Fetched while Kafka answers. Zero means that it always answers.
	FetchGap time.Duration
	// SkipLost goes on when Kafka has deleted unread records of a repartition topic, or lost the end of a changelog.
	SkipLost bool
	// Copyable names the stores whose files the driver can copy from other nodes.
	Copyable []string
	// Run, if not nil, makes the task stop at the end of its input.
	Run *Run
}

// Run is a run to the end.
type Run struct {
	Ends map[record.Partition]int64
	// EndTime ends event time there, which closes every window.
	EndTime bool
	// Idle has every source partition fall idle there, and not only those that had nothing for the run.
	Idle bool
}

// Event is something that happened to a task.
type Event interface{ event() }

type (
	// Own makes the task the owner of its input. It is a task's first event, or follows Stand.
	Own struct{}
	// Stand makes a new task keep its stores up to date and nothing else: a standby, or a global table.
	Stand struct{}
	// Tick says that the task's deadline has come.
	Tick struct{}
	// Stop asks the task to commit and flush. It ends with Done.
	Stop struct{}
	// Resize changes the task's share of the node's memory.
	Resize struct{ Memory int64 }

	// Fenced answers Fence.
	Fenced struct{}
	// Located answers Locate.
	Located struct {
		ID      int
		Offsets map[record.Partition]record.Offset // committed by the job
		Starts  map[record.Partition]int64         // where Start says to begin, if not at the earliest offset
		Marks   map[record.Partition]Mark
		Spans   map[record.Partition]record.Span // read after Offsets
		Logs    map[string]Log
	}
	// Fetched answers Follow, again and again.
	Fetched struct {
		Feed int
		record.Fetched
	}
	// Surveyed answers Survey. Several tasks may share its maps, which may have more than they asked for.
	Surveyed struct {
		ID int
		// Before has the ends of Own and Upstream. Progress, of Upstream, was read after those, and After, of Own, last.
		// The end of a user's topic is its last stable offset, and that of a repartition its high watermark.
		// But Before may have the last stable offset for Own, which says as much of the records that can be read.
		Before, After map[record.Partition]int64
		Progress      map[record.Partition]Progress
		Offsets       map[record.Partition]record.Offset // that Progress was made from
	}
	// Turn answers AwaitTurn, with the time from which the next interval counts.
	Turn struct {
		Number int
		At     int64
	}
	// Committed answers Commit. The task owns the transaction's batches again.
	Committed struct {
		Written []record.Written
		// Room is the most bytes that a commit should hold from now on, or 0 for any number.
		Room int
	}
	// Inquired answers Inquire. Whose is empty if Kafka does not say.
	Inquired struct {
		Inquire
		Whose string
	}
	// Marked answers WriteMarks.
	Marked struct{}
	// Flushed answers Flush. A failed flush is not the end of the task.
	Flushed struct{ Err error }
	// Called answers Call. A failed call is not the end of the task.
	Called struct {
		ID     int
		Result any
		Err    error
	}
	// Wiped answers Wipe.
	Wiped struct{}
)

// Mark is the control topic's memory of an input partition that the job has begun to read.
type Mark struct {
	// Closed is where its last owner stopped, if that closed cleanly.
	Closed *record.Offset
}

// Progress is a committed offset, with its metadata. An open transaction may be about to replace it.
type Progress struct {
	Next     int64
	Metadata *Metadata
}

// ProgressOf parses offsets. One that was moved by hand has empty metadata.
func ProgressOf(offsets map[record.Partition]record.Offset) map[record.Partition]Progress {
	progress := make(map[record.Partition]Progress, len(offsets))
	for p, offset := range offsets {
		metadata, _ := ParseMetadata(offset.Metadata) // its own task reports any fault
		progress[p] = Progress{offset.Next, &metadata}
	}
	return progress
}

// Log describes a topic that stores are restored from.
type Log struct {
	ID record.TopicID
	// Tombstones is how long compaction keeps them.
	Tombstones time.Duration
}

// Work is something for the driver to do.
type Work interface{ work() }

type (
	// Fence makes this task the only one that can commit, and settles its predecessor's transaction.
	Fence struct{}
	// Locate asks where things stand in Kafka.
	Locate struct {
		ID int
		// Owner says that the task has fenced its id. Its last owner's lane must then be fenced too.
		Owner bool
		// Inputs need their offsets, marks and spans, and Logs their spans and descriptions.
		Inputs []Input
		Logs   []record.Partition
	}
	// Follow reads a partition for as long as the feed has credit, in bytes.
	Follow struct {
		Feed      int
		Partition record.Partition
		From      int64
		Credit    int
		// Paced says that the task makes nothing of the records but its next commit, and needs little time for that.
		Paced bool
		// Silence, unless it is zero, is a time without records that the task wants to hear of at once.
		Silence time.Duration
	}
	// Credit lets a feed read more.
	Credit struct{ Feed, Bytes int }
	// Unfollow ends a feed.
	Unfollow struct{ Feed int }
	// Survey asks where the task's own inputs end, and how far the tasks that write them have got with theirs.
	Survey struct {
		ID            int
		Own, Upstream []record.Partition
		// Within is how long it may be put off. It must not have begun before it was asked for.
		Within time.Duration
		// Unless, if set, has the offsets of an earlier survey. This one is put off for as long as Upstream's are the same.
		Unless map[record.Partition]record.Offset
	}
	// AwaitTurn asks when to make a commit, in place of any earlier such request. Its times are by the wall clock.
	AwaitTurn struct {
		Number int // of the commit
		// From is when it may go along with others, and Due when it should be made in any case.
		From, Due int64
		// Closing says that a window is about to close, or just has, so that even a trickle must not wait.
		Closing bool
	}
	// Commit writes one transaction.
	Commit struct {
		record.Transaction
		// Taken counts the input records that went into it.
		Number, Taken int
		// Urgent says that the task cannot go on without it, and Last that it leaves its lane with it.
		Urgent, Last bool
	}
	// WriteMarks records in the control topic that the task has opened these inputs, or closed them at an offset.
	WriteMarks struct{ Marks map[record.Partition]Mark }
	// Inquire asks whose open transaction begins at an offset. It need not be answered.
	Inquire struct {
		Partition record.Partition
		Offset    int64
	}
	// Flush writes committed state to disk, in the background.
	Flush struct{ Run func() error }
	// Call runs a user's slow function, in the background. It returns once its context has ended, which must come from the task's.
	Call struct {
		ID  int
		Run func(context.Context) (any, error)
		// Step and Headers are those of the record, and are only read.
		Step    string
		Headers []record.Header
	}
	// Wipe empties stores, before the task's next event.
	Wipe struct{ Stores []string }
	// Purge deletes records that nobody needs any more. It has no answer, and may fail.
	Purge struct{ Before map[record.Partition]int64 }
	// Replan says that a topic must be forwarded. It has no answer: the task is replaced.
	Replan struct {
		Topic  string
		Reason string
	}
	// Done is a task's last work. Err is nil after a clean Stop.
	Done struct{ Err error }
)

// Input is a partition that a task reads, or did.
type Input struct {
	Partition record.Partition
	Start     graph.Start
	// ChangesHands says that a forwarding task takes it over from the task that read it directly.
	ChangesHands bool
}

// FatalError is a failure that a new task would only meet again. It ends the job.
type FatalError struct{ Err error }

func (f FatalError) Error() string { return f.Err.Error() }
func (f FatalError) Unwrap() error { return f.Err }

// Phase is where a task is in its life.
type Phase string

// The phases of a task.
const (
	Standby   Phase = "standby"
	Restoring Phase = "restoring"
	Running   Phase = "running"
	Failed    Phase = "failed"
	Stopped   Phase = "stopped"
	// Unknown is what other nodes say of a task whose own does not answer.
	Unknown Phase = "unknown"
)

// Status is a task's account of itself.
type Status struct {
	Phase Phase
	// Lag counts the offsets still to read: of the input when running, and of the changelogs before. It is -1 until known.
	Lag     int64
	Time    int64
	Waiting string
	// DiskFailure says why state cannot be written, while it cannot.
	DiskFailure string
	// Drained says that a run to the end has nothing left to do here, as far as the task knows.
	Drained bool
	// Settled says that a task which is closing will commit nothing more.
	Settled bool
	// Restored is how much of its logs a standby or a restoring task has replayed since it opened, from 0 to 1.
	// While it copies a file from a peer, it is how much of that has arrived.
	Restored float64
	Counters [graph.Counters]int64
}

func (Own) event()       {}
func (Stand) event()     {}
func (Tick) event()      {}
func (Stop) event()      {}
func (Resize) event()    {}
func (Fenced) event()    {}
func (Located) event()   {}
func (Fetched) event()   {}
func (Surveyed) event()  {}
func (Turn) event()      {}
func (Committed) event() {}
func (Marked) event()    {}
func (Inquired) event()  {}
func (Flushed) event()   {}
func (Called) event()    {}
func (Wiped) event()     {}

func (Fence) work()      {}
func (Locate) work()     {}
func (Follow) work()     {}
func (Credit) work()     {}
func (Unfollow) work()   {}
func (Survey) work()     {}
func (AwaitTurn) work()  {}
func (Commit) work()     {}
func (WriteMarks) work() {}
func (Flush) work()      {}
func (Inquire) work()    {}
func (Call) work()       {}
func (Wipe) work()       {}
func (Purge) work()      {}
func (Replan) work()     {}
func (Done) work()       {}

// NearClose is for how many milliseconds before and after a window closes a trickle commits as often as any other load.
const NearClose = 500
