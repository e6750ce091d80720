package actors

import (
	"slices"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/step"
)

// lendable finds a store for another node. There is none until the job is laid out: the folder may still have state from before a reset.
func (r *run) lendable(store string, partition int32) (kv.Spec, bool) {
	if n := r.node.Load(); n != nil {
		return r.specOf(n.layout, store, partition)
	}
	return kv.Spec{}, false
}

func (r *run) specOf(l *deploy.Layout, name string, partition int32) (kv.Spec, bool) {
	store, stage := l.StageOf(name)
	if store == nil || partition < 0 || int(partition) >= stage.Tasks {
		return kv.Spec{}, false
	}
	return l.Specs(stage, partition, r.Dir)[slices.Index(stage.Stores, store)], true
}

// copyStore runs in the background, one at a time. It notes the file for close, since the task may end before it gets the answer.
func (t *taskActor) copyStore(w step.Copy) step.Copied {
	spec, _ := t.run.specOf(t.layout, w.Store, t.Task.Partition)
	copied := t.node.borrower.Copy(t.ctx, spec, t.Task.Partition, w, func(e step.Copying) { t.tell(e) })
	t.received = copied.File
	return copied
}
