package sim

import (
	"iter"
	"maps"
	"strings"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions/supervisor"
)

// drive steps through an exchange, with each of its requests on the simulated network, and then passes its result on.
func drive[T any](t *task, e *step.Exchange[T], then func(T)) {
	next, stop := iter.Pull(e.Requests)
	t.world.exchanges[&stop] = true
	var proceed func()
	proceed = func() {
		request, more := next()
		if more {
			t.asking = request
			t.send(request, proceed)
			return
		}
		delete(t.world.exchanges, &stop)
		if result, err := e.Result(); err != nil {
			t.world.count(t, reasonOf(err))
			t.fail(err)
		} else {
			then(result)
		}
	}
	proceed()
}

// reasonOf names the check that has refused.
func reasonOf(err error) string {
	for _, phrase := range []string{"was replayed up to", "was resumed at", "the manifest has changed", lostHistory} {
		if strings.Contains(err.Error(), phrase) {
			return "refused: " + phrase
		}
	}
	return err.Error()
}

func (t *task) locate(w step.Locate) {
	t.meetDeposedCoordinator(w)
	drive(t, supervisor.Locate(t.layout, &t.setup, w), func(found step.Located) {
		if t.staleOffsets = nil; w.ID > t.located {
			t.located, t.committed = w.ID, maps.Clone(found.Offsets)
		}
		t.step(found)
	})
}

func (t *task) survey(w step.Survey) {
	drive(t, supervisor.Survey(t.layout, w), func(found *step.Surveyed) {
		if found != nil {
			found.ID = w.ID
			t.step(*found)
		} else if t.surveyed == w.ID {
			t.after(supervisor.PutOff.Milliseconds(), func() { t.survey(w) })
		}
	})
}

// purge goes on when the task has ended, since a close waits for it.
func (t *task) purge(w step.Purge) {
	drive(&task{Spawn: t.Spawn, world: t.world, node: t.node}, supervisor.Purge(t.layout, w), func(struct{}) {})
}

func (t *task) commit(tx step.Commit) {
	w, p := t.world, &t.producer
	if w.Defect == NoReplayCheck {
		tx.Replayed = nil
	}
	if w.Defect == NoResumeCheck {
		tx.Resumed = nil
	}
	committed := func(written []record.Written) {
		maps.Copy(t.committed, tx.Offsets)
		t.step(step.Committed{Written: written})
	}
	switch {
	case !p.fenced:
		t.fence(func() { t.commit(tx) })
	case p.committing:
		t.after(instant, func() { t.commit(tx) })
	case w.Defect == CheckpointAhead:
		p.committing, p.early = true, committed
		drive(t, changelog.Commit("sim", tx.Transaction), func([]record.Written) { p.committing = false })
	default:
		drive(t, changelog.CommitTask("sim", tx, &p.joined), func(written []record.Written) {
			t.progressed = t.progressed || t.standing.Running
			committed(written)
		})
	}
}
