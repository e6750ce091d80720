package changelog

import (
	"cmp"
	"math"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Times, in milliseconds.
const (
	// patience is how long a round waits for the next of the tasks that it has called.
	patience = 10
	// A round earns the broker a pause for each task that commits alone, and for each partition of the shared transaction.
	pausePerTransaction, pausePerPartition = 5, 0.2
	// Rounds are paid for with time, and with records in and out. A trickle may have spareRounds at once, and then one every thinInterval.
	thinInterval, spareRounds, recordsPerRound = 250, 50, 64
)

// rounds times a node's commits. A round calls the tasks whose turn has come, and ends when they have offered their commits.
type rounds struct {
	fixed int64 // the interval, if the user has set one
	// queued is in order of task, and earliest no later than any of their turns is due.
	queued   []Queued
	earliest int64
	// since is when the interval began, and debt the rounds that have yet to be paid for.
	since int64
	debt  float64
	// closingAt is when a task last said that a window is closing.
	closingAt int64

	// These are of the round that is open, or else of the last. awaited has those that take part, and have yet to offer.
	open           bool
	began, heardAt int64
	part, awaited  map[graph.TaskID]bool
	pause          float64
}

func newRounds(interval int64) rounds {
	return rounds{fixed: interval, since: record.NoTime, began: record.NoTime, closingAt: record.NoTime, part: map[graph.TaskID]bool{}, awaited: map[graph.TaskID]bool{}}
}

func (r *rounds) find(task graph.TaskID) (int, bool) {
	return slices.BinarySearchFunc(r.queued, task, func(q Queued, task graph.TaskID) int {
		return cmp.Or(cmp.Compare(q.Task.Partition, task.Partition), cmp.Compare(q.Task.Stage, task.Stage))
	})
}

// queue replaces a task's request for a turn, and returns that turn if it can be in the open round.
func (r *rounds) queue(now int64, q Queued) (_ Call, called bool) {
	if r.withdraw(q.Task, q.Number); q.Closing {
		r.closingAt = now
	}
	if r.open && q.From <= now && !r.part[q.Task] {
		return r.call(q), true
	}
	i, _ := r.find(q.Task)
	r.queued, r.earliest = slices.Insert(r.queued, i, q), min(r.earliest, q.Due)
	return Call{}, false
}

// withdraw drops a task's request, unless that is for a later commit.
func (r *rounds) withdraw(task graph.TaskID, commit int) {
	if i, found := r.find(task); found && r.queued[i].Number <= commit {
		r.queued = slices.Delete(r.queued, i, i+1)
	}
}

func (r *rounds) forget(task graph.TaskID) {
	r.withdraw(task, math.MaxInt)
	delete(r.awaited, task)
}

func (r *rounds) call(q Queued) Call {
	r.part[q.Task], r.awaited[q.Task] = true, true
	return Call{q.Task, step.Turn{Number: q.Number, At: r.began}}
}

func (r *rounds) heard(now int64, o Offered, alone bool) {
	if r.withdraw(o.Task, o.Share.Number); r.awaited[o.Task] {
		r.heardAt = now
	}
	delete(r.awaited, o.Task)
	if r.part[o.Task] = true; alone && !o.Share.Urgent {
		r.pause += pausePerTransaction
	}
	records := o.Share.Taken
	for _, out := range o.Share.Outputs {
		records += out.Batch.Len()
	}
	r.debt = max(r.debt-float64(records)/recordsPerRound, 0)
}

func (r *rounds) spend(t record.Transaction) { r.pause += pausePerPartition * float64(len(t.Outputs)) }

func (r *rounds) interval() int64 {
	thin := int64(min(r.debt-spareRounds, 1) * thinInterval)
	if r.since < r.closingAt+thinInterval {
		thin = 0
	}
	return cmp.Or(r.fixed, max(step.LeastInterval, int64(r.pause), thin))
}

// deadline returns when the open round ends, or else when the next begins.
func (r *rounds) deadline(offered []Offered) int64 {
	switch {
	case r.open:
		return r.heardAt + patience
	case slices.ContainsFunc(offered, func(o Offered) bool { return o.Share.Urgent }):
		return record.NoTime
	case len(offered) > 0: // they missed the last round
		return r.began + min(r.interval(), step.LeastInterval)
	}
	return max(r.earliest, r.since+r.interval())
}

// begin opens a round if one is due, and returns the turns to give in it.
func (r *rounds) begin(now int64, offered []Offered) (calls []Call) {
	r.since, r.began, r.heardAt, r.closingAt = min(r.since, now), min(r.began, now), min(r.heardAt, now), min(r.closingAt, now) // the clock may have been set back
	if r.open || now < r.deadline(offered) {
		return nil
	}
	if r.findEarliest(); now < r.deadline(offered) { // the turn that was due has been withdrawn
		return nil
	}
	if r.fixed == 0 || now >= r.since+r.fixed { // a round in between does not put off the user's next
		r.since = now
	}
	r.debt = min(max(r.debt-float64(now-r.began)/thinInterval, 0)+1, spareRounds+1)
	r.open, r.began, r.heardAt, r.pause = true, now, now, 0
	clear(r.part)
	clear(r.awaited)
	for _, o := range offered {
		r.part[o.Task] = true
	}
	r.queued = slices.DeleteFunc(r.queued, func(q Queued) bool {
		goes := q.From <= now && !r.part[q.Task]
		if goes {
			calls = append(calls, r.call(q))
		}
		return goes
	})
	r.findEarliest()
	return calls
}

func (r *rounds) findEarliest() {
	r.earliest = record.EndOfTime
	for _, q := range r.queued {
		r.earliest = min(r.earliest, q.Due)
	}
}

// end ends the open round if it has waited enough, and reports whether it did.
func (r *rounds) end(now int64) bool {
	over := r.open && (len(r.awaited) == 0 || now >= r.heardAt+patience)
	r.open = r.open && !over
	return over
}
