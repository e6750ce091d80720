package partitions

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

func TestTheStoredFormOfATrail(t *testing.T) {
	const opening = "\x02\x04\x00" + `[{"log":"0a","partition":2,"offset":6,"end":8}]`
	headers := []record.Header{{Key: "levada.moved.out", Value: []byte(`{"log":"0a","partition":2,"offset":7}`)}}
	calls := &graph.Async{Open: func() graph.Receiver { return nil }}

	trail := &Trail{calls: calls, header: movedHeader("out"), log: "0a"}
	trail.Begin(2, 6)
	if diff := cmp.Diff(headers, trail.Pass(&record.Record{Offset: 7, Value: []byte{2, 0, 0, 'v'}})); diff != "" {
		t.Errorf("the header is written as (-want +got):\n%s", diff)
	}
	if got := trail.Opening(5).Value; string(got) != opening {
		t.Errorf("the opening is written as %q", got)
	}

	places := cutFormer(&record.Record{Headers: headers}, movedHeader("out"))
	if diff := cmp.Diff([]graph.Place{{Log: "0a", Partition: 2, Offset: 7}}, places); diff != "" {
		t.Errorf("the header is read as (-want +got):\n%s", diff)
	}
	next := &Trail{calls: calls}
	next.Pass(&record.Record{Value: []byte(opening)})
	if diff := cmp.Diff([]graph.Stretch{{Place: graph.Place{Log: "0a", Partition: 2, Offset: 6}, End: 8}}, next.earlier); diff != "" {
		t.Errorf("the opening is read as (-want +got):\n%s", diff)
	}
}
