package memrun

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions"
	"github.com/levada-streams/levada/partitions/supervisor"
	"github.com/levada-streams/levada/state"
)

// task performs the work of one partition's successive task cores.
type task struct {
	job       *Job
	stage     *graph.Stage
	partition int32

	setup  step.Setup
	core   *partitions.Task // nil between a crash and the next start
	stores kv.Set
	todo   []step.Work  // asked for and not yet done
	inbox  []step.Event // done and not yet told
	feeds  []*feed
	// survey waits until something has been written since the last, when the job had seen so many changes.
	survey   *step.Survey
	surveyed int
}

type feed struct {
	step.Follow
	// fresh says that the task has heard where the feed stands since the clock last moved.
	fresh bool
	// end is where the task last heard that the partition ends.
	end int64
}

// actions appends all that could happen next to the task.
func (t *task) actions(to []func()) []func() {
	if t.core == nil {
		if t.stage.Global != nil || t.job.globalsLoaded() {
			to = append(to, t.start)
		}
		return to
	}
	for i := range t.inbox {
		to = append(to, func() { t.step(take(&t.inbox, i)) })
	}
	for i := range t.todo {
		to = append(to, func() { t.perform(take(&t.todo, i)) })
	}
	// In order, a task hears of all that is waiting before it gets any of it, so that it can merge by time.
	for _, f := range t.feeds {
		if t.job.options.Chaos == nil && len(t.feeds) > 1 && max(f.end, f.From) < t.job.log(f.Partition).end {
			to = append(to, func() { t.announce(f) })
		}
	}
	for _, f := range t.feeds {
		if f.Credit > 0 && (!f.fresh || f.From < t.job.log(f.Partition).end) {
			to = append(to, func() { t.fetch(f) })
		}
	}
	if t.survey != nil && t.surveyed != t.job.changes {
		to = append(to, t.makeSurvey)
	}
	if t.core.Deadline() <= t.job.now {
		to = append(to, func() { t.step(step.Tick{}) })
	}
	return to
}

func isSurveyed(e step.Event) bool {
	_, is := e.(step.Surveyed)
	return is
}

