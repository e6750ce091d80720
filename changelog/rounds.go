package changelog

import (
	"cmp"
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
	// Rounds are paid for with time and with records. A trickle may have spareRounds at once, and then one every thinInterval.
	thinInterval, spareRounds, recordsPerRound = 200, 50, 16
)

// rounds times a node's commits. A round calls the tasks whose turn has come, and ends when they have offered their commits.
type rounds struct {
	fixed int64 // the interval, if the user has set one
	// queued is in order of task, and earliest no later than any of their turns is due.
	queued   []Queued
	earliest int64

	// These are of the round that is open, or else of the last.
	open           bool
	began, heardAt int64
	called         map[graph.TaskID]bool
	pause          float64
	// debt is the rounds that have yet to be paid for.
	debt float64
}

func (r *rounds) find(task graph.TaskID) (int, bool) {
	return slices.BinarySearchFunc(r.queued, task, func(q Queued, task graph.TaskID) int {
		return cmp.Or(cmp.Compare(q.Task.Partition, task.Partition), cmp.Compare(q.Task.Stage, task.Stage))
	})
}

func (r *rounds) queue(q Queued) {
	if i, found := r.find(q.Task); found {
		r.queued[i] = q
	} else {
		r.queued = slices.Insert(r.queued, i, q)
	}
	r.earliest = min(r.earliest, q.Due, record.EndOfTime)
	if r.open {
		r.earliest = min(r.earliest, q.From)
	}
}

func (r *rounds) forget(task graph.TaskID) {
	if i, found := r.find(task); found {
		r.queued = slices.Delete(r.queued, i, i+1)
	}
	delete(r.called, task)
}

// heard takes in an offer. The task may have queued for its next commit already.
func (r *rounds) heard(now int64, o Offered, alone bool) {
	if i, found := r.find(o.Task); found && r.queued[i].Number <= o.Share.Number {
		r.queued = slices.Delete(r.queued, i, i+1)
	}
	if alone && !o.Share.Urgent {
		r.pause += pausePerTransaction
	}
	for _, out := range o.Share.Outputs {
		r.debt = max(r.debt-float64(out.Batch.Len())/recordsPerRound, 0)
	}
	delete(r.called, o.Task)
	r.heardAt = now
}

func (r *rounds) spend(t record.Transaction) { r.pause += pausePerPartition * float64(len(t.Outputs)) }

func (r *rounds) interval() int64 {
	return cmp.Or(r.fixed, max(step.LeastInterval, int64(r.pause), int64(min(r.debt-spareRounds, 1)*thinInterval)))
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
	return max(r.earliest, r.began+r.interval())
}

// call begins a round if one is due, and returns the turns to give in it.
func (r *rounds) call(now int64, offered []Offered) (calls []Call) {
	r.began, r.heardAt = min(r.began, now), min(r.heardAt, now) // the clock may have been set back
	if r.open && now < r.earliest || !r.open && now < r.deadline(offered) {
		return nil
	}
	r.earliest = record.EndOfTime
	for _, q := range r.queued {
		r.earliest = min(r.earliest, q.Due)
	}
	if !r.open {
		if now < r.deadline(offered) { // the turn that was due has been withdrawn
			return nil
		}
		r.debt = min(max(r.debt-float64(now-r.began)/thinInterval, 0)+1, spareRounds+1)
		r.open, r.began, r.heardAt, r.called, r.pause = true, now, now, map[graph.TaskID]bool{}, 0
	}
	r.earliest = record.EndOfTime
	r.queued = slices.DeleteFunc(r.queued, func(q Queued) bool {
		if q.From > now {
			r.earliest = min(r.earliest, q.Due)
			return false
		}
		r.called[q.Task], calls = true, append(calls, Call{q.Task, step.Turn{Number: q.Number, At: r.began}})
		return true
	})
	return calls
}

// end ends the open round if it has waited enough, and reports whether it did.
func (r *rounds) end(now int64) bool {
	over := r.open && (len(r.called) == 0 || now >= r.heardAt+patience)
	r.open = r.open && !over
	return over
}
