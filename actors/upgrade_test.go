package actors_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// shuffling is counting, behind a repartition named "r". It fails on a value of "poison".
func (j *job) shuffling() *streams.Topology {
	top := streams.NewTopology()
	streams.Count(streams.ReadStream(top, j.in).Repartition("r", 0).Peek(func(_, value string) error {
		if value == "poison" {
			return errors.New("poisoned")
		}
		return nil
	}), "n").To(j.out)
	return top
}

// countingTwice is counting with a second store, "m".
func (j *job) countingTwice() (*streams.Topology, streams.Table[string, int64]) {
	top := streams.NewTopology()
	in := streams.ReadStream(top, j.in)
	streams.Count(in, "n").To(j.out)
	return top, streams.Count(in, "m")
}

func (j *job) edition() int { return j.manifest().Number }

func (n *node) awaitSaying(t *testing.T, text string) {
	t.Helper()
	kafkatest.Wait(t, "the node to say "+text, func() bool { return strings.Contains(n.Waiting(), text) })
}

func TestChangesRollThroughAClusterAndBack(t *testing.T) {
	t.Parallel()
	j := newJob(t, 3)
	first, counts := j.counting()
	peeking := streams.NewTopology()
	streams.Count(streams.ReadStream(peeking, j.in).Peek(func(_, _ string) error { return nil }), "n").To(j.out)
	twice, added := j.countingTwice()
	back, _ := j.counting()
	back.Retire("m")

	var dirs [3]string
	var nodes [3]*node
	for i := range nodes {
		dirs[i] = t.TempDir()
		nodes[i] = j.start(first, inFolder(dirs[i]))
	}
	awaitShares(t, 1, 0, nodes[:]...)
	rounds := 0
	send := func() { j.send(repeat(9, 1)...); rounds++ }
	replace := func(i int, top *streams.Topology) {
		send()
		rig.Must(t, nodes[i].stop())
		send()
		nodes[i] = j.start(top, inFolder(dirs[i]))
		rig.Must(t, nodes[i].WaitReady(j.Ctx))
	}
	settle := func() {
		for key := range counted(9, 1) {
			await(j, nodes[2], counts, key, int64(rounds))
		}
	}
	for i := range nodes {
		replace(i, peeking)
	}
	rig.Equal(t, j.edition(), 1)

	replace(0, twice)
	nodes[1].awaitSaying(t, "keeps the tasks that it has")
	send()
	settle()
	if status := nodes[1].Status(j.Ctx); len(status.Nodes) != 3 {
		t.Errorf("an old node gives the status %+v", status)
	}
	replace(1, twice)
	replace(2, twice)
	j.send("new=1")
	await(j, nodes[0], added, "new", 1)
	rig.Equal(t, j.edition(), 2)

	j.refuses(first, `store "m"`, "retire the name")
	for i := range nodes {
		replace(i, back)
	}
	settle()
	want := counted(9, rounds)
	want["new"] = []int64{1}
	rig.Equal(t, j.output(), want)
	rig.Equal(t, j.edition(), 3)
}

func TestVersionsThatEachAcceptTheOthersManifestDoNotTakeTurns(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	narrow, counts := j.counting()
	wide, _ := j.counting()
	streams.ReadStream(wide, streams.Topic[string, string]{Name: j.Topic(1)[0].Topic}).To(streams.Topic[string, string]{Name: j.config.ID + "-copy"})
	a := j.start(narrow)
	rig.Must(t, a.WaitReady(j.Ctx))
	b := j.start(wide, inFolder(t.TempDir()))
	a.awaitSaying(t, "keeps the tasks that it has")
	j.send("k0=1")
	await(j, a, counts, "k0", 1)

	// Growth makes the old node lay the job out again, which it may not.
	rig.Must(t, j.AddPartitions(j.Ctx, j.in.Name, 3))
	j.sendBy(func(key []byte) int32 { return 1 - record.Place(key, 2) }, "k0=2")
	a.awaitSaying(t, "has given its tasks up")
	await(j, b, counts, "k0", 2)
	rig.Equal(t, a.partitionsIn("running"), nil)

	// A node that starts with the old version takes the change back.
	rig.Must(t, b.stop())
	b = j.start(narrow, inFolder(t.TempDir()))
	kafkatest.Wait(t, "the old node to work again", func() bool { return a.Waiting() == "" && len(a.partitionsIn("running")) > 0 })
	j.send("k0=3")
	await(j, b, counts, "k0", 3)
	rig.Equal(t, j.output(), counted(1, 3))
}

