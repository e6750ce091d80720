package actors

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"time"

	"github.com/levada-streams/levada/internal/model/membership"
)

const (
	// A node whose tasks have gone looks for room after firstLook. If it fills up again soon after, it waits twice as long.
	firstLook, lastLook = 2 * time.Second, 10 * time.Minute
	// leastRoom is how many bytes it must then be able to write.
	leastRoom = 4 << 20

	handingOver = "this node cannot write its state to disk, and hands its tasks to nodes that can: "
)

// disk is what a node knows of its state folder.
type disk struct {
	// failure is why state could not be written, while the node asks for no tasks.
	failure string
	lookAt  time.Time
	wait    time.Duration
	// clearedAt is when it last had room again.
	clearedAt time.Time
}

// watchDisk has the node's tasks moved while they cannot write, and asks for them back once there is room.
func (n *node) watchDisk(now time.Time) {
	d, failure := &n.run.disk, ""
	for _, s := range n.slots {
		if s.pid != nil {
			failure = cmp.Or(failure, n.run.board.status(s.id).DiskFailure)
		} else if now.Before(s.startAt) {
			failure = cmp.Or(failure, s.diskFailure)
		}
	}
	switch {
	case failure != "" && d.failure == "":
		if d.wait = min(2*d.wait, lastLook); now.Sub(d.clearedAt) > lastLook {
			d.wait = firstLook
		}
		n.run.config.Logger.Error(handingOver + failure)
		n.run.member.Send(membership.DiskFull{Full: true})
		fallthrough
	case failure != "":
		d.failure, d.lookAt = failure, now.Add(d.wait)
	case d.failure == "" || now.Before(d.lookAt):
	case hasRoom(n.run.dir):
		d.failure, d.clearedAt = "", now
		n.run.config.Logger.Info("the disk has room again")
		n.run.member.Send(membership.DiskFull{})
	default:
		d.lookAt = now.Add(firstLook)
	}
	if n.run.board.diskFailed(d.failure); d.failure != "" {
		n.wakeAt(d.lookAt)
	}
}

func hasRoom(dir string) bool {
	file, err := os.CreateTemp(dir, "room-")
	if err != nil {
		return false
	}
	_, err = io.CopyN(file, rand.Reader, leastRoom) // zeros might take none
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name())) == nil
}
