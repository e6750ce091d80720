package actors_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
)

func inFolder(dir string) func(*actors.Config) { return func(c *actors.Config) { c.Dir = dir } }

// partitionsIn lists those of a node's tasks that are in a phase.
func (n *node) partitionsIn(phase string) []int32 {
	var partitions []int32
	for _, task := range n.Tasks() {
		if task.Phase == phase {
			partitions = append(partitions, task.Partition)
		}
	}
	return partitions
}

func awaitShares(t *testing.T, running, standing int, nodes ...*node) {
	t.Helper()
	kafkatest.Wait(t, "the tasks to be shared", func() bool {
		for _, n := range nodes {
			if len(n.partitionsIn("running")) != running || len(n.partitionsIn("standby")) != standing {
				return false
			}
		}
		return true
	})
}

func stateFiles(j *job, dir string) int {
	files, err := filepath.Glob(filepath.Join(dir, j.config.ID, "*.db"))
	rig.Must(j.t, err)
	return len(files)
}

func TestARestartedNodeGetsItsTasksBackAndReusesItsDisk(t *testing.T) {
	t.Parallel()
	j := newJob(t, 6)
	top, counts := j.counting()
	second := inFolder(t.TempDir())
	a := j.start(top)
	awaitShares(t, 6, 0, a) // or b might come first, and keep files of all six
	b := j.start(top, second)
	awaitShares(t, 3, 0, a, b)
	j.send(repeat(30, 10)...)
	for key := range counted(30, 1) {
		await(j, a, counts, key, 10)
	}
	had := b.partitionsIn("running")

	rig.Must(t, b.stop())
	awaitShares(t, 6, 0, a)
	b = j.start(top, second)
	awaitShares(t, 3, 0, a, b)
	rig.Equal(t, b.partitionsIn("running"), had)
	rig.Equal(t, b.Counters()["restored"], 3) // the record with which a opened each task
	rig.Equal(t, j.output(), counted(30, 10))
}

func TestTheFilesOfATaskThatMovedAreRemovedLater(t *testing.T) {
	t.Parallel()
	j := newJob(t, 4)
	j.config.KeepMoved = 50 * time.Millisecond
	top, _ := j.counting()
	j.send(repeat(40, 1)...)
	j.finish(top)
	rig.Equal(t, stateFiles(j, j.config.Dir), 4)
	a := j.start(top)
	b := j.start(top, inFolder(t.TempDir()))
	awaitShares(t, 2, 0, a, b)
	kafkatest.Wait(t, "the files to go", func() bool { return stateFiles(j, j.config.Dir) == 2 })
}

func TestAStandbyTakesOverWithNothingToReplay(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	j.config.Standbys = 1
	top, counts := j.counting()
	a, b := j.start(top), j.start(top, inFolder(t.TempDir()))
	awaitShares(t, 1, 1, a, b)
	j.send(repeat(20, 1)...)
	kafkatest.Wait(t, "both to have every key", func() bool { return a.Counters()["restored"]+b.Counters()["restored"] >= 20 })
	restored := b.Counters()["restored"]

	rig.Must(t, a.stop())
	awaitShares(t, 2, 0, b)
	rig.Equal(t, b.Counters()["restored"], restored)
	j.send(repeat(20, 1)...)
	for key := range counted(20, 1) {
		await(j, b, counts, key, 2)
	}
	rig.Equal(t, j.output(), counted(20, 2))
}

func TestARunToTheEndCannotJoinOneWithNoEnd(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	top, _ := j.counting()
	a := j.start(top)
	rig.Must(t, a.WaitReady(j.Ctx))
	wantError(t, j.start(top, inFolder(t.TempDir()), untilEnd).wait(), "turned away", "to the end of the input")
	rig.Equal(t, a.partitionsIn("running"), []int32{0, 1})
}