func TestAnOldNodeNeverRunsATaskThatTheNewVersionHasRun(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	first, _ := j.counting()
	twice, added := j.countingTwice()
	a, b := j.start(first), j.start(first, inFolder(t.TempDir()))
	awaitShares(t, 1, 0, a, b)
	c := j.start(twice, inFolder(t.TempDir()))
	a.awaitSaying(t, "keeps the tasks that it has")
	rig.Must(t, b.stop())
	awaitShares(t, 1, 0, a, c)
	moved := c.partitionsIn("running")[0]
	key := "k"
	for record.Place([]byte(key), 2) != moved {
		key += "k"
	}

	rig.Must(t, c.stop())
	j.send(key + "=1")
	kafkatest.Wait(t, "the old node to be alone", func() bool { return len(a.Status(j.Ctx).Nodes) == 1 })
	c = j.start(twice, inFolder(t.TempDir()))
	await(j, c, added, key, 1)
}

func TestStagesChangeOnlyWithEveryNodeStoppedAndTheOldOnesFenced(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	direct, counts := j.counting()
	n := j.start(direct)
	j.send("k0=1")
	await(j, n, counts, "k0", 1)
	j.refuses(j.shuffling(), `store "n" moves from stage`, "stop every node")
	rig.Equal(t, j.edition(), 1)
	rig.Equal(t, j.existing(j.config.ID+"-r-repartition"), nil)
	rig.Must(t, n.stop())
	j.send("k0=2")
	n = j.finish(j.shuffling())

	// Merging the stages again dissolves one of them, whose producer no task of the new version would fence.
	var frozen []*changelog.Producer
	for _, task := range n.Tasks() {
		producer, err := changelog.Fence(j.Ctx, j.Client, j.config.ID+"-@"+task.Stage+"-0", j.config.ID)
		rig.Must(t, err)
		frozen = append(frozen, producer)
	}
	rig.Equal(t, len(frozen), 2)
	direct.Retire("r")
	j.send("k0=3")
	j.finish(direct)
	for _, producer := range frozen {
		_, err := producer.Commit(j.Ctx, record.Transaction{Outputs: []record.Output{rig.Output(j.changelog(0), "late")}})
		if !errors.Is(err, changelog.ErrFenced) {
			t.Errorf("an old producer's commit gives %v", err)
		}
	}
	rig.Equal(t, j.output(), counted(1, 3))
}

func TestUnreadRepartitionRecordsAreNeitherStrandedNorLostInSilence(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	j.send("k0=1", "k0=poison")
	wantError(t, j.start(j.shuffling()).wait(), "poisoned")
	direct, _ := j.counting()
	direct.Retire("r")
	queue := record.Partition{Topic: j.config.ID + "-r-repartition"}
	j.refuses(direct, queue.String(), "unread records", "--until-end")
	rig.Equal(t, j.edition(), 1)

	j.cut(queue, j.Span(queue).End)
	wantError(t, j.start(j.shuffling()).wait(), queue.String(), "were deleted", "SkipLostHistory")
	j.send("k0=2")
	j.finish(j.shuffling(), skipLostHistory)
	j.finish(direct)
	rig.Equal(t, j.output(), counted(1, 2))
}

func (j *job) existing(names ...string) []string {
	j.t.Helper()
	topics, err := j.Topics(j.Ctx, names...)
	rig.Must(j.t, err)
	var found []string
	for _, name := range names {
		if topics[name].Partitions > 0 {
			found = append(found, name)
		}
	}
	return found
}

func TestCheckWritesNothing(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	create, err := j.app(top).Check(j.Ctx)
	rig.Must(t, err)
	rig.Equal(t, create, []string{j.config.ID + "-control", j.changelog(0).Topic, j.out.Name})
	rig.Equal(t, j.existing(create...), nil)

	j.finish(top)
	before := j.Span(record.Partition{Topic: create[0]})
	twice, _ := j.countingTwice()
	added, err := j.app(twice).Check(j.Ctx)
	rig.Must(t, err)
	rig.Equal(t, added, []string{j.config.ID + "-m-changelog"})
	rig.Equal(t, j.Span(record.Partition{Topic: create[0]}), before)
}

func (j *job) commitAs(group string, p record.Partition, metadata string) {
	j.t.Helper()
	producer, err := changelog.Fence(j.Ctx, j.Client, group+"-other", group)
	rig.Must(j.t, err)
	_, err = producer.Commit(j.Ctx, record.Transaction{Offsets: map[record.Partition]record.Offset{p: {Metadata: metadata}}})
	rig.Must(j.t, err)
}

