package plan

import (
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/streams"
)

// Dedupe drops the repeats in a stream.
type Dedupe struct {
	By     Expr
	Within time.Duration
	PerKey bool
	LateTo *Sink
}

func (d Dedupe) String() string { return fmt.Sprintf("dedupe by %v within %v", d.By, d.Within) }

func (d Dedupe) derive(n *Node) Rows {
	in := n.in().Lineage
	n.needTimes("dedupe", in)
	n.Store.passing = true
	in.describeResult(n.Store.meaning, "id", d.By)
	in.describeTimes(n.Store.meaning, "")
	in.describeSieves(n.Store.meaning, "")
	if d.PerKey {
		in.describeKeys(n.Store.meaning, "")
	}
	return n.in()
}

func (d Dedupe) lower(_ *lowering, n *Node, in []*flow) flow {
	dedupe := streams.Dedupe[Key, tagged[jsonval.Value], Key]
	if d.PerKey {
		dedupe = streams.DedupePerKey[Key, tagged[jsonval.Value], Key]
	}
	all := in[0].tag(d.By)
	if d.LateTo != nil {
		all = all.OnLate(func(late streams.Stream[Key, tagged[jsonval.Value]]) {
			d.LateTo.write(in[0].JSONKey, streams.MapValues(streams.MapValues(late, untagged), nullAsAbsent))
		})
	}
	return flow{stream: streams.MapValues(dedupe(all, n.Name, tagOf[Key, jsonval.Value], d.Within), untagged)}
}

func untagged(_ Key, t tagged[jsonval.Value]) (jsonval.Value, error) { return t.value, nil }
