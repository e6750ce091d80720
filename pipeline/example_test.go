package pipeline_test

import (
	"fmt"

	"github.com/levada-streams/levada/pipeline"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
	"github.com/levada-streams/levada/tools/manual"
)

func ExampleLoad() {
	twice := pipeline.Func("twice", func(s string) string { return s + s })
	topology, err := pipeline.Load("testdata/echo.yaml", twice)
	if err != nil {
		panic(err) // every mistake in the file, with its line
	}

	d := streamtest.New(manual.T, topology, nil)
	streamtest.Send(d, streams.Topic[string, string]{Name: "words"}, "ana", `{"s": "la"}`)
	fmt.Println(streamtest.Read(d, streams.Topic[string, string]{Name: "echoes"})[0].Value)
	// Output: {"echo":"lala"}
}
