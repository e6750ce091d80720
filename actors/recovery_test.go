package actors_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/state"
	"github.com/levada-streams/levada/streams"
)

// faultyEngine panics when its key is looked up, as long as it has faults left.
type faultyEngine struct {
	state.Engine
	faults *atomic.Int32
}

func (e faultyEngine) Get(segment int64, key []byte) ([]byte, error) {
	if strings.HasSuffix(string(key), "poison") && e.faults.Add(-1) >= 0 {
		runtime.Goexit()
	}
	return e.Engine.Get(segment, key)
}

func withFaults(top *streams.Topology, n int32) {
	faults := new(atomic.Int32)
	faults.Store(n)
	top.Configure("n", streams.StoreOptions{Engine: func(path string) (state.Engine, error) {
		engine, err := state.Bolt(path)
		return faultyEngine{engine, faults}, err
	}})
}

func TestAFailedTaskIsReplacedWhileItsSiblingsCarryOn(t *testing.T) {
	t.Parallel()
	j := newJob(t, 3)
	top, counts := j.counting()
	withFaults(top, 1)
	j.send(repeat(12, 1)...)
	j.finish(top)

	n := j.start(top)
	j.send(repeat(12, 1)...)
	for key := range counted(12, 1) {
		await(j, n, counts, key, 2) // committed, and not on disk
	}
	j.send(append(repeat(12, 1), "poison=1")...)
	kafkatest.Wait(t, "the failure", func() bool { return n.Tasks()[record.Place([]byte("poison"), 3)].Restarts > 0 })
	await(j, n, counts, "poison", 1)
	for key := range counted(12, 1) {
		await(j, n, counts, key, 3)
	}

	restarts := make([]int, 3)
	restarts[record.Place([]byte("poison"), 3)] = 1
	for i, task := range n.Tasks() {
		rig.Equal(t, task.Restarts, restarts[i])
	}
	if n.Counters()["restored"] == 0 {
		t.Error("the new task replayed nothing")
	}
	want := counted(12, 3)
	want["poison"] = []int64{1}
	rig.Equal(t, j.output(), want)
}

func TestAThirdFailureAtOneOffsetEndsTheRun(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	withFaults(top, 3)
	j.send("k=1")
	j.finish(top)
	j.send("poison=1")
	wantError(t, j.start(top).wait(), "failed 3 times at offset 1 of "+j.in.Name, "Goexit")
}

func TestAnOpenTransactionLeavesNothingOnDisk(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, counts := j.counting()
	j.send(repeat(1, 100)...)
	j.finish(top, removeState)

	var g gate
	n := j.start(top, func(c *actors.Config) { c.Sarama, c.CloseTimeout, c.Memory = g.hook, time.Millisecond, 1<<20 })
	await(j, n, counts, "k0", 100)
	var filler []string
	for i := range 1500 { // enough committed state that the next records force a flush
		filler = append(filler, "a"+strconv.Itoa(i)+"=")
	}
	j.send(filler...)
	await(j, n, counts, "a1499", 1)
	g.shut.Store(true)
	j.send(repeat(1, 50)...)
	kafkatest.Wait(t, "an open transaction", g.caught.Load)
	for i := range filler {
		filler[i] = "b" + filler[i]
	}
	j.send(filler...)
	kafkatest.Wait(t, "a write to disk", func() bool {
		info, err := os.Stat(filepath.Join(j.config.Dir, j.config.ID, "n-0.db"))
		return err == nil && info.Size() > 0
	})
	await(j, n, counts, "k0", 100)
	rig.Must(t, n.stop())

	j.finish(top)
	rig.Equal(t, j.output()["k0"], counted(1, 150)["k0"])
}

// leaveOpen writes to a partition in a transaction that nobody ends, and returns the function that aborts it.
func (j *job) leaveOpen(p record.Partition) (abort func()) {
	var g gate
	g.shut.Store(true)
	id := j.config.ID + "-dead"
	producer, err := changelog.Fence(j.Ctx, rig.New(j.t, j.config.Brokers, g.hook).Client, id, id)
	rig.Must(j.t, err)
	ctx, cancel := context.WithCancel(j.Ctx)
	done := make(chan error)
	go func() {
		_, err := producer.Commit(ctx, record.Transaction{Outputs: []record.Output{rig.Output(p, "never committed")}})
		done <- err
	}()
	kafkatest.Wait(j.t, "an open transaction", g.caught.Load)
	cancel()
	wantError(j.t, <-done, "")
	return func() {
		_, err := changelog.Fence(j.Ctx, j.Client, id, id)
		rig.Must(j.t, err)
	}
}