func TestResetDeletesWhatTheJobWroteAndNothingElse(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	id := j.config.ID
	j.send("k0=1")
	twice, _ := j.countingTwice()
	j.finish(twice)
	rig.Equal(t, stateFiles(j, j.config.Dir), 2)
	top, _ := j.counting()
	top.Retire("m")
	n := j.start(top)
	rig.Must(t, n.WaitReady(j.Ctx))
	rig.Equal(t, stateFiles(j, j.config.Dir), 1)

	unfit := streams.NewTopology()
	streams.ReadTable(unfit, "n", j.in)
	_, err := j.app(unfit).Reset(j.Ctx, actors.ResetOptions{})
	wantError(t, err, "stop every node")
	rig.Must(t, n.stop())

	foreign := j.create(id+"-KSTREAM-AGGREGATE-STATE-STORE-0000000001-changelog", nil)
	j.Put(foreign, "theirs")
	j.commitAs(id, foreign, "AgAAAYz")
	neighbour := *j
	neighbour.config.ID, neighbour.out.Name = id+"-redrive", id+"-redrive-out"
	theirs, _ := neighbour.counting()
	neighbour.finish(theirs)

	own := []string{id + "-m-changelog", id + "-n-changelog", id + "-control"}
	for _, dry := range []bool{true, false} {
		rig.Equal(t, j.existing(own...), own)
		d, err := j.app(unfit).Reset(j.Ctx, actors.ResetOptions{DryRun: dry})
		rig.Must(t, err)
		rig.Equal(t, d.Topics, own)
		rig.Equal(t, d.Offsets, map[string][]string{id: {j.in.Name}})
		rig.Equal(t, len(d.Files), 1)
	}
	kept := []string{j.in.Name, j.out.Name, foreign.Topic, neighbour.changelog(0).Topic}
	rig.Equal(t, j.existing(slices.Concat(own, kept)...), kept)
	rig.Equal(t, stateFiles(j, j.config.Dir), 0)
	offsets, err := j.GroupOffsets(j.Ctx, id)
	rig.Must(t, err)
	rig.Equal(t, offsets, map[record.Partition]record.Offset{foreign: {Metadata: "AgAAAYz"}})

	j.finish(top)
	rig.Equal(t, j.output(), map[string][]int64{"k0": {1, 1}})
	neighbour.finish(theirs)
	rig.Equal(t, neighbour.output(), counted(1, 1))
}

func TestAnInterruptedResetKeepsTheJobFromRunningUntilItIsRepeated(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	top.DeadLetter(j.config.ID + "-dead")
	j.send("k0=1")
	j.finish(top)
	j.commitAs(j.config.ID+"-redrive", record.Partition{Topic: j.config.ID + "-dead"}, `{"levada":1}`)
	log, err := control.Find(j.Ctx, j.Client, j.config.ID)
	rig.Must(t, err)
	defer log.Close()
	rig.Must(t, log.BeginReset(j.Ctx))
	rig.Must(t, j.DeleteOffsets(j.Ctx, j.config.ID, j.input...))
	rig.Must(t, j.DeleteTopics(j.Ctx, j.changelog(0).Topic))
	j.refuses(top, "a reset of this job has begun")

	d, err := j.app(top).Reset(j.Ctx, actors.ResetOptions{})
	rig.Must(t, err)
	rig.Equal(t, len(d.Topics), 3) // for redrives, their ledger, and control
	rig.Equal(t, d.Offsets[j.config.ID+"-redrive"], []string{j.config.ID + "-dead"})
	d, err = j.app(top).Reset(j.Ctx, actors.ResetOptions{})
	rig.Must(t, err)
	rig.Equal(t, len(d.Topics)+len(d.Offsets)+len(d.Files), 0)
	j.finish(top)
	rig.Equal(t, j.output(), map[string][]int64{"k0": {1, 1}})
}

// A table that is restored from its own topic has a checkpoint which a reset leaves valid.
func TestAFolderThatAResetDidNotReachIsNotTrusted(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	j.input = j.Topic(1, "cleanup.policy", "compact")
	j.in.Name = j.input[0].Topic
	top := streams.NewTopology()
	table := streams.ReadGlobalTable(top, "g", j.in)
	streams.ReadStream(top, streams.Topic[string, string]{Name: j.Topic(1)[0].Topic}).To(streams.Topic[string, string]{Name: j.out.Name})
	j.send("k=1")
	elsewhere := inFolder(t.TempDir())
	restored := func() int64 {
		n := j.start(top, elsewhere)
		rig.Must(t, n.WaitReady(j.Ctx))
		value, _, err := streams.Query(n, table).Get(j.Ctx, "k")
		rig.Must(t, errors.Join(err, n.stop()))
		rig.Equal(t, value, "1")
		return n.Counters()["restored"]
	}
	rig.Equal(t, []int64{restored(), restored()}, []int64{1, 0})
	_, err := j.app(top).Reset(j.Ctx, actors.ResetOptions{})
	rig.Must(t, err)
	rig.Equal(t, restored(), 1)
}

func TestAnotherProgramsOffsetsAreRefusedBeforeAnyTopicIsMade(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	j.commitAs(j.config.ID, j.input[0], "AgAAAYz")
	j.refuses(top, "another program committed")
	rig.Equal(t, j.existing(j.changelog(0).Topic, j.out.Name), nil)
}
