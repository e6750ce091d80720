package step

import (
	"errors"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// Layout is a plan whose topics exist, with the edition of the manifest that it follows.
type Layout struct {
	*graph.Plan
	Manifest graph.Manifest
	Edition  int
	// Logs describes each topic that stores are restored from.
	Logs map[string]Log
}

// Exchange is work that takes several requests to Kafka, each chosen by the answers before it. It does no I/O.
// A driver steps through Requests, fills in each one's answer, and takes the Result. If a request fails, the driver stops.
type Exchange[T any] struct {
	script func(Ask) (T, error)
	result T
	err    error
}

// Ask yields a request, and returns once it has been answered. After an error the script must return.
type Ask func(Request) error

var errAbandoned = errors.New("the exchange was abandoned")

// NewExchange returns an exchange that follows a script, once.
func NewExchange[T any](script func(Ask) (T, error)) *Exchange[T] {
	return &Exchange[T]{script: script}
}

// Requests yields the requests in order.
func (e *Exchange[T]) Requests(yield func(Request) bool) {
	e.result, e.err = e.script(func(r Request) error {
		if !yield(r) {
			return errAbandoned
		}
		return nil
	})
}

// Result returns what came of the answers, after the last request.
func (e *Exchange[T]) Result() (T, error) { return e.result, e.err }

// Run drives the exchange with a function that waits for each answer.
func (e *Exchange[T]) Run(answer func(Request) error) (none T, _ error) {
	for r := range e.Requests {
		if err := answer(r); err != nil {
			return none, err
		}
	}
	return e.Result()
}

// Request is a pointer to one of the types below. The fields after the blank line are for its answer.
type Request interface{ request() }

// Requests about the job's topics, its group and its control topic. Each may be sent more than once.
type (
	// ReadControl reads the control topic to its end.
	ReadControl struct {
		Inputs []record.Partition

		Edition  int
		Manifest graph.Manifest
		Marks    map[record.Partition]Mark
		Lanes    []string // that may still commit
	}
	// FenceLane returns once a lane can commit nothing more for the task, and its last transaction is settled.
	FenceLane struct{ Name string }
	// ReadPurged reads the control topic to its end, for the offset before which the job needs nothing of a log.
	ReadPurged struct {
		Log record.Partition

		Before int64
	}
	// RecordPurges writes such offsets to the control topic.
	RecordPurges struct{ Before map[record.Partition]int64 }
	// DeleteRecords deletes the records before some offsets.
	DeleteRecords struct{ Before map[record.Partition]int64 }
	// ReadOffsets reads a group's committed offsets. It waits out transactions that may replace them, unless Unsettled is set.
	ReadOffsets struct {
		Group      string
		Partitions []record.Partition
		Unsettled  bool

		Offsets map[record.Partition]record.Offset
	}
	// ReadSpans reads where partitions start and end.
	ReadSpans struct {
		Partitions []record.Partition

		Spans map[record.Partition]record.Span
	}
	// ReadEnds reads the last stable offset of each partition that Stable reports, and the high watermark of the others.
	ReadEnds struct {
		Partitions []record.Partition
		Stable     func(record.Partition) bool

		Ends map[record.Partition]int64
	}
	// FindTime finds the offset of the first record at or after a time. If there is none, that is at or past the end.
	FindTime struct {
		Partition record.Partition
		At        time.Time

		Offset int64
	}
)

// Requests within a producer's transaction. Only Produce and FindRecords may be sent again when there is no answer. All of a
// producer's transactions share one epoch, so the delayed first copy of an EndTransaction could commit half of the next one.
type (
	// AddPartitions adds the partitions of some outputs to the transaction.
	AddPartitions struct{ Outputs []record.Output }
	// Produce writes the outputs.
	Produce struct {
		Outputs []record.Output

		Written []record.Written
	}
	// FindRecords asks whether anything but markers lies between two offsets.
	FindRecords struct {
		Partition record.Partition
		From, To  int64

		Found bool
	}
	// AddGroup adds the job's group to the transaction.
	AddGroup struct{}
	// AddOffsets gives the offsets that the group will have if the transaction commits.
	AddOffsets struct {
		Offsets map[record.Partition]record.Offset
	}
	// Both sends two requests side by side.
	Both struct{ A, B Request }
	// EndTransaction commits.
	EndTransaction struct{}
)

// Share offers a task's commit to its node's lane.
type Share struct {
	Commit
	// Joined is the lane that the task's committed offsets name.
	Joined string

	// Lane is the one for them to name from now on. Unless the commit is Done, the task makes it under its own id.
	Lane    string
	Done    bool
	Written []record.Written
}

func (*ReadControl) request()    {}
func (*FenceLane) request()      {}
func (*Both) request()           {}
func (*Share) request()          {}
func (*ReadPurged) request()     {}
func (*RecordPurges) request()   {}
func (*DeleteRecords) request()  {}
func (*ReadOffsets) request()    {}
func (*ReadSpans) request()      {}
func (*ReadEnds) request()       {}
func (*FindTime) request()       {}
func (*AddPartitions) request()  {}
func (*Produce) request()        {}
func (*FindRecords) request()    {}
func (*AddGroup) request()       {}
func (*AddOffsets) request()     {}
func (*EndTransaction) request() {}
