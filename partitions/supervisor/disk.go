package supervisor

import (
	"cmp"
	"errors"
	"syscall"

	"github.com/levada-streams/levada/internal/model/membership"
)

// A node whose tasks have gone looks for room after firstProbe, in milliseconds. If it fills up again soon after, it waits twice as long.
const firstProbe, lastProbe = 2000, 600_000

const handingOver = "this node cannot write its state to disk, and hands its tasks to nodes that can: "

// Disk is what a node knows of its state folder. It passes from one supervisor to the next.
type Disk struct {
	// failure is why state could not be written, while the node asks for no tasks.
	failure       string
	probeAt, wait int64
	// clearedAt is when it last had room again.
	clearedAt int64
}

// Trouble says why the node asks for no tasks, or returns "".
func (d *Disk) Trouble() string {
	if d.failure == "" {
		return ""
	}
	return handingOver + d.failure
}

func diskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

// watchDisk has the node's tasks moved while they cannot write, and then looks for room.
func (s *Supervisor) watchDisk() {
	d, failure := s.setup.Disk, ""
	for _, t := range s.slots {
		if t.alive() {
			failure = cmp.Or(failure, t.DiskFailure)
		} else if s.now < t.startAt {
			failure = cmp.Or(failure, t.lastDiskFailure)
		}
	}
	switch {
	case failure != "" && d.failure == "":
		if d.wait = min(2*d.wait, lastProbe); d.wait == 0 || s.now-d.clearedAt > lastProbe {
			d.wait = firstProbe
		}
		s.setup.Logger.Error(handingOver + failure)
		s.tell(membership.DiskFull{Full: true})
		fallthrough
	case failure != "":
		d.failure, d.probeAt = failure, s.now+d.wait
	case d.failure != "" && s.now >= d.probeAt:
		d.probeAt = s.now + firstProbe
		s.do(ProbeDisk{})
	}
	if d.failure != "" {
		s.wakeAt(d.probeAt)
	}
}

func (s *Supervisor) diskHasRoom() {
	if d := s.setup.Disk; d.failure != "" {
		d.failure, d.clearedAt = "", s.now
		s.setup.Logger.Info("the disk has room again")
		s.tell(membership.DiskFull{})
	}
}