func take[T any](list *[]T, i int) T {
	item := (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	return item
}

func (t *task) start() {
	j := t.job
	specs := j.plan.Specs(t.stage, t.partition, j.options.Dir)
	for i := range specs {
		if specs[i].Engine == nil && !j.options.Disk {
			specs[i].Engine = state.Opener(state.Memory)
		}
	}
	if t.stores, j.err = state.Open(specs); j.err != nil {
		return
	}
	t.surveyed = -1
	t.setup = step.Setup{
		Plan: j.plan, Stage: t.stage, Partition: t.partition, Stores: t.stores, Dir: j.options.Dir,
		Global:  func(name string) kv.Reader { return j.reader(name, 0) },
		Context: context.Background(), Logger: j.options.Logger, Run: j.run,
		Memory: j.options.Memory, CommitInterval: j.options.CommitInterval, Eager: j.options.Chaos == nil,
	}
	t.core = partitions.New(t.setup)
	if t.stage.Global != nil {
		t.step(step.Stand{})
	} else {
		t.step(step.Own{})
	}
}

func (t *task) step(e step.Event) {
	for _, work := range t.core.Step(t.job.now, e) {
		switch w := work.(type) {
		case step.Follow:
			t.feeds = append(t.feeds, &feed{Follow: w})
		case step.Unfollow:
			t.feeds = slices.DeleteFunc(t.feeds, func(f *feed) bool { return f.Feed == w.Feed })
		case step.Credit:
			t.feeds[slices.IndexFunc(t.feeds, func(f *feed) bool { return f.Feed == w.Feed })].Credit += w.Bytes
		case step.Survey:
			if t.survey == nil && slices.ContainsFunc(t.inbox, isSurveyed) { // which no longer counts
				t.surveyed = -1
			}
			t.survey = &w
		case step.Replan:
			t.job.misplaced[w.Topic], t.job.replan = true, true
		case step.Wipe:
			for _, name := range w.Stores {
				t.job.err = errors.Join(t.job.err, t.stores.Wipe(name))
			}
			t.inbox = append(t.inbox, step.Wiped{})
		case step.Done:
			t.end(w.Err)
		default:
			t.todo = append(t.todo, work)
		}
	}
}

func (t *task) perform(work step.Work) {
	j := t.job
	switch w := work.(type) {
	case step.Fence:
		t.inbox = append(t.inbox, step.Fenced{})
	case step.Locate:
		located, err := supervisor.Locate(&j.layout, &t.setup, w).Run(j.answer)
		t.inbox, j.err = append(t.inbox, located), errors.Join(j.err, err)
	case step.Commit:
		t.inbox = append(t.inbox, step.Committed{Written: j.commit(w.Transaction)})
	case step.WriteMarks:
		maps.Copy(j.marks, w.Marks)
		t.inbox = append(t.inbox, step.Marked{})
	case step.Flush:
		t.inbox = append(t.inbox, step.Flushed{Err: w.Run()})
	case step.Call:
		result, err := w.Run(context.Background())
		t.inbox = append(t.inbox, step.Called{ID: w.ID, Result: result, Err: err})
	case step.Purge:
		_, err := supervisor.Purge(&j.layout, w).Run(j.answer)
		j.err = errors.Join(j.err, err)
	}
}

func (t *task) makeSurvey() {
	j := t.job
	found, err := supervisor.Survey(&j.layout, *t.survey).Run(j.answer)
	if t.surveyed, j.err = j.changes, errors.Join(j.err, err); found != nil {
		found.ID = t.survey.ID
		t.inbox, t.survey = append(t.inbox, *found), nil
	}
}

// announce tells the task where a feed's partition ends, with no records.
func (t *task) announce(f *feed) {
	p := t.job.log(f.Partition)
	f.end = p.end
	t.step(step.Fetched{Feed: f.Feed, Fetched: record.Fetched{Partition: f.Partition, Next: f.From, Span: p.span()}})
}

func (t *task) fetch(f *feed) {
	p := t.job.log(f.Partition)
	if f.From < p.start {
		t.job.err = fmt.Errorf("offset %d of %v was purged while a task still needed it", f.From, f.Partition)
		return
	}
	entries, out := p.from(f.From), record.Fetched{Partition: f.Partition, Next: p.end, Span: p.span()}
	n := len(entries)
	if chaos := t.job.options.Chaos; chaos != nil {
		n = min(n, 1+chaos.IntN(1<<chaos.IntN(7)))
	}
	if n > 0 {
		out.Batch = record.NewBatch(0)
	}
	for i := range entries {
		if i == n || out.Batch.Size() >= f.Credit {
			out.Next = entries[i].Offset
			break
		}
		out.Batch.Append(&entries[i].Record)
	}
	f.From, f.fresh, f.Credit = out.Next, true, f.Credit-out.Batch.Size()
	t.step(step.Fetched{Feed: f.Feed, Fetched: out})
}

// poll makes each feed report again, as a real one does every second.
func (t *task) poll() {
	for _, f := range t.feeds {
		f.fresh = false
	}
}

// stop closes the task cleanly.
func (t *task) stop() {
	if t.core != nil {
		t.step(step.Stop{})
	}
	for t.core != nil {
		actions := t.actions(nil)
		if len(actions) == 0 {
			t.end(errors.New("a task that was stopped has nothing to do and is not done"))
			return
		}
		actions[0]()
	}
}

// crash drops the task wherever it is. A transaction that it had begun is aborted.
func (t *task) crash(loseDisk bool) {
	if t.core == nil {
		return
	}
	for _, work := range t.todo {
		if c, ok := work.(step.Commit); ok {
			t.job.abort(c.Transaction)
		}
	}
	t.drop(loseDisk)
	if t.stage.Global != nil { // the tasks that look things up in it hold a reader that is now closed
		t.job.Crash(false)
	}
}

func (t *task) end(err error) {
	for _, work := range t.todo {
		if _, ok := work.(step.Purge); ok {
			t.perform(work)
		}
	}
	if fatal := (step.FatalError{}); errors.As(err, &fatal) {
		err = fatal.Err
	}
	if t.drop(false); t.job.err == nil {
		t.job.err = err
	}
}

func (t *task) drop(loseDisk bool) {
	t.core.Release()
	for c, n := range t.core.Status().Counters {
		t.job.counters[c] += n
	}
	if err := t.stores.Close(loseDisk); err != nil {
		t.job.err = errors.Join(t.job.err, err)
	}
	t.core, t.todo, t.inbox, t.feeds, t.survey = nil, nil, nil, nil, nil
}

func (j *Job) globalsLoaded() bool {
	return !slices.ContainsFunc(j.tasks, func(t *task) bool {
		return t.stage.Global != nil && (t.core == nil || t.core.Status().Phase != step.Running)
	})
}

// reader returns a task's committed data, or nil if the task is not running.
func (j *Job) reader(store string, partition int32) kv.Reader {
	_, stage := j.plan.StageOf(store)
	for _, t := range j.tasks {
		if t.stage == stage && t.partition == partition && t.core != nil && t.core.Status().Phase == step.Running {
			return t.stores.Store(store).Committed()
		}
	}
	return nil
}

// Tasks implements query.Source.
func (j *Job) Tasks(_ context.Context, store string) (int, error) {
	if j.plan == nil {
		return 0, query.ErrUnavailable
	}
	return j.plan.TasksOf(store)
}

// Ask implements query.Source.
func (j *Job) Ask(_ context.Context, store string, partition int32, q query.Request) (query.Page, error) {
	reader := j.reader(store, partition)
	if reader == nil {
		return query.Page{}, query.ErrUnavailable
	}
	s, stage := j.plan.StageOf(store)
	page, err := j.plan.Answerer(s).Page(reader, q)
	page.Position = query.Position{Stage: stage.Name, Partition: partition, Offset: -1}
	return page, err
}
