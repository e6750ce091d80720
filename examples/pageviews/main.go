// Pageviews is a job in Go with the commands of levada, such as run, check, status, query and reset. In this folder, try:
//
//	go run . check --graph text
package main

import (
	"github.com/levada-streams/levada/cli"
	"github.com/levada-streams/levada/streams"
)

type click struct {
	Page string `json:"page"`
}

func topology() *streams.Topology {
	t := streams.NewTopology()
	clicks := streams.ReadStream(t, streams.Topic[string, click]{Name: "clicks"})
	streams.Count(streams.KeyBy(clicks, func(_ string, c click) string { return c.Page }), "views")
	return t
}

func main() { cli.Main(cli.Job("pageviews", topology())) }
