package cluster

import (
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"testing"

	"github.com/hashicorp/memberlist"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/testing/netfault"
)

func oneCopy(partition int32) membership.Copies {
	return membership.Copies{{Stage: "totals", Partition: partition}: membership.OnDisk}
}

func TestOldAndUnreadableReportsChangeNothing(t *testing.T) {
	t.Parallel()
	s := openStation(t, "a", Config{})
	for _, number := range []int32{1, 3, 2} {
		message, _ := encodeReport("b", uint64(number), oneCopy(number))
		s.inbox.NotifyMsg(message)
	}
	newer, _ := encodeReport("b", 4, oneCopy(4))
	newer[0]++
	for _, message := range [][]byte{newer, newer, nil, {reportVersion, '{'}} {
		s.inbox.NotifyMsg(message)
	}
	if !maps.Equal(s.reports["b"], oneCopy(3)) {
		t.Errorf("kept %v, want the third report", s.reports)
	}
	if said := s.said(); strings.Count(said, "\n") != 1 || !strings.Contains(said, "report has format 2") {
		t.Errorf("logged %q, want one line that names the format", said)
	}
}

func TestTheLatestReportIsSentUntilItArrives(t *testing.T) {
	t.Parallel()
	a, b := openStation(t, "a", Config{}), openStation(t, "b", Config{})
	relay := netfault.NewRelay(t)
	relay.To(b.address())
	relay.Break()
	// No probe takes away a node that only the outbox knows.
	at := netip.MustParseAddrPort(relay.Addr())
	a.alive.NotifyJoin(&memberlist.Node{Name: "b", Addr: at.Addr().AsSlice(), Port: at.Port()})
	for i := range int32(100) {
		a.tell([]string{"b"}, oneCopy(i))
	}
	a.await(t, "the last report to be tried", func() bool {
		a.outbox.mu.Lock()
		defer a.outbox.mu.Unlock()
		return a.outbox.waiting["b"] == nil
	})
	relay.Heal()
	b.await(t, "the last report", func() bool { return maps.Equal(b.reports["a"], oneCopy(99)) })
}

func TestAReportHoldsTenThousandTasksOfAnyName(t *testing.T) {
	t.Parallel()
	copies := membership.Copies{}
	grow := func(to int) ([]byte, error) {
		for i := len(copies); i < to; i++ {
			copies[graph.TaskID{Stage: fmt.Sprintf("%0249d", i), Partition: 1 << 30}] = membership.OnDisk
		}
		return encodeReport("a", 1, copies)
	}
	message, _ := grow(10_000)
	if _, _, got, err := decodeReport(message); !maps.Equal(got, copies) {
		t.Errorf("got %d copies back, %v", len(got), err)
	}
	if _, err := grow(16_000); err == nil || !strings.Contains(err.Error(), "limit of 4 MiB") {
		t.Errorf("got %v, want the limit", err)
	}
}

func FuzzReport(f *testing.F) {
	message, _ := encodeReport("a", 7, oneCopy(3))
	f.Add(message)
	f.Add([]byte("\x01" + `{"node":"a","stages":{"s":{"-1":255},"t":null}}`))
	f.Fuzz(func(t *testing.T, message []byte) {
		node, number, copies, err := decodeReport(message)
		if err != nil {
			return
		}
		message, _ = encodeReport(node, number, copies)
		if n, i, c, err := decodeReport(message); n != node || i != number || !maps.Equal(c, copies) {
			t.Errorf("%q came back as %q, %d, %v, %v", message, n, i, c, err)
		}
	})
}
