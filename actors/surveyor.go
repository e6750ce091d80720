package actors

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions/supervisor"
)

// surveyGap is the least time between two of a node's surveys.
const surveyGap = 4 * time.Millisecond

// surveyor answers the tasks' step.Survey requests. All that are due share one set of requests to Kafka.
type surveyor struct {
	run    *run
	layout *deploy.Layout
	wake   chan struct{}

	mu    sync.Mutex
	asked map[graph.TaskID]surveyRequest // a task's last replaces any before it
	// committed has the offsets of the tasks on this node, which Kafka need not be asked for.
	committed map[graph.TaskID]map[record.Partition]record.Offset
}

type surveyRequest struct {
	step.Survey
	due    time.Time
	answer func(any, error)
}

func newSurveyor(r *run, l *deploy.Layout) *surveyor {
	return &surveyor{
		run: r, layout: l, wake: make(chan struct{}, 1),
		asked: map[graph.TaskID]surveyRequest{}, committed: map[graph.TaskID]map[record.Partition]record.Offset{},
	}
}

func (s *surveyor) ask(task graph.TaskID, request step.Survey, answer func(any, error)) {
	s.mu.Lock()
	s.asked[task] = surveyRequest{request, time.Now().Add(request.Within), answer}
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// putOff keeps a request for later, unless its task has made another. The timer is due already, and is then set for it.
func (s *surveyor) putOff(task graph.TaskID, request surveyRequest, until time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, replaced := s.asked[task]; !replaced {
		request.due = until.Truncate(supervisor.PutOff)
		s.asked[task] = request
	}
}

// forget drops all that it has of a task that has ended.
func (s *surveyor) forget(task graph.TaskID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.asked, task)
	delete(s.committed, task)
}

func (s *surveyor) noteCommit(task graph.TaskID, offsets map[record.Partition]record.Offset) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.committed[task] = offsets
}

// answer is the job's server, but that it knows the offsets of the node's own tasks.
func (s *surveyor) answer(ctx context.Context, request step.Request) error {
	server := s.run.Server(ctx, s.layout)
	read, ok := request.(*step.ReadOffsets)
	if !ok {
		return server(request)
	}
	known := map[record.Partition]record.Offset{}
	s.mu.Lock()
	for _, offsets := range s.committed {
		maps.Copy(known, offsets)
	}
	s.mu.Unlock()
	others := *read
	others.Partitions, read.Offsets = nil, map[record.Partition]record.Offset{}
	for _, p := range read.Partitions {
		if offset, here := known[p]; here {
			read.Offsets[p] = offset
		} else {
			others.Partitions = append(others.Partitions, p)
		}
	}
	err := server(&others)
	maps.Copy(read.Offsets, others.Offsets)
	return err
}

// serve returns when ctx ends.
func (s *surveyor) serve(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-timer.C:
		}
		began := time.Now()
		due, next := s.take(began)
		if timer.Reset(time.Until(next)); len(due) == 0 {
			continue
		}
		var surveys []step.Survey
		for _, request := range due {
			surveys = append(surveys, request.Survey)
		}
		found, err := supervisor.Survey(&s.layout.Layout, surveys...).Run(func(r step.Request) error { return s.answer(ctx, r) })
		for task, request := range due {
			switch {
			case err != nil:
				request.answer(nil, err)
			case found == nil:
				s.putOff(task, request, began.Add(supervisor.PutOff))
			default:
				found.ID = request.ID
				request.answer(*found, nil)
			}
		}
		s.run.Client.AwaitCommit(ctx, time.Since(began))
		time.Sleep(surveyGap - time.Since(began))
	}
}

// take returns the requests to answer now, and when the next is due. Once one is, those that soon will be go with it.
func (s *surveyor) take(now time.Time) (due map[graph.TaskID]surveyRequest, next time.Time) {
	const soon = 50 * time.Millisecond
	s.mu.Lock()
	defer s.mu.Unlock()
	due, next = map[graph.TaskID]surveyRequest{}, now.Add(time.Hour)
	for _, request := range s.asked {
		if request.due.Before(next) {
			next = request.due
		}
	}
	for task, request := range s.asked {
		if !next.After(now) && request.due.Before(now.Add(soon)) {
			due[task] = request
			delete(s.asked, task)
		}
	}
	return due, next
}
