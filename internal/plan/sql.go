package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/graph"
)

// SQL is what only a job in SQL has.
type SQL struct {
	// Views are the names of its materialized views, each of which is in Tables.
	Views []string
	// Explain says that it is to be explained, and not run.
	Explain bool
}

// Named gives a table a further name to be queried by.
type Named struct{}

func (Named) String() string                              { return "query by name" }
func (Named) derive(n *Node) Rows                         { return n.in() }
func (Named) lower(_ *lowering, _ *Node, in []*flow) flow { return *in[0] }

// KeepOnly takes out the nodes that those do not need, with their sinks and schemas.
func (p *Plan) KeepOnly(results ...*Node) {
	needed := map[*Node]bool{}
	for _, n := range results {
		needed[n] = true
	}
	for _, n := range slices.Backward(p.Nodes) {
		for _, in := range n.Inputs {
			needed[in] = needed[in] || needed[n]
		}
	}
	p.Nodes = slices.DeleteFunc(p.Nodes, func(n *Node) bool { return !needed[n] })
	p.Sinks, p.Registered = nil, nil
	for _, n := range p.Nodes {
		var e Encoding
		switch op := n.Op.(type) {
		case *Scan:
			e = op.Encoding
		case Publish:
			e = op.Encoding
			p.AddSink(op.Sink)
		}
		p.Registered = append(p.Registered, slices.DeleteFunc([]*Registered{e.ValueSchema, e.KeySchema}, func(r *Registered) bool { return r == nil })...)
	}
}

// Explain is the plan's. For SQL it ends with the repartitions, and with the state that time does not remove.
func (j *Job) Explain() string {
	if j.SQL == nil {
		return j.Plan.Explain()
	}
	var repartitions, unbounded []string
	if g, err := graph.Of(j.Topology); err == nil { // which Lower has checked
		for _, n := range g.Nodes {
			if n.Output != nil && n.Output.Shuffle != nil {
				repartitions = append(repartitions, n.Output.Shuffle.Name)
			}
		}
	}
	for _, n := range j.Nodes {
		if n.Store != nil && strings.HasPrefix(n.Store.lifetime(), "state without bound") {
			unbounded = append(unbounded, n.Store.Name)
		}
	}
	list := func(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }
	return fmt.Sprintf("%s\nRepartitions: %s\nState that grows without bound: %s\n", j.Plan.Explain(), list(repartitions), list(unbounded))
}

// CheckRun returns an error if the job is only there to be explained.
func (j *Job) CheckRun() error {
	if j.SQL != nil && j.SQL.Explain {
		return errors.New("the file ends with an EXPLAIN, which the command check prints: take that word out to run it")
	}
	return nil
}
