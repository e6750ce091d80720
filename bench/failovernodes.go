package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

// settleLimit turns nodes that never come to share their tasks into an error.
const settleLimit = 2 * time.Minute

// crewPace brings every partition a record far more often than a task commits.
var crewPace = pace{every: 10 * time.Millisecond, records: 20}

// A crew is the processes that share one job under a flow of input.
type crew struct {
	*flow
	job
	engine engine
	nodes  []crewNode // oldest first
	hired  int
	// cancel ends the run, when a node ends unasked.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// claims is nil for Kafka Streams.
	claims *claims
}

type crewNode struct {
	*child
	job
	dismiss func() bool // from then on it may end
}

// withCrew starts n nodes with a standby for each task, and calls use once they have caught up with a steady input.
// Then it checks all their output.
func (s session) withCrew(ctx context.Context, w workload, e engine, n int, use func(*crew) error) (err error) {
	c := &crew{engine: e}
	if c.job, err = s.newJob(ctx, w); err != nil {
		return err
	}
	c.Standbys = 1
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	defer c.cancel(nil)
	defer func() {
		for _, node := range c.nodes {
			err = node.finish(err)
		}
		if err == nil {
			err = s.remove(ctx, c.job)
		}
	}()
	if e.name == levadaName {
		log, err := control.Open(ctx, s.client, c.ID, nil)
		if err != nil {
			return err
		}
		defer log.Close()
		c.claims = &claims{log: log, records: log.Membership(), latest: map[graph.TaskID]membership.Claim{}}
	}
	if err := c.hire(n); err != nil {
		return err
	}
	if _, err := s.load(c.ctx, c.job, 0, s.WarmUp); err != nil {
		return err
	}
	c.flow = s.startFlow(c.ctx, c.job, s.WarmUp, crewPace)
	defer func() { err = errors.Join(err, c.close()) }()
	if err = c.catchUp(); err == nil {
		err = use(c)
	}
	if err != nil {
		return err
	}
	fed, err := c.drain()
	if err != nil {
		return err
	}
	return s.check(ctx, c.job, fed)
}

// hire starts n nodes with empty disks, and returns once all the nodes share the tasks evenly.
func (c *crew) hire(n int) error {
	for range n {
		c.hired++
		own := c.job
		own.Dir = fmt.Sprintf("%s-node%d", c.Dir, c.hired)
		started, err := startChild(c.ctx, c.engine.command(own))
		if err != nil {
			return err
		}
		dismiss := context.AfterFunc(started.alive, func() { c.cancel(context.Cause(started.alive)) })
		c.nodes = append(c.nodes, crewNode{started, own, dismiss})
	}
	ctx, cancel := context.WithTimeoutCause(c.ctx, settleLimit, errors.New("the nodes did not come to share the tasks"))
	defer cancel()
	return poll(ctx, func() (bool, error) {
		if c.claims == nil {
			return c.streamsSettled(), nil
		}
		err := c.claims.read(ctx)
		return c.claims.settled(len(c.nodes), c.partitions), err
	})
}

// streamsSettled reads what Runner.java writes. Of two nodes, each runs half the tasks and follows the rest.
func (c *crew) streamsSettled() bool {
	for _, node := range c.nodes {
		said, _ := os.ReadFile(node.tasksFile()) // It is missing until the node runs.
		if string(said) != fmt.Sprintf("%d active, %[1]d standby", c.partitions/2) {
			return false
		}
	}
	return true
}

func (j job) tasksFile() string { return j.Dir + ".tasks" }

// endOldest ends the node that assigns the tasks, by SIGKILL or by SIGTERM.
func (c *crew) endOldest(kill bool) (err error) {
	node := c.nodes[0]
	c.nodes = c.nodes[1:]
	if node.dismiss(); !kill {
		_, _, err = node.stop()
	}
	return errors.Join(node.finish(err), os.RemoveAll(node.Dir))
}

// claims follows who owns Levada's tasks, in the control topic.
type claims struct {
	log        *control.Log
	records    *control.Membership
	latest     map[graph.TaskID]membership.Claim
	assignment membership.Assignment
	taken      int // how often any task has been claimed
}

// read catches up with the topic.
func (c *claims) read(ctx context.Context) error {
	if err := c.log.Sync(ctx); err != nil {
		return err
	}
	records, _, err := c.records.Read()
	for _, r := range records {
		switch {
		case r.Assignment != nil && r.Assignment.Number > c.assignment.Number:
			c.assignment = *r.Assignment
		case r.Claim != nil && r.Claim.Number > c.latest[r.Claim.Task].Number:
			if c.latest[r.Claim.Task] = *r.Claim; !r.Claim.Release {
				c.taken++
			}
		}
	}
	return err
}

// numbers returns each task's claim by its partition, which is unchanged while the task stays. Kafka Streams has none.
func (c *claims) numbers() map[int32]int64 {
	if c == nil {
		return nil
	}
	numbers := map[int32]int64{}
	for task, claim := range c.latest {
		numbers[task.Partition] = claim.Number
	}
	return numbers
}

// settled reports whether each node holds its share of the tasks, each with a standby and none about to move.
func (c *claims) settled(nodes, tasks int) bool {
	shares := map[string]int{}
	for task, place := range c.assignment.Places {
		claim := c.latest[task]
		if claim.Release || claim.By != place.Owner || place.Heir != "" || len(place.Standbys) != 1 {
			return false
		}
		shares[place.Owner]++
	}
	for _, share := range shares {
		if share < tasks/nodes {
			return false
		}
	}
	return len(shares) == nodes
}
