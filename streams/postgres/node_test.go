package postgres_test

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/pipeline"
)

// asNode has the test binary run a pipeline file, so that tests start real processes without a build.
const asNode = "TEST_AS_NODE"

// runIfNode takes the file, the job's name, its folder and the brokers as the process's arguments.
func runIfNode() {
	if os.Getenv(asNode) == "" {
		return
	}
	topology, err := pipeline.Load(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	app, err := actors.New(topology, actors.Config{ID: os.Args[2], Dir: os.Args[3], Brokers: strings.Split(os.Args[4], ",")})
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(app.Run(context.Background()))
}
