package cluster

import (
	"maps"
	"math"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

// never is a deadline that does not come.
const never = math.MaxInt64

// Coordinator decides, for one node, who is alive, which tasks to claim and release, and what to assign if it is
// the assigner. Like a task's core it is a value that you step: it starts no goroutine and reads no clock.
//
// It is for Levada's own use, and may change.
type Coordinator struct {
	self     membership.Beat
	standbys int
	layout   membership.LaidOut
	copies   membership.Copies // nil until the node has said

	now  int64
	work []membership.Work
	// stale says that something has changed which the view or the wanted records depend on.
	stale    bool
	quitting bool
	done     bool
	refusal  error // why the node is turned away

	members    map[string]*member
	gossiping  map[string]bool
	reports    map[string]membership.Copies
	claims     map[graph.TaskID]*claim
	assignment membership.Assignment
	keys       keys

	pulse   pulse
	telling telling
	// wanted holds the records for the next write, and recastAt is when a claim's wait ends.
	wanted   []membership.Record
	recastAt int64
	view     membership.View
}

// NewCoordinator returns the coordinator of a node. Its first event is membership.Read.
//
// It is for Levada's own use, and may change.
func NewCoordinator(self membership.Beat, standbys int) *Coordinator {
	return &Coordinator{
		self: self, standbys: standbys, stale: true, recastAt: never, keys: keys{},
		members: map[string]*member{}, reports: map[string]membership.Copies{}, claims: map[graph.TaskID]*claim{},
	}
}

// Step handles an event at a time in milliseconds, from a clock that never jumps, and returns the work to be done.
func (s *Coordinator) Step(now int64, e membership.Event) []membership.Work {
	if s.done {
		return nil
	}
	s.now, s.work = now, nil
	if s.handle(e); s.done {
		return s.work
	}
	s.judge()
	if s.stale || now >= s.recastAt {
		s.stale, s.wanted = false, nil
		s.decide()
	}
	s.tell()
	s.write()
	return s.work
}

func (s *Coordinator) handle(event membership.Event) {
	switch e := event.(type) {
	case membership.Read:
		for _, r := range e.Records {
			s.read(r)
		}
		return
	case membership.Written:
		s.written()
		return
	case membership.Tick:
		return
	case membership.Gossiped:
		s.gossiping = map[string]bool{}
		for _, node := range e.Alive {
			s.gossiping[node] = true
		}
	case membership.Reported:
		if was, ok := s.reports[e.Node]; ok && maps.Equal(was, e.Copies) {
			return
		}
		s.reports[e.Node] = e.Copies
	case membership.LaidOut:
		s.layout, s.self.Edition = e, e.Edition
	case membership.Holds:
		s.copies, s.telling.due = membership.Copies{}, s.now
		maps.Copy(s.copies, e.Copies)
	case membership.Yielded:
		if c := s.claims[e.Task]; c != nil && c.Number == e.Claim && c.stage == yielding {
			c.stage = yielded
		}
	case membership.DiskFull:
		s.self.Full = e.Full
	case membership.Leave:
		s.self.Leaving = true
	case membership.Quit:
		s.quitting = true
	}
	s.stale = true
}

func (s *Coordinator) read(r membership.Record) {
	switch {
	case r.Beat != nil:
		s.readBeat(*r.Beat, r.Offset)
	case r.Claim != nil:
		s.keys.add(r.Key)
		s.readClaim(*r.Claim)
	case r.Assignment != nil:
		if s.keys.add(r.Key); r.Assignment.Number > s.assignment.Number {
			if r.Assignment.By == s.self.Node {
				s.do(membership.Note{Events: s.changesIn(r.Assignment)})
			}
			s.readAssignment(r.Assignment)
		}
	default:
		s.keys.remove(r.Key)
		s.forget(r.Key)
	}
}

// decide works out the view and the records to write, from all that the coordinator knows.
func (s *Coordinator) decide() {
	v := membership.View{Version: s.view.Version + 1, Lease: s.view.Lease, Peers: s.peers(), Places: s.assignment.Places}
	v.Admitted = s.admitted()
	v.Seated = s.self.Edition > 0 && s.seated(s.self.Node)
	if v.Seated {
		v.Run = s.assignment.Run
	}
	if candidates := assigners(v.Peers); len(candidates) > 0 {
		v.Assigner = candidates[0]
	}
	s.cast(&v)
	if v.Assigner == s.self.Node && v.Admitted && !s.quitting && !s.layout.Superseded {
		s.assign(v.Peers)
		s.sweep()
	}
	v.Free = !slices.ContainsFunc(v.Peers, func(p membership.Peer) bool {
		return p.Node != s.self.Node && !p.Leaving && p.Fresh && p.Edition >= max(s.self.Edition, 1)
	}) || !s.holdsAny()
	s.view = v
}

// View returns what the coordinator knows now.
func (s *Coordinator) View() membership.View { return s.view }

// Deadline returns when the coordinator next needs a Tick.
func (s *Coordinator) Deadline() int64 {
	if s.done {
		return never
	}
	return min(s.beatDeadline(), s.telling.deadline(), s.recastAt)
}

func (s *Coordinator) do(w membership.Work) { s.work = append(s.work, w) }
