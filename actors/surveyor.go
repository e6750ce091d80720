package actors

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// surveyGap is the least time between two of a node's surveys.
const surveyGap = 4 * time.Millisecond

// surveyor answers the tasks' step.Survey requests. All that are due share one set of requests to Kafka.
type surveyor struct {
	run  *run
	plan *graph.Plan
	wake chan struct{}

	mu    sync.Mutex
	asked map[graph.TaskID]surveyRequest // a task's last replaces any before it
}

type surveyRequest struct {
	step.Survey
	due    time.Time
	answer func(any, error)
}

func newSurveyor(r *run, plan *graph.Plan) *surveyor {
	return &surveyor{run: r, plan: plan, wake: make(chan struct{}, 1), asked: map[graph.TaskID]surveyRequest{}}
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
		found, err := s.survey(ctx, due)
		for _, request := range due {
			found.ID = request.ID
			request.answer(found, err)
		}
		sleep(ctx, surveyGap-time.Since(began))
	}
}

// take returns the requests to answer now, and when the next is due. Once one is, those that soon will be go with it.
func (s *surveyor) take(now time.Time) (due []surveyRequest, next time.Time) {
	const soon = 50 * time.Millisecond
	s.mu.Lock()
	defer s.mu.Unlock()
	next = now.Add(time.Hour)
	for _, request := range s.asked {
		if request.due.Before(next) {
			next = request.due
		}
	}
	for task, request := range s.asked {
		if !next.After(now) && request.due.Before(now.Add(soon)) {
			due = append(due, request)
			delete(s.asked, task)
		}
	}
	return due, next
}

func (s *surveyor) survey(ctx context.Context, requests []surveyRequest) (found step.Surveyed, err error) {
	own, upstream := map[record.Partition]bool{}, map[record.Partition]bool{}
	listed := map[*record.Partition]bool{}
	for _, request := range requests {
		for _, p := range request.Own {
			own[p] = true
		}
		// The tasks of a stage share one list.
		if all := request.Upstream; len(all) > 0 && !listed[&all[0]] {
			listed[&all[0]] = true
			for _, p := range all {
				upstream[p] = true
			}
		}
	}
	both := maps.Clone(own)
	maps.Copy(both, upstream)
	if found.Before, err = s.ends(ctx, both); err != nil {
		return found, err
	}
	offsets, err := s.run.client.LastCommitted(ctx, s.run.config.ID, slices.Collect(maps.Keys(upstream))...)
	if err != nil {
		return found, err
	}
	found.Progress = step.ProgressOf(offsets)
	found.After, err = s.ends(ctx, own)
	return found, err
}

func (s *surveyor) ends(ctx context.Context, partitions map[record.Partition]bool) (map[record.Partition]int64, error) {
	return s.run.client.Ends(ctx, slices.Collect(maps.Keys(partitions)), func(p record.Partition) bool { return !s.plan.Internal(p.Topic) })
}
