package actors_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// shop is a job whose state is changed by the tests, with the plain arithmetic of its results. A sale is "user=cents", and
// its time is its number.
type shop struct {
	*job
	// These make the version.
	factor, modulus, least, tenth int64
	userTasks, windowTasks        int

	sales []sale
}

type sale struct {
	user        string
	cents, time int64
}

const shopWindow = 10

func newShop(t *testing.T, partitions int) *shop {
	return &shop{job: newJob(t, partitions), factor: 1, modulus: 3, tenth: 1}
}

// sell sends n sales of so many users.
func (s *shop) sell(n, users int) {
	var records []string
	for i := range int64(n) {
		time := s.sent + i + 1
		one := sale{fmt.Sprint(string(rune('a'+time*7%int64(users)%5)), time*7%int64(users)), time*13%50 + 1, time}
		s.sales, records = append(s.sales, one), append(records, fmt.Sprint(one.user, "=", one.cents))
	}
	s.send(records...)
}

func (s *shop) sink(name string) streams.Topic[string, int64] {
	return streams.Topic[string, int64]{Name: s.config.ID + "-" + name + "-out"}
}

// topology counts each user's sales, and has three branches that can change: the users' totals, how many users have each
// count modulo something, and each initial's sales in windows, which are then summed over ten of those.
func (s *shop) topology() *streams.Topology {
	v, top := *s, streams.NewTopology()
	in := streams.ReadStream(top, s.in)
	add := func(a, b int64) (int64, error) { return a + b, nil }
	counts := streams.Count(in, "n")
	counts.To(s.out)
	cents := streams.MapValues(in, func(_, text string) (int64, error) { return strconv.ParseInt(text, 10, 64) })
	streams.MapValues(cents.Filter(func(_ string, c int64) bool { return c >= v.least }),
		func(_ string, c int64) (int64, error) { return c * v.factor, nil }).Reduce("totals", add).To(s.sink("totals"))
	streams.AggregateTable(counts, "bands", func(_ string, n int64) string { return fmt.Sprint(n % v.modulus) },
		func(_ string, n, _ int64) (int64, error) { return n + 1, nil },
		func(_ string, n, _ int64) (int64, error) { return n - 1, nil }).To(s.sink("bands"))
	windows := streams.CountWindows(streams.KeyBy(in, func(user, _ string) string { return user[:1] }), "windows",
		streams.Tumbling(shopWindow*time.Millisecond).Final())
	streams.Map(windows.Updates(), func(w streams.Windowed[string], n int64) (string, int64, error) {
		return fmt.Sprint(w.Key, w.Start.UnixMilli()), n, nil
	}).To(s.sink("windows"))
	streams.Map(windows.Updates(), func(w streams.Windowed[string], n int64) (string, int64, error) {
		return fmt.Sprint(w.Start.UnixMilli() / (10 * shopWindow)), n * v.tenth, nil
	}).Reduce("tens", add).To(s.sink("tens"))
	top.Configure("n", streams.StoreOptions{Tasks: s.userTasks})
	top.Configure("windows", streams.StoreOptions{Tasks: s.windowTasks})
	return top
}

// want returns the rows of each sink once time has been ended.
func (s *shop) want() map[string]map[string]int64 {
	counts, want := map[string]int64{}, map[string]map[string]int64{"totals": {}, "bands": {}, "windows": {}, "tens": {}}
	for _, one := range s.sales {
		if counts[one.user]++; one.cents >= s.least {
			want["totals"][one.user] += one.cents * s.factor
		}
		want["windows"][fmt.Sprint(one.user[:1], one.time/shopWindow*shopWindow)]++
		want["tens"][fmt.Sprint(one.time/(10*shopWindow))] += s.tenth
	}
	for _, n := range counts {
		want["bands"][fmt.Sprint(n%s.modulus)]++
	}
	return want
}

// records returns what a topic has, partition after partition.
func (j *job) records(topic string) (all []record.Record) {
	j.t.Helper()
	topics, err := j.Topics(j.Ctx, topic)
	rig.Must(j.t, err)
	for i := range int32(topics[topic].Partitions) {
		all = append(all, j.savePartition(record.Partition{Topic: topic, Index: i}).Records...)
	}
	return all
}

func (s *shop) rows(sink string) map[string]int64 {
	rows := map[string]int64{}
	for _, r := range s.records(s.sink(sink).Name) {
		if delete(rows, string(r.Key)); r.Value != nil {
			rows[string(r.Key)] = int64(binary.BigEndian.Uint64(r.Value))
		}
	}
	return rows
}

