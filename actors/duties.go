package actors

import (
	"maps"
	"os"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/step"
)

// follow starts, promotes and stops tasks until they match the node's duties.
func (n *node) follow(c actor.Context, view *membership.View) {
	loaded, now := n.run.board.globalsLoaded(), time.Now()
	tasks := len(view.Duties) + n.globals
	memory := n.run.config.Memory / int64(max(tasks, 1))
	for _, s := range n.slots {
		duty := view.Duties[s.id]
		if s.stage.Global != nil {
			duty.Role = membership.Stand
		}
		// A fence must not be built on an old claim: it would stop the task's true owner.
		own := duty.Role == membership.Own && loaded && view.Holds(s.id, duty.Claim, n.run.member.Now())
		switch {
		case s.pid == nil && !own && (duty.Role != membership.Stand || !n.replays(s)):
		case s.pid == nil && now.Before(s.startAt):
			n.wakeAt(s.startAt)
		case s.pid == nil:
			n.spawn(c, s, duty.Claim, memory)
		case !s.stopBy.IsZero():
		case duty.Role == 0 || s.claim != 0 && (duty.Role != membership.Own || duty.Claim != s.claim):
			n.stop(c, s, false)
		case s.claim == 0 && own:
			s.claim = duty.Claim
			c.Send(s.pid, quiet{promote{duty.Claim}})
		}
		if s.pid != nil && s.memory != memory {
			s.memory = memory
			c.Send(s.pid, quiet{step.Resize{Memory: memory}})
		}
	}
	if view.Seated {
		n.removeIdle(view, now)
	}
	if loaded { // until then, a task that moved here would stall
		n.report(view)
	}
}

// replays reports whether a standby of the task would have anything to do.
func (n *node) replays(s *slot) bool {
	for _, store := range s.stage.Stores {
		if n.layout.Changelog(store) != "" {
			return true
		}
	}
	return false
}

func (n *node) spawn(c actor.Context, s *slot, claim, memory int64) {
	task := newTaskActor(n, s, c.Self(), claim, memory)
	pid := c.Spawn(actor.PropsFromProducer(func() actor.Actor { return task }))
	s.life, s.idleSince = life{pid: pid, task: task, claim: claim, memory: memory}, time.Time{}
	n.live[pid.Id] = s
}

// stop asks a task to commit and close.
func (n *node) stop(c actor.Context, s *slot, remove bool) {
	if s.stopBy.IsZero() {
		s.stopBy = time.Now().Add(n.run.config.CloseTimeout)
		c.Send(s.pid, quiet{stop{remove}})
	}
}

// cutShort ends the tasks that have had their time to close, in user code too.
func (n *node) cutShort(c actor.Context) {
	for _, s := range n.live {
		switch {
		case s.stopBy.IsZero() || s.task.ctx.Err() != nil:
		case time.Now().Before(s.stopBy):
			n.wakeAt(s.stopBy)
		default:
			n.run.config.Logger.Warn("a task's close was cut short; its next owner repeats what was not committed", "task", s.id)
			s.task.cancel()
			c.Stop(s.pid)
		}
	}
}

// yield lets go of the claims under which nothing more will be committed. A task's last flush does not hold up its heir.
func (n *node) yield(view *membership.View) {
	for _, s := range n.slots {
		duty := view.Duties[s.id]
		if duty.Role == membership.Yield && s.yielded != duty.Claim && (s.claim != duty.Claim || n.run.board.status(s.id).Settled) {
			s.yielded = duty.Claim
			n.run.member.Send(membership.Yielded{Task: s.id, Claim: duty.Claim})
		}
	}
}

// report tells the coordinator how fresh this node's copies are, if that has changed.
func (n *node) report(view *membership.View) {
	copies := membership.Copies{}
	for _, s := range n.slots {
		switch status := n.run.board.status(s.id); {
		case s.stage.Global != nil || !n.replays(s):
		case s.pid != nil && status.Phase == step.Running:
			copies[s.id] = membership.Warm
		case s.pid != nil && status.Phase != step.Failed && status.Phase != step.Stopped:
			copies[s.id] = membership.StalenessOf(status.Lag)
		case !s.idleSince.IsZero() || view.Duties[s.id].Role != 0:
			copies[s.id] = membership.OnDisk
		}
	}
	if n.copies == nil || !maps.Equal(copies, n.copies) {
		n.copies = copies
		n.run.member.Send(membership.Holds{Copies: copies})
	}
}

// findFiles notes whether an empty slot's task has state on this node's disk.
func (n *node) findFiles(s *slot) {
	for _, spec := range n.layout.Specs(s.stage, s.id.Partition, n.run.dir) {
		if _, err := os.Stat(spec.Path); err == nil {
			s.idleSince = time.Now()
		}
	}
}

// removeIdle deletes the files of tasks that have long been elsewhere.
func (n *node) removeIdle(view *membership.View, now time.Time) {
	for _, s := range n.slots {
		switch due := s.idleSince.Add(n.run.config.KeepMoved); {
		case s.idleSince.IsZero() || s.stage.Global != nil || view.Duties[s.id].Role != 0:
		case now.Before(due):
			n.wakeAt(due)
		default:
			n.removeFiles(s)
		}
	}
}

func (n *node) removeFiles(s *slot) {
	s.idleSince = time.Time{}
	for _, spec := range n.layout.Specs(s.stage, s.id.Partition, n.run.dir) {
		if err := os.RemoveAll(spec.Path); err != nil {
			n.run.config.Logger.Warn("cannot remove the state of a task that has moved", "task", s.id, "error", err)
		}
	}
}
