package streams_test

import (
	"testing"

	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

func routingTopic(name string) streams.Topic[string, string] {
	return streams.Topic[string, string]{Name: name}
}

func TestBranchTakesTheFirstTestPassed(t *testing.T) {
	topology := streams.NewTopology()
	topics := []streams.Topic[string, string]{routingTopic("long"), routingTopic("some"), routingTopic("rest")}
	for i, way := range streams.ReadStream(topology, procIn).Branch(
		func(_, v string) bool { return len(v) > 1 }, func(_, v string) bool { return len(v) > 0 },
	) {
		way.To(topics[i])
	}
	d := streamtest.New(t, topology, nil)
	for _, v := range []string{"", "x", "xx"} {
		sendAt(d, procIn, "k", v, 1)
	}
	expect(t, d, topics[0], "k=xx@1")
	expect(t, d, topics[1], "k=x@1")
	expect(t, d, topics[2], "k=@1")
}

func TestSinkChosenForEachRecord(t *testing.T) {
	text, quoted := routingTopic("text"), streams.Topic[string, string]{Name: "quoted", Value: serde.JSON[string]()}
	topology := streams.NewTopology()
	streams.ReadStream(topology, procIn).ToOneOf(func(r procRecord) string { return r.Key }, text, quoted)
	d := streamtest.New(t, topology, nil)

	sendAt(d, procIn, "text", "a", 1)
	sendAt(d, procIn, "quoted", "b", 2)
	sendAt(d, procIn, "other", "c", 3)
	expect(t, d, text, "text=a@1")
	expect(t, d, routingTopic("quoted"), `quoted="b"@2`)
	procWantError(t, d.Err(), `topic "other" was chosen, but the sink's topics are ["text" "quoted"]`)
}

func TestRoutingMistakes(t *testing.T) {
	topology := streams.NewTopology()
	in := streams.ReadStream(topology, procIn)
	in.ToOneOf(nil)
	in.ToOneOf(func(procRecord) string { return "" }, procOut, procOut)
	streams.ReadMergedTable(topology, "table", routingTopic("a"), streams.Topic[string, string]{Name: "b", Key: serde.JSON[string]()})
	streams.ReadStream(topology, streams.Topic[string, string]{Name: "c", Read: streams.ReadOptions{StartAtEnd: true, StartFromGroup: "g"}})
	for _, want := range []string{"a nil function", "no topics", `topic "out" twice`, "cannot be one table", "more than one place to start"} {
		procWantError(t, topology.Validate(), want)
	}
}

func TestTopicChoosesThePartition(t *testing.T) {
	via := routingTopic("via")
	via.Partition = func(_ string, v streams.Maybe[string], _ int) int { return len(v.Value) }
	topology := streams.NewTopology()
	streams.ReadStream(topology, procIn).To(via)
	partitions := streams.Topic[string, int32]{Name: "partitions"}
	streams.Process(streams.ReadStream(topology, via), "p", func(env *streams.Env, emit streams.Handler[string, int32]) (procHandler, error) {
		return func(r procRecord) error {
			return emit(streams.Record[string, int32]{Key: r.Value, Value: env.Position().Partition})
		}, nil
	}).To(partitions)
	d := streamtest.New(t, topology, nil)

	for _, v := range []string{"xx", "", "x", "xxx"} {
		sendAt(d, procIn, "k", v, 1)
	}
	expect(t, d, partitions, "xx=2@1", "=0@1", "x=1@1")
	procWantError(t, d.Err(), `chose partition 3, but topic "via" has 3`)
}

func TestSeveralTopicsAsOneStream(t *testing.T) {
	a, b, counts := routingTopic("a"), routingTopic("b"), streams.Topic[string, int64]{Name: "counts"}
	topology := streams.NewTopology()
	streams.Count(streams.ReadMerged(topology, a, b), "count").To(counts)
	d := streamtest.New(t, topology, &streamtest.Options{PartitionsOf: map[string]int{"b": 5}})
	sendAt(d, a, "k", "", 1)
	sendAt(d, b, "k", "", 2)
	sendAt(d, a, "k", "", 3)
	expect(t, d, counts, "k=1@1", "k=2@2", "k=3@3")
}

func TestSeveralTopicsAsOneTable(t *testing.T) {
	a, b := routingTopic("a"), routingTopic("b")
	topology := streams.NewTopology()
	streams.ReadMergedTable(topology, "table", a, b).To(procOut)
	d := streamtest.New(t, topology, nil)

	sendAt(d, a, "k", "first", 5)
	d.Restart()
	sendAt(d, b, "k", "older, from another topic", 4)
	sendAt(d, b, "k", "newer", 6)
	sendAt(d, b, "k", "older, from the same", 3)
	streamtest.Delete(d, a, "k")
	expect(t, d, procOut, "k=first@5", "k=newer@6", "k=older, from the same@3", "k=deleted@4102444800000")
	expectCount(t, d, "superseded", 1)
}

func TestAnOlderUpdateFromAnotherTopicDoesNotUndoADeletion(t *testing.T) {
	top := streams.NewTopology()
	streams.ReadMergedTable(top, "table", tablesLeft, tablesRight).To(tablesOut)
	tablesRun(t, 1, top, tablesOut, "left k=x@1 -> k=x@1", "left k@5 -> k=deleted@5", "right k=old@4", "right k=new@6 -> k=new@6")
}
