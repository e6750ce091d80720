package control_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/testing/rig"
)

func TestAStartReadsOnlyTheEndOfATopicThatIsNeverCompacted(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 1)
	c := rig.New(t, cluster.ListenAddrs())
	log, err := control.Open(c.Ctx, c.Client, "job", nil)
	rig.Must(t, err)
	large := fmt.Sprint(rand.New(rand.NewPCG(1, 1)).Perm(30_000)) // so that a snapshot has several parts
	rig.Must(t, log.Write(c.Ctx, map[string]any{"kept": large, "deleted": "x"}))
	rig.Must(t, log.Write(c.Ctx, map[string]any{"deleted": nil}))
	members, beats := log.Membership(), make([]membership.Record, 500)
	for range 60 {
		for i := range beats {
			beats[i] = membership.Beat{Node: fmt.Sprint("n", i%3)}.Record()
		}
		rig.Must(t, members.Write(c.Ctx, beats))
	}
	rig.Must(t, log.Write(c.Ctx, map[string]any{"last": "y"}))
	want := log.List("")
	log.Close()

	early := cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1, When: func(r kmsg.Request) bool {
		return r.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset < 15_000
	}})
	log, err = control.Find(c.Ctx, c.Client, "job")
	rig.Must(t, err)
	defer log.Close()
	rig.Equal(t, log.List(""), want)
	rig.Equal(t, len(want), 5)
	rig.Equal(t, early.Hits(), 0)
}
