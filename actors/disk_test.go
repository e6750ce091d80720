package actors_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/state"
	"github.com/levada-streams/levada/streams"
)

// logCounter counts the lines of a log that have a phrase.
type logCounter struct {
	phrase string
	atomic.Int32
}

func (c *logCounter) Write(line []byte) (int, error) {
	c.Add(int32(bytes.Count(line, []byte(c.phrase))))
	return len(line), nil
}

func (c *logCounter) hook(config *actors.Config) {
	config.Logger = slog.New(slog.NewTextHandler(c, nil))
}

func (j *job) stateFile(store string, partition int) string {
	return filepath.Join(j.config.Dir, j.config.ID, fmt.Sprintf("%s-%d.db", store, partition))
}

// spoil changes, in place, each key of a state file that starts as those of repeat do.
func spoil(t *testing.T, path string) { replaceInPlace(t, path, "k", "j") }

func replaceInPlace(t *testing.T, path, old, with string) {
	content, err := os.ReadFile(path)
	rig.Must(t, err)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	rig.Must(t, err)
	_, err = file.Write(bytes.ReplaceAll(content, []byte(old), []byte(with)))
	rig.Must(t, err)
	rig.Must(t, file.Close())
}

func TestDamagedAndDeletedFilesAreRebuiltAtTheStart(t *testing.T) {
	t.Parallel()
	j := newJob(t, 6)
	top, _ := j.counting()
	j.send(repeat(60, 2)...)
	j.finish(top)

	spoil(t, j.stateFile("n", 0))
	rig.Must(t, os.Truncate(j.stateFile("n", 1), 10_000))
	rig.Must(t, os.WriteFile(j.stateFile("n", 2), make([]byte, 1<<20), 0o600))
	for partition := 3; partition < 6; partition++ {
		rig.Must(t, os.Remove(j.stateFile("n", partition)))
	}
	j.send(repeat(60, 1)...)
	rebuilt := logCounter{phrase: "local state is damaged"}
	j.finish(top, rebuilt.hook)
	rig.Equal(t, j.output(), counted(60, 3))
	rig.Equal(t, rebuilt.Load(), 3)
}

func TestAFileDamagedWhileOpenIsRebuilt(t *testing.T) {
	t.Parallel()
	for _, finder := range []string{"a record", "a query"} {
		t.Run(finder, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, 1)
			top, counts := j.counting()
			j.send(repeat(5, 2)...)
			j.finish(top)
			n := j.start(top)
			rig.Must(t, n.WaitReady(j.Ctx))

			spoil(t, j.stateFile("n", 0))
			if finder == "a query" {
				got, _, err := streams.Query(n, counts).Get(j.Ctx, "k0")
				rig.Must(t, err)
				rig.Equal(t, got, 2)
			}
			j.send(repeat(5, 1)...)
			kafkatest.Wait(t, "the rebuild", func() bool { return n.Counters()["restored"] > 0 })
			await(j, n, counts, "k4", 3)
			rig.Equal(t, j.output(), counted(5, 3))
			rig.Equal(t, n.Tasks()[0].Restarts, 1)
		})
	}
}

func TestADamagedGlobalTableIsRebuiltWhileItsReadersWait(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	rates := j.beside(1)
	rates.send("k0=7")
	top := streams.NewTopology()
	table := streams.ReadGlobalTable(top, "rates", rates.in)
	joined := streams.JoinGlobal(streams.ReadStream(top, j.in), table, func(_, v string) (string, bool) { return v, true }, rowNumber)
	latest := joined.Latest("latest")
	j.finish(top)
	n := j.start(top)
	rig.Must(t, n.WaitReady(j.Ctx))

	spoil(t, j.stateFile("rates", 0))
	j.send("a=k0")
	await(j, n, latest, "a", 7)
}

// crampedEngine has no room while full is set.
type crampedEngine struct {
	state.Engine
	full *atomic.Bool
}

func (e crampedEngine) Write(c state.Change) error {
	if e.full.Load() {
		return syscall.ENOSPC
	}
	return e.Engine.Write(c)
}

func TestAFullDiskPausesATaskUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, counts := j.counting()
	var opens atomic.Int32
	var full atomic.Bool
	full.Store(true)
	top.Configure("n", streams.StoreOptions{Engine: func(path string) (state.Engine, error) {
		if opens.Add(1) <= 3 { // as many as would end the job, were they the task's fault
			return nil, &os.PathError{Op: "create", Path: path, Err: syscall.ENOSPC}
		}
		engine, err := state.Bolt(path)
		return crampedEngine{engine, &full}, err
	}})
	const keys = 20_000
	j.send(repeat(keys, 1)...)
	n := j.start(top, func(c *actors.Config) { c.Memory = 1 << 20 })
	kafkatest.Wait(t, "the reason for the pause", func() bool {
		tasks := n.Tasks()
		return len(tasks) == 1 && tasks[0].Phase == "running" && strings.Contains(tasks[0].Waiting, syscall.ENOSPC.Error())
	})
	await(j, n, counts, "k0", 1)
	if processed := n.Counters()["processed"]; processed == keys {
		t.Fatal("the task went on past its memory")
	}

	full.Store(false)
	await(j, n, counts, fmt.Sprint("k", keys-1), 1)
	rig.Equal(t, j.output(), counted(keys, 1))
	rig.Equal(t, opens.Load(), 4)
}

func TestANodeWithAFullDiskHandsItsTasksOverAndTakesThemBack(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	var full atomic.Bool
	cramped := t.TempDir()
	top, counts := j.counting()
	top.Configure("n", streams.StoreOptions{Engine: func(path string) (state.Engine, error) {
		engine, err := state.Bolt(path)
		if err != nil || !strings.HasPrefix(path, cramped) {
			return engine, err
		}
		return crampedEngine{engine, &full}, nil
	}})
	j.config.Memory = 1 << 20
	said := logCounter{phrase: "hands its tasks to nodes that can"}
	a, b := j.start(top), j.start(top, inFolder(cramped), said.hook)
	awaitShares(t, 1, 0, a, b)

	const keys = 20_000
	full.Store(true)
	j.send(repeat(keys, 1)...)
	awaitShares(t, 2, 0, a)
	full.Store(false)
	awaitShares(t, 1, 0, a, b)
	for _, key := range []string{"k19998", "k19999", "k19997", "k19996"} {
		await(j, b, counts, key, 1)
	}
	rig.Must(t, errors.Join(a.stop(), b.stop()))
	j.finish(top)
	rig.Equal(t, j.output(), counted(keys, 1))
	if said.Load() == 0 {
		t.Error("the node did not say that its disk was full")
	}
}
