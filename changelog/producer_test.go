package changelog_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
)

// task copies numbers to each of its outputs, and commits how many it has copied as its input offset.
type task struct {
	t         *testing.T
	c         *rig.Rig
	id, group string
	input     record.Partition
	outputs   []record.Partition
}

func newTask(t *testing.T, c *rig.Rig, outputs int) *task {
	ps := c.Topic(1 + outputs)
	return &task{t: t, c: c, id: kafkatest.Name(t), group: kafkatest.Name(t), input: ps[0], outputs: ps[1:]}
}

func (k *task) fence() *changelog.Producer {
	k.t.Helper()
	p, err := changelog.Fence(k.c.Ctx, k.c.Client, k.id, k.group)
	rig.Must(k.t, err)
	return p
}

func (k *task) transaction(from, to int) record.Transaction {
	txn := record.Transaction{Offsets: map[record.Partition]record.Offset{k.input: {Next: int64(to), Metadata: fmt.Sprint("at ", to)}}}
	for _, p := range k.outputs {
		txn.Outputs = append(txn.Outputs, rig.Output(p, rig.Numbers(from, to)...))
	}
	return txn
}

func (k *task) commit(p *changelog.Producer, from, to int) error {
	_, err := p.Commit(k.c.Ctx, k.transaction(from, to))
	return err
}

func (k *task) committed() map[record.Partition]record.Offset {
	k.t.Helper()
	offsets, err := k.c.Committed(k.c.Ctx, k.group, k.input)
	rig.Must(k.t, err)
	return offsets
}

// wantCopied checks that exactly the first n numbers are committed, with their offset.
func (k *task) wantCopied(n int) {
	k.t.Helper()
	rig.Equal(k.t, k.committed(), k.transaction(n, n).Offsets)
	for _, p := range k.outputs {
		rig.Equal(k.t, k.c.Values(p), rig.Numbers(0, n))
	}
}

// copyUpTo recovers from each failure the one way there is: fence, then ask the log.
func (k *task) copyUpTo(p *changelog.Producer, n int) *changelog.Producer {
	k.t.Helper()
	for at := int(k.committed()[k.input].Next); at < n; at = int(k.committed()[k.input].Next) {
		if err := k.commit(p, at, at+10); kafka.Permanent(err) {
			k.t.Fatal(err)
		} else if err != nil {
			p = k.fence()
		}
	}
	return p
}

func TestCommitWritesOutputsAndOffsets(t *testing.T) {
	t.Parallel()
	c := rig.New(t, kafkatest.Brokers(t))
	k := newTask(t, c, 2)
	p := k.fence()
	rig.Equal(t, k.committed(), map[record.Partition]record.Offset{})

	rig.Must(t, k.commit(p, 0, 3))
	written, err := p.Commit(c.Ctx, record.Transaction{Outputs: k.transaction(3, 5).Outputs})
	rig.Must(t, err)
	rig.Equal(t, written, []record.Written{{First: 4, Next: 6}, {First: 4, Next: 6}}) // a marker lies at 3
	for _, txn := range []record.Transaction{{}, {Offsets: k.transaction(5, 5).Offsets}} {
		_, err = p.Commit(c.Ctx, txn)
		rig.Must(t, err)
	}
	k.wantCopied(5)
}

func TestCommitTakesFiveRequestsOnOneBroker(t *testing.T) {
	t.Parallel()
	wire := rig.NewWire()
	k := newTask(t, rig.New(t, rig.Fake(t, 1).ListenAddrs(), wire.Hook), 8)
	rig.Must(t, k.commit(k.fence(), 0, 1000))
	for _, key := range []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		if n := wire.Sent(key); n != 1 {
			t.Errorf("%d %s requests, want 1", n, key.Name())
		}
	}
}

func TestFencedProducerCommitsNothing(t *testing.T) {
	t.Parallel()
	k := newTask(t, rig.New(t, kafkatest.Brokers(t)), 1)
	old := k.fence()
	rig.Must(t, k.commit(old, 0, 3))
	successor := k.fence()
	for range 2 {
		if err := k.commit(old, 3, 9); !errors.Is(err, changelog.ErrFenced) || kafka.Permanent(err) {
			t.Fatalf("got %v, want ErrFenced", err)
		}
	}
	rig.Must(t, k.commit(successor, 3, 5))
	k.wantCopied(5)
}

