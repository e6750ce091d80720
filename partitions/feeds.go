package partitions

import (
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

const minCredit = 16 << 10

// feed is a partition that the task follows.
type feed struct {
	receive func(record.Fetched) error
	// sharers is how many feeds divide the budget for input, and window how many bytes this one may read ahead.
	sharers, window int
}

func (t *Task) windowAmong(sharers int) int { return max(t.budget.input/sharers, minCredit) }

// follow starts a feed, whose fetches go to receive.
func (t *Task) follow(w step.Follow, sharers int, receive func(record.Fetched) error) int {
	f := &feed{receive, sharers, t.windowAmong(sharers)}
	t.lastID++
	t.feeds[t.lastID] = f
	w.Feed, w.Credit = t.lastID, f.window
	t.do(w)
	return t.lastID
}

// credit gives a feed back the bytes that have been used, and brings its window closer to the budget.
// Credit cannot be taken back, so a window shrinks only by what is withheld.
func (t *Task) credit(id, used int) {
	f := t.feeds[id]
	if f == nil {
		return
	}
	change := max(t.windowAmong(f.sharers)-f.window, -used)
	if f.window += change; used+change > 0 {
		t.do(step.Credit{Feed: id, Bytes: used + change})
	}
}

func (t *Task) feedIDs() []int { return slices.Sorted(maps.Keys(t.feeds)) }

func (t *Task) unfollow(id int) {
	if t.feeds[id] != nil {
		delete(t.feeds, id)
		t.do(step.Unfollow{Feed: id})
	}
}

func (t *Task) unfollowAll() {
	for _, id := range t.feedIDs() {
		t.unfollow(id)
	}
}

// widen lets a feed read on although it has used so many bytes of its window, none of which can be given back yet.
func (t *Task) widen(id, used int) {
	if f := t.feeds[id]; f != nil && used >= f.window {
		t.do(step.Credit{Feed: id, Bytes: used - f.window + minCredit})
		f.window = used + minCredit
	}
}