func TestRestoreWaitsOutADeadWritersTransaction(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, counts := j.counting()
	n := j.start(top, removeState)
	j.send(repeat(1, 3)...)
	await(j, n, counts, "k0", 3)
	abort := j.leaveOpen(j.changelog(0))
	j.send(repeat(1, 4)...)
	await(j, n, counts, "k0", 7)
	rig.Must(t, n.stop())

	j.send("k0=8")
	n = j.start(top)
	kafkatest.Wait(t, "the replay to reach the open transaction", func() bool { return n.Counters()["restored"] > 0 })
	rig.Equal(t, n.Tasks()[0].Phase, "restoring")
	abort()
	await(j, n, counts, "k0", 8)
	rig.Equal(t, j.output(), counted(1, 8))
}

func TestRestoreEndsOnALogThatEndsWithoutRecords(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	top.Configure("n", streams.StoreOptions{TopicSettings: map[string]string{"cleanup.policy": "compact,delete"}})
	j.finish(top, removeState)

	j.Put(j.changelog(0), rig.Numbers(0, 500)...)
	spans, err := j.Spans(j.Ctx, j.changelog(0))
	rig.Must(t, err)
	j.cut(j.changelog(0), spans[j.changelog(0)].End)
	j.send("k0=empty")
	j.finish(top, removeState, skipLostHistory)

	j.send("k0=ends with a marker")
	j.finish(top, removeState)

	j.leaveOpen(j.changelog(0))()
	j.send("k0=ends with an aborted batch")
	j.finish(top)
	rig.Equal(t, j.output(), counted(1, 3))
}

func TestLostRepliesNeitherRepeatNorReorder(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, counts := j.counting()
	top.Configure("n", streams.StoreOptions{Changelog: streams.LogEveryChange})
	wire := rig.NewWire()
	n := j.start(top, removeState, func(c *actors.Config) { c.Sarama = wire.Hook })
	rig.Must(t, n.WaitReady(j.Ctx))
	for i, request := range []kmsg.Key{kmsg.Produce, kmsg.EndTxn, kmsg.AddPartitionsToTxn, kmsg.TxnOffsetCommit, kmsg.Produce} {
		wire.LoseReply(request)
		j.send(repeat(1, 2000)...)
		await(j, n, counts, "k0", int64(i+1)*2000)
	}
	rig.Must(t, n.stop())
	rig.Equal(t, j.output(), counted(1, 10_000))

	n = j.start(top)
	await(j, n, counts, "k0", 10_000)
	if extra := n.Counters()["restored"] - 10_000; extra < 1 || extra > 6 {
		t.Errorf("the changelog has %d records beside the changes, and should have one for each start of the task", extra)
	}
}

func TestWaitsOutABrokerOutage(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Cluster(t, 1)
	j := newJobOn(t, cluster.Addrs(), 2)
	top := streams.NewTopology()
	reached, resume := make(chan struct{}, 1), make(chan struct{})
	counts := streams.Count(streams.ReadStream(top, j.in).Peek(func(_, value string) error {
		if value == "50" {
			select {
			case reached <- struct{}{}:
			default:
			}
			<-resume
		}
		return nil
	}), "n")
	counts.To(j.out)
	n := j.start(top)
	j.send(repeat(4, 100)...)

	<-reached
	cluster.Stop(0)
	close(resume)
	kafkatest.Wait(t, "the reason for waiting", func() bool { return n.Waiting() != "" })
	cluster.Start(0)
	for key := range counted(4, 1) {
		await(j, n, counts, key, 100)
	}
	rig.Equal(t, j.output(), counted(4, 100))
}

// A node that was frozen between reading its claim and its fence stops the true owner, at any moment.
func TestAnOwnerThatIsFencedAgainAndAgainCountsOnce(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	n := j.start(top)
	rig.Must(t, n.WaitReady(j.Ctx))
	rounds := 0
	kafkatest.Wait(t, "several takeovers", func() bool {
		j.send(repeat(2, 5)...)
		rounds++
		task := n.Tasks()[0]
		if task.Phase == "running" && rounds%4 == 0 {
			j.fence(graph.TransactionalID(j.config.ID, graph.TaskID{Stage: task.Stage}))
			j.fenceLanes()
		}
		return task.Restarts >= 3
	})
	rig.Must(t, n.stop())
	j.finish(top)
	rig.Equal(t, j.output(), counted(2, 5*rounds))
}

func TestNeverServesStateOfAnotherBroker(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	j.send("old=1")
	j.finish(top)

	// Another job's folder under this job's name stands in for a broker that was replaced.
	other := newJob(t, 1)
	top, counts := other.counting()
	other.send(repeat(20, 1)...)
	other.finish(top, removeState)
	rig.Must(t, os.Rename(filepath.Join(j.config.Dir, j.config.ID, "n-0.db"), filepath.Join(other.config.Dir, other.config.ID, "n-0.db")))

	n := other.start(top)
	await(other, n, counts, "k0", 1)
	if _, found, err := streams.Query(n, counts).Get(j.Ctx, "old"); found || err != nil {
		t.Errorf("the old key: found %v, error %v", found, err)
	}
}
