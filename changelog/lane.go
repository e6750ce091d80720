package changelog

import (
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

const (
	// aloneFrom is the size of output that is worth a transaction of its own, which runs beside the others.
	aloneFrom = 2 << 20
	// mostMetadata keeps a transaction's offsets well within the one batch that Kafka stores them in.
	mostMetadata = 256 << 10
	// reopenAfter is how many milliseconds pass before a lane that could not be opened is tried again.
	reopenAfter = 10_000
	// Kafka forgets a transactional id that is not used. So each task commits alone every renewEvery, and one in renewGap.
	renewEvery, renewGap = 3600_000, 100
)

// LaneEvent is something that a Lane learns.
type LaneEvent interface{ laneEvent() }

type (
	// Queued says that a task awaits a turn.
	Queued struct {
		Task graph.TaskID
		step.AwaitTurn
	}
	// Offered brings a task's commit. It is answered with Answer.
	Offered struct {
		Task  graph.TaskID
		Share *step.Share
	}
	// Gone says that a task has ended. If it has a commit in flight, that is still answered.
	Gone struct{ Task graph.TaskID }
	// Opened answers Open.
	Opened struct{ Err error }
	// Sent answers Send. Failed is the request that failed, if one did.
	Sent struct {
		Written []record.Written
		Failed  step.Request
		Err     error
	}
	// Tick says that the lane's deadline has come.
	Tick struct{}
)

// LaneWork is something for a Lane's driver to do.
type LaneWork interface{ laneWork() }

type (
	// Call gives a task its turn.
	Call struct {
		Task graph.TaskID
		step.Turn
	}
	// Answer passes on a share, with its answer filled in, or the error that ends its task.
	Answer struct {
		Share *step.Share
		Err   error
	}
	// Open gets a producer under a new name, and then records the name in the control topic.
	Open struct{ Name string }
	// Send commits a transaction with that producer.
	Send struct{ record.Transaction }
	// Close fences a producer that has failed, which aborts what it left open. It has no answer.
	Close struct{ Name string }
)

// Lane decides when a node's tasks commit, and puts their commits in one transaction. It is a value that you step.
// Each producer that it opens has a new name, so one that is fenced stays so.
type Lane struct {
	node  string
	lives int
	// name is that of the producer, or "" while there is none.
	name     string
	opening  bool
	reopenAt int64

	rounds  rounds
	offered []Offered
	sending *shared
	// aloneAt is when each task last committed alone, and renewedAt when one last had to.
	aloneAt   map[graph.TaskID]int64
	renewedAt int64

	now  int64
	work []LaneWork
}

// NewLane returns a node's lane. Its interval is in milliseconds, and zero follows the load.
func NewLane(node string, interval int64) *Lane {
	return &Lane{node: node, rounds: newRounds(interval), aloneAt: map[graph.TaskID]int64{}}
}

// Step handles an event at a wall-clock time in milliseconds, and returns the work that is now to be done.
func (l *Lane) Step(now int64, event LaneEvent) []LaneWork {
	l.now, l.work = now, nil
	switch e := event.(type) {
	case Queued:
		if call, called := l.rounds.queue(now, e); called {
			l.do(call)
		}
	case Offered:
		l.offer(e)
	case Gone:
		l.rounds.forget(e.Task)
		l.offered = slices.DeleteFunc(l.offered, func(o Offered) bool { return o.Task == e.Task })
	case Opened:
		if l.opening = false; e.Err == nil {
			l.name = l.lastName()
		} else {
			l.reopenAt = now + reopenAfter
		}
	case Sent:
		l.sent(e)
	}
	if l.sending == nil {
		for _, call := range l.rounds.begin(now, l.offered) {
			l.do(call)
		}
		if l.rounds.end(now) && len(l.offered) > 0 {
			l.send()
		}
	}
	return l.work
}

// Deadline returns when the lane next needs a Tick, or record.EndOfTime.
func (l *Lane) Deadline() int64 {
	if l.sending != nil {
		return record.EndOfTime
	}
	return l.rounds.deadline(l.offered)
}

// NextRound returns the time before which no task will be given another turn, unless one is in a hurry.
func (l *Lane) NextRound() int64 { return l.rounds.since + l.rounds.interval() }

// Spares reports whether a task that opens need not fence a lane, because that is this one. That spares its neighbours.
// While the lane is busy with a commit of the task's last life, the task must wait and ask again.
func (l *Lane) Spares(task graph.TaskID, name string) (spared, busy bool) {
	spared = name == l.name
	return spared, spared && l.sending != nil && slices.ContainsFunc(l.sending.offers, func(o Offered) bool { return o.Task == task })
}

func (l *Lane) do(w LaneWork)    { l.work = append(l.work, w) }
func (l *Lane) lastName() string { return fmt.Sprintf("%s.%d", l.node, l.lives) }

func (l *Lane) offer(o Offered) {
	s := o.Share
	if l.name == "" && !l.opening && l.now >= l.reopenAt && !s.Last {
		l.opening, l.lives = true, l.lives+1
		l.do(Open{l.lastName()})
	}
	if !s.Last {
		s.Lane = l.name
	}
	alone := l.name == "" || s.Joined != l.name || record.SizeOf(s.Outputs) >= aloneFrom
	if !alone && l.now >= max(l.aloneAt[o.Task]+renewEvery, l.renewedAt+renewGap) {
		alone, l.renewedAt = true, l.now
	}
	if l.rounds.heard(l.now, o, alone); alone {
		l.aloneAt[o.Task] = l.now
		l.do(Answer{Share: s})
	} else {
		l.offered = append(l.offered, o)
	}
}

func (l *Lane) send() {
	n, metadata := 0, 0
	for ; n < len(l.offered) && metadata < mostMetadata; n++ {
		for p, offset := range l.offered[n].Share.Offsets {
			metadata += len(p.Topic) + len(offset.Metadata)
		}
	}
	l.sending, l.offered = share(l.offered[:n]), slices.Clone(l.offered[n:])
	l.rounds.spend(l.sending.Transaction)
	l.do(Send{l.sending.Transaction})
}

// sent answers the tasks. Only an EndTransaction can commit, so after any other failure each may try again alone.
// A task that has been fenced, or whose record is refused, then fails without its neighbours.
// They still name the lane, so that whoever follows them aborts its transaction if this node ends before it has.
func (l *Lane) sent(e Sent) {
	s := l.sending
	if l.sending = nil; e.Err == nil {
		for _, o := range s.split(e.Written) {
			l.do(Answer{Share: o.Share})
		}
		return
	}
	l.do(Close{l.name})
	_, unknown := e.Failed.(*step.EndTransaction)
	for i, o := range slices.Concat(s.offers, l.offered) {
		answer := Answer{Share: o.Share}
		if o.Share.Lane = l.name; unknown && i < len(s.offers) {
			answer.Err = e.Err
		}
		l.do(answer)
	}
	l.name, l.offered = "", nil
}

func (Queued) laneEvent()  {}
func (Offered) laneEvent() {}
func (Gone) laneEvent()    {}
func (Opened) laneEvent()  {}
func (Sent) laneEvent()    {}
func (Tick) laneEvent()    {}

func (Call) laneWork()   {}
func (Answer) laneWork() {}
func (Open) laneWork()   {}
func (Send) laneWork()   {}
func (Close) laneWork()  {}
