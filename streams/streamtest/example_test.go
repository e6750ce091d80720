package streamtest_test

import (
	"errors"
	"fmt"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
	"github.com/levada-streams/levada/tools/manual"
)

var t = manual.T // in a test, its *testing.T

var (
	visits = streams.Topic[string, string]{Name: "visits"} // pages, by user
	trails = streams.Topic[string, string]{Name: "trails"}
)

func Example() {
	topology := streams.NewTopology()
	join := func(trail, page string) (string, error) { return trail + " " + page, nil }
	streams.ReadStream(topology, visits).Reduce("trail", join).To(trails)

	d := streamtest.New(t, topology, nil)
	streamtest.Send(d, visits, "ana", "/home")
	d.Restart()
	streamtest.Send(d, visits, "ana", "/docs")
	for _, r := range streamtest.Read(d, trails) {
		fmt.Println(r.Key, r.Value)
	}
	// Output:
	// ana /home
	// ana /home /docs
}

func ExampleReadChanges() {
	topology := streams.NewTopology()
	streams.ReadTable(topology, "last-page", visits).To(trails)

	d := streamtest.New(t, topology, nil)
	streamtest.Send(d, visits, "ana", "/home")
	streamtest.Delete(d, visits, "ana")
	for _, r := range streamtest.ReadChanges(d, trails) {
		fmt.Printf("%s %q %t\n", r.Key, r.Value.Value, r.Value.OK)
	}
	// Output:
	// ana "/home" true
	// ana "" false
}

func ExampleDriver_Redrive() {
	bug := errors.New("a bug")
	topology := streams.NewTopology()
	topology.DeadLetter("dead")
	streams.ReadStream(topology, visits).Peek(func(_, _ string) error { return bug }).To(trails)

	d := streamtest.New(t, topology, nil)
	streamtest.Send(d, visits, "ana", "/home")
	fmt.Println("dead letters:", len(d.DeadLetters()))
	bug = nil
	fmt.Println("fed back:", d.Redrive())
	fmt.Println("results:", len(streamtest.Read(d, trails)))
	// Output:
	// dead letters: 1
	// fed back: 1
	// results: 1
}
