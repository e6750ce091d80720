package supervisor

import (
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/model/membership"
)

// followDuties starts, promotes and stops tasks until they match the node's duties.
func (s *Supervisor) followDuties() {
	loaded := !slices.ContainsFunc(s.globals, func(t *slot) bool { return !t.Running })
	memory := s.setup.Memory / int64(max(len(s.view.Duties)+len(s.globals), 1))
	for _, t := range s.slots {
		duty := s.view.Duties[t.id]
		if t.stage.Global != nil {
			duty.Role = membership.Stand
		}
		// A fence must not be built on an old claim: it would stop the task's true owner.
		own := duty.Role == membership.Own && loaded && s.view.Holds(t.id, duty.Claim, s.now)
		switch {
		case !t.alive() && !own && (duty.Role != membership.Stand || !t.logged):
		case !t.alive() && s.now < t.startAt:
			s.wakeAt(t.startAt)
		case !t.alive():
			s.spawn(t, duty.Claim, memory)
		case t.stopBy != 0:
		case duty.Role == 0 || t.claim != 0 && (duty.Role != membership.Own || duty.Claim != t.claim):
			s.stop(t, false)
		case t.claim == 0 && own:
			t.claim = duty.Claim
			s.do(Promote{t.id, duty.Claim})
		}
		if t.alive() && t.memory != memory {
			t.memory = memory
			s.do(Resize{t.id, memory})
		}
		if s.view.Seated && duty.Role == 0 {
			s.removeIfIdle(t)
		}
	}
	if loaded { // until then, a task that moved here would stall
		s.reportCopies()
	}
}

func (s *Supervisor) spawn(t *slot, claim, memory int64) {
	s.lives++
	t.life, t.onDisk = life{Standing: Standing{Staleness: membership.OnDisk}, number: s.lives, claim: claim, memory: memory}, false
	s.do(Spawn{Task: t.id, Stage: t.stage, Life: t.number, Claim: claim, Memory: memory, Run: s.run})
}

// yield lets go of a claim under which nothing more will be committed. A task's last flush does not hold up its next owner.
func (s *Supervisor) yield(t *slot) {
	duty := s.view.Duties[t.id]
	if duty.Role == membership.Yield && t.yielded != duty.Claim && (t.claim != duty.Claim || t.Settled) {
		t.yielded = duty.Claim
		s.tell(membership.Yielded{Task: t.id, Claim: duty.Claim})
	}
}

// reportCopies tells the coordinator how fresh this node's copies are, if that has changed.
func (s *Supervisor) reportCopies() {
	copies := membership.Copies{}
	for _, t := range s.slots {
		switch {
		case t.stage.Global != nil || !t.logged:
		case t.alive():
			copies[t.id] = t.Staleness
		case t.onDisk || s.view.Duties[t.id].Role != 0:
			copies[t.id] = membership.OnDisk
		}
	}
	if s.copies == nil || !maps.Equal(copies, s.copies) {
		s.copies = copies
		s.tell(membership.Holds{Copies: copies})
	}
}

// removeIfIdle deletes the files of a task that has long been elsewhere.
func (s *Supervisor) removeIfIdle(t *slot) {
	switch due := t.idleSince + s.setup.KeepMoved.Milliseconds(); {
	case !t.onDisk:
	case s.now < due:
		s.wakeAt(due)
	default:
		s.removeFiles(t)
	}
}

func (s *Supervisor) removeFiles(t *slot) {
	t.onDisk = false
	s.do(RemoveFiles{t.id, t.stage})
}
