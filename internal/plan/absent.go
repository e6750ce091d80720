package plan

import (
	"time"

	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/streams"
)

// The fields of an absence.
const statusField, sinceField, lastField = "status", "since", "last"

// Absent gives a record when a key has had none for longer than For, and another when it is back.
type Absent struct {
	InOrder
	For time.Duration
}

func (a Absent) String() string { return "absent for " + a.For.String() }

func (Absent) derive(n *Node) Rows {
	made := objectOf(n.Name, statusField, sinceField, lastField, withdrawnField)
	made[0].value.Fields[lastField] = n.in().Lineage.storedAs(n.Name + "." + lastField)[0].value
	return n.inOrder("absent", made)
}

func (Absent) types(n *Node) (key, value jsontype.Type) {
	key, value = n.inTypes()
	return key, jsontype.ObjectOf(jsontype.Closed,
		always(statusField, aText), always(sinceField, aNumber), always(lastField, value), always(withdrawnField, jsontype.Of(jsontype.Bool)))
}

func (a Absent) lower(_ *lowering, n *Node, in []*flow) flow {
	records := in[0].stream
	if a.LateTo != nil {
		records = records.OnLate(func(late stream) { a.LateTo.write(in[0].JSONKey, streams.MapValues(late, nullAsAbsent)) })
	}
	absences := streams.Absent(records, n.Name, a.frame(streams.Within(a.For)))
	return flow{stream: streams.MapValues(absences, func(_ Key, r streams.Absence[jsonval.Value]) (jsonval.Value, error) {
		status := jsonval.Value(`"back"`)
		if r.Quiet {
			status = `"quiet"`
		}
		return object{}.with(statusField, status).withTime(sinceField, r.Since).with(lastField, r.Last).withdrawn(r.Withdrawn), nil
	})}
}