func TestUnansweredRequestIsNeverSentAgain(t *testing.T) {
	t.Parallel()
	for key, copied := range map[kmsg.Key]int{
		kmsg.AddPartitionsToTxn: 3, kmsg.AddOffsetsToTxn: 3, kmsg.TxnOffsetCommit: 3, kmsg.EndTxn: 6,
	} {
		t.Run(key.Name(), func(t *testing.T) {
			wire := rig.NewWire()
			k := newTask(t, rig.New(t, kafkatest.Brokers(t), wire.Hook), 2)
			rig.Must(t, k.commit(k.fence(), 0, 3))
			p := k.fence()

			want := wire.Sent(key) + 1
			wire.LoseReply(key)
			for range 2 { // the second finds the producer spent
				if err := k.commit(p, 3, 6); err == nil || kafka.Permanent(err) || errors.Is(err, changelog.ErrFenced) {
					t.Fatalf("got %v, want an unknown outcome", err)
				}
				rig.Equal(t, wire.Sent(key), want)
			}

			p = k.fence()
			span := k.c.Span(k.outputs[0])
			rig.Equal(t, span.Stable, span.End) // the fence has settled the open transaction
			k.wantCopied(copied)
			rig.Must(t, k.commit(p, copied, 10))
			k.wantCopied(10)
		})
	}
}

func TestTimedOutEndIsNotSentAgain(t *testing.T) {
	t.Parallel()
	cluster, wire := rig.Fake(t, 1), rig.NewWire()
	k := newTask(t, rig.New(t, cluster.ListenAddrs(), wire.Hook), 1)
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.RequestTimedOut})
	if err := k.commit(k.fence(), 0, 3); err == nil || wire.Sent(kmsg.EndTxn) != 1 {
		t.Errorf("got %v after %d EndTxn requests, want an error after one", err, wire.Sent(kmsg.EndTxn))
	}
}

func TestRetriableFailuresKeepTheOrder(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 3)
	k := newTask(t, rig.New(t, cluster.ListenAddrs()), 4)
	p := k.fence()
	produce, coordinate := []kmsg.Key{kmsg.Produce}, []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn}
	faults := []kfake.Fault{
		{Keys: produce, Err: kerr.NotLeaderForPartition, Count: 2},
		{Keys: produce, Err: kerr.NotEnoughReplicas, Partitions: []int32{2}},
		{Keys: produce, Err: kerr.NotEnoughReplicasAfterAppend, Count: 2}, // these two are written all the same
		{Keys: produce, Err: kerr.RequestTimedOut, Partitions: []int32{1, 3}},
		{Keys: coordinate, Err: kerr.ConcurrentTransactions, Count: 3},
		{Keys: []kmsg.Key{kmsg.TxnOffsetCommit}, Err: kerr.CoordinatorLoadInProgress},
		{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.NotCoordinator},
	}
	for i := range 20 {
		fault := cluster.Fault(faults[i%len(faults)])
		rig.Must(t, k.commit(p, 500*i, 500*(i+1)))
		if fault.Hits() == 0 {
			t.Fatalf("commit %d met no fault", i)
		}
	}
	k.wantCopied(10_000)
}

func TestCommitFollowsLeadersAndCoordinators(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 3)
	k := newTask(t, rig.New(t, cluster.ListenAddrs()[:1]), 5)
	p := k.fence()
	for i := range 20 {
		cluster.ShufflePartitionLeaders()
		cluster.RehashCoordinators()
		rig.Must(t, k.commit(p, 10*i, 10*(i+1)))
	}
	k.wantCopied(200)
}

func TestCommitsCarryOnWhenBrokersStop(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Cluster(t, 3)
	k := newTask(t, rig.New(t, cluster.Addrs()[:1]), 5)
	p := k.copyUpTo(k.fence(), 30)
	cluster.Stop(0) // the only one that the client was given
	p = k.copyUpTo(p, 60)
	cluster.Start(0)
	k.copyUpTo(p, 90)
	k.wantCopied(90)
}

func TestOneStalledCommitHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.Produce, kmsg.EndTxn} {
		cluster := rig.Fake(t, 1)
		c := rig.New(t, cluster.ListenAddrs())
		slow, quick := newTask(t, c, 1), newTask(t, c, 1)
		var stalled atomic.Bool
		cluster.ControlKey(int16(key), func(kmsg.Request) (kmsg.Response, error, bool) {
			stalled.Store(true)
			return nil, nil, true // never answered
		})
		ctx, cancel := context.WithCancel(c.Ctx)
		p, result := slow.fence(), make(chan error, 1)
		go func() {
			_, err := p.Commit(ctx, slow.transaction(0, 1))
			result <- err
		}()
		kafkatest.Wait(t, "the commit to stall", stalled.Load)
		rig.Must(t, quick.commit(quick.fence(), 0, 3))
		quick.wantCopied(3)
		cancel()
		if err := <-result; !errors.Is(err, context.Canceled) {
			t.Errorf("the commit stalled in %s ended with %v, want it cancelled", key.Name(), err)
		}
	}
}

func TestBusySiblingsDoNotStarveAStartingTask(t *testing.T) {
	t.Parallel()
	c := rig.New(t, kafkatest.Brokers(t))
	starting := newTask(t, c, 1)
	rig.Must(t, starting.commit(starting.fence(), 0, 3))

	var stop atomic.Bool
	var busy sync.WaitGroup
	defer busy.Wait()
	defer stop.Store(true)
	var commits atomic.Int64
	inputs := c.Topic(16)
	for _, input := range inputs {
		sibling := &task{t: t, c: c, id: kafkatest.Name(t), group: starting.group, input: input}
		p := sibling.fence()
		busy.Go(func() {
			for n := 0; !stop.Load(); n++ {
				if err := sibling.commit(p, n, n); err != nil {
					t.Error(err)
					return
				}
				commits.Add(1)
			}
		})
	}
	for range 3 {
		before := commits.Load()
		kafkatest.Wait(t, "the siblings to commit", func() bool { return commits.Load() > before+50 })
		starting.wantCopied(3)
	}
	kafkatest.Wait(t, "an offset of every busy sibling", func() bool {
		offsets, err := c.Committed(c.Ctx, starting.group, inputs...)
		rig.Must(t, err)
		return len(offsets) == len(inputs)
	})
}

func TestResultsMadeFromPartOfAChangelogAreNotCommitted(t *testing.T) {
	t.Parallel()
	k := newTask(t, rig.New(t, kafkatest.Brokers(t)), 1)
	log := k.outputs[0]
	rig.Must(t, k.commit(k.fence(), 0, 3))

	next := k.transaction(3, 5)
	next.Replayed = map[record.Partition]int64{log: 2}
	if _, err := k.fence().Commit(k.c.Ctx, next); err == nil {
		t.Fatal("a transaction was committed after a replay that stopped short")
	}
	p := k.fence()
	k.wantCopied(3)
	next.Replayed[log] = k.c.Span(log).End
	_, err := p.Commit(k.c.Ctx, next)
	rig.Must(t, err)
	k.wantCopied(5)
}

// Redpanda writes a marker before a producer's first batch. Here the marker is that of the last commit.
func TestAMarkerAfterTheReplayedRecordsIsNoGap(t *testing.T) {
	t.Parallel()
	k := newTask(t, rig.New(t, kafkatest.Brokers(t)), 1)
	rig.Must(t, k.commit(k.fence(), 0, 3))
	p, next := k.fence(), k.transaction(3, 5)
	next.Replayed = map[record.Partition]int64{k.outputs[0]: 3}
	written, err := p.Commit(k.c.Ctx, next)
	rig.Must(t, err)
	rig.Equal(t, written[0].First, 4)
	k.wantCopied(5)
}

func TestATimeoutOverTheBrokersLimitIsLowered(t *testing.T) {
	t.Parallel()
	c, id := rig.New(t, kafkatest.Brokers(t)), kafkatest.Name(t)
	p, err := changelog.FenceFor(c.Ctx, c.Client, id, id, time.Hour)
	rig.Must(t, err)
	out := c.Topic(1)[0]
	_, err = p.Commit(c.Ctx, record.Transaction{Outputs: []record.Output{rig.Output(out, "a")}})
	rig.Must(t, err)
	rig.Equal(t, c.Values(out), []string{"a"})
}
