// Package deploy fits a topology to Kafka and to what the job has stored: it refuses what would mix or lose data,
// creates the topics, amends the manifest, and watches for the changes after which that has to be done again.
package deploy

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/levada-streams/levada/actors/internal/registry"
	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Job is a topology with its connections to Kafka.
type Job struct {
	ID    string
	Graph *graph.Graph
	// Dir is the job's own folder on this node.
	Dir string
	// These are as in actors.Config.
	TopicSettings                           map[string]string
	UntilEnd, CloseWindows, SkipLostHistory bool
	AtEnd                                   func(context.Context)
	Logger                                  *slog.Logger

	Client  *kafka.Client
	Control *control.Log
	// Member is nil for a visitor, who may not call LayOut or the watchers.
	Member   *cluster.Member
	Registry *registry.Registry

	// Refusals has what the brokers will not take.
	Refusals record.Refusals
	// Ends is where a run to the end stops, unless the node joins one that others have begun.
	Ends *step.Run
	// Refill is set in a run that a rebuild makes. Generation is that of the rebuild, in the run of the job itself.
	Refill     *graph.Refill
	Generation int
	// Rebuilt is a request to note as done in a new job's manifest.
	Rebuilt *graph.Request

	reachedEnd atomic.Bool
	// lateTopic says that the topic for parked records is known to exist.
	lateTopic atomic.Bool
	// misplaced lists the topics in which a key has been found outside its task's partition.
	misplaced map[string]bool
}

// Layout adds what Kafka says of a layout's topics.
type Layout struct {
	step.Layout
	topics map[string]kafka.TopicInfo
	// follows is the manifest that Prepare made it from.
	follows graph.Manifest
}

// Sibling returns a job with the same topology, settings and client, and no control topic yet.
func (j *Job) Sibling(id, dir string) *Job {
	return &Job{
		ID: id, Graph: j.Graph, Dir: dir, Client: j.Client, Logger: j.Logger, TopicSettings: j.TopicSettings, SkipLostHistory: j.SkipLostHistory,
	}
}

// Forward has the next layout forward a topic's records to the tasks that own their keys.
func (j *Job) Forward(topic string) {
	if j.misplaced == nil {
		j.misplaced = map[string]bool{}
	}
	j.misplaced[topic] = true
}

// ReachedEnd reports whether a run to the end has got there.
func (j *Job) ReachedEnd() bool { return j.reachedEnd.Load() }