// check ends time. The count is never rebuilt, so each of its updates has to have come exactly once.
func (s *shop) check(changes ...func(*actors.Config)) {
	s.t.Helper()
	s.checkOn(s.topology(), changes...)
}

func (s *shop) checkOn(top *streams.Topology, changes ...func(*actors.Config)) {
	s.t.Helper()
	s.finish(top, append(changes, func(c *actors.Config) { c.CloseWindows = true })...)
	for sink, want := range s.want() {
		if got := s.rows(sink); !maps.Equal(got, want) {
			s.t.Errorf("%s has\n%v, want\n%v", sink, got, want)
		}
	}
	updates := map[string][]int64{}
	for _, one := range s.sales {
		updates[one.user] = append(updates[one.user], int64(len(updates[one.user])+1))
	}
	rig.Equal(s.t, s.output(), updates)
	rig.Equal(s.t, s.leftovers(), []string(nil))
}

func (j *job) manifest() control.Edition {
	j.t.Helper()
	log, err := control.Find(j.Ctx, j.Client, j.config.ID)
	rig.Must(j.t, err)
	defer log.Close()
	current, err := log.Manifest()
	rig.Must(j.t, err)
	return current
}

// leftovers lists the job's topics that are no sinks, and that it does not use.
func (j *job) leftovers() (names []string) {
	j.t.Helper()
	client, err := sarama.NewClient(j.config.Brokers, nil)
	rig.Must(j.t, err)
	defer client.Close()
	topics, err := client.Topics()
	rig.Must(j.t, err)
	used := j.manifest().Manifest.IDs
	for _, topic := range topics {
		if strings.HasPrefix(topic, j.config.ID+"-") && used[topic] == "" && !strings.HasSuffix(topic, "-out") && topic != control.TopicOf(j.config.ID) {
			names = append(names, topic)
		}
	}
	return names
}

func (j *job) app(top *streams.Topology, changes ...func(*actors.Config)) *actors.App {
	j.t.Helper()
	config := j.config
	for _, change := range changes {
		change(&config)
	}
	app, err := actors.New(top, config)
	rig.Must(j.t, err)
	return app
}

func rebuilding(names ...string) func(*actors.Config) {
	return func(c *actors.Config) { c.Rebuild = names }
}

// fuse cuts a process off for good at one of the requests that change something, as kill -9 would.
type fuse struct {
	left   atomic.Int64
	cancel context.CancelFunc
}

// killedAt calls do with a fuse of that length, and reports whether that has blown. Otherwise do must have succeeded.
func (j *job) killedAt(request int, do func(context.Context, func(*actors.Config)) error) bool {
	j.t.Helper()
	ctx, cancel := context.WithCancel(j.Ctx)
	defer cancel()
	f := &fuse{cancel: cancel}
	f.left.Store(int64(request))
	err := do(ctx, func(c *actors.Config) {
		c.CloseTimeout, c.Sarama = 100*time.Millisecond, func(c *sarama.Config) { c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, f }
	})
	if f.left.Load() > 0 {
		rig.Must(j.t, err)
		return false
	}
	j.t.Log("killed at request", request)
	j.forgetTheDead()
	return true
}

// forgetTheDead spares a test the seconds of silence from which the same would follow.
func (j *job) forgetTheDead() {
	j.t.Helper()
	log, err := control.Find(j.Ctx, j.Client, j.config.ID)
	rig.Must(j.t, err)
	defer log.Close()
	dead := map[string]any{}
	for _, e := range slices.Concat(log.List("operator/"), log.List("node/")) {
		dead[e.Key] = nil
	}
	rig.Must(j.t, log.Write(j.Ctx, dead))
}

func (f *fuse) Dial(network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(context.Background(), network, addr)
	return fusedConn{conn, f}, err
}

type fusedConn struct {
	net.Conn
	fuse *fuse
}

var changing = []kmsg.Key{kmsg.Produce, kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.EndTxn, kmsg.TxnOffsetCommit, kmsg.OffsetDelete}

func (c fusedConn) Write(request []byte) (int, error) {
	isBeat := bytes.Contains(request, []byte("node/")) || bytes.Contains(request, []byte("operator/"))
	if len(request) >= 6 && slices.Contains(changing, kmsg.Key(binary.BigEndian.Uint16(request[4:]))) && !isBeat {
		c.fuse.left.Add(-1)
	}
	if c.fuse.left.Load() <= 0 {
		c.fuse.cancel()
		return 0, errors.New("the process has been killed")
	}
	return c.Conn.Write(request)
}
