package coordinators

import (
	"maps"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

// Times, in milliseconds.
const (
	maxLayOut = 300
	maxWarmUp = 2000
	maxStop   = 300
	// patience is how long a node that leaves waits for its tasks to move.
	patience = 15_000
)

// hollow stands in for a node's tasks, which do nothing but take time.
type hollow struct {
	*Node
	tasks []graph.TaskID
	// duties holds what each task is doing, and until when it is busy warming up or stopping.
	duties map[graph.TaskID]membership.Duty
	until  map[graph.TaskID]int64
	copies membership.Copies // as last said

	seen                     int // the version of the view
	layOutAt, wakeAt, quitAt int64
	laidOut, quit            bool
}

func hollowHost(n *Node) func() {
	w := n.world
	h := &hollow{
		Node: n, tasks: w.Tasks(), layOutAt: w.Now + w.Int64N(maxLayOut),
		duties: map[graph.TaskID]membership.Duty{}, until: map[graph.TaskID]int64{},
	}
	return h.run
}

func (h *hollow) run() {
	w := h.world
	if h.leaving && h.quitAt == 0 {
		h.quitAt = w.Now + patience
	}
	switch {
	case h.quit:
	case h.leaving && (h.View.Free || w.Now >= h.quitAt):
		h.quit = true
		h.Send(membership.Quit{})
	case !h.laidOut:
		if h.laidOut = h.View.Admitted && w.Now >= h.layOutAt; h.laidOut {
			h.Send(membership.LaidOut{Edition: 1, Stages: w.options.Stages})
		}
	case h.View.Version != h.seen || w.Now >= h.wakeAt:
		h.seen, h.wakeAt = h.View.Version, w.Now+patience
		copies := membership.Copies{}
		for _, task := range h.tasks {
			if staleness := h.tend(task); h.Disk[task] {
				copies[task] = staleness
			}
		}
		if h.copies == nil || !maps.Equal(copies, h.copies) {
			h.copies = copies
			h.Send(membership.Holds{Copies: copies})
		}
	}
}

// tend has a task follow its duty, and returns how fresh its copy is.
func (h *hollow) tend(task graph.TaskID) membership.Staleness {
	w, was, duty := h.world, h.duties[task], h.View.Duties[task]
	switch h.duties[task] = duty; {
	case duty.Role == 0:
		return membership.OnDisk
	case duty.Role == membership.Yield && duty != was:
		h.until[task] = w.Now + w.Int64N(maxStop)
	case was.Role == 0:
		h.Disk[task], h.until[task] = true, w.Now+w.Int64N(maxWarmUp)
	}
	busy := w.Now < h.until[task]
	if busy {
		h.wakeAt = min(h.wakeAt, h.until[task])
	}
	switch {
	case duty.Role != membership.Yield && busy:
		return membership.Warm + 1
	case duty.Role == membership.Yield && !busy && h.until[task] >= 0:
		h.until[task] = -1
		h.Send(membership.Yielded{Task: task, Claim: duty.Claim})
	}
	return membership.Warm
}
