package actors_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/state"
	"github.com/levada-streams/levada/streams"
)

// manyKeys is enough for each of two tasks to be worth a copy.
const manyKeys = 24_000

// slowLog holds a node's fetches of a topic back until it has begun so many copies, or a short replay might end before any offer came.
type slowLog struct {
	logCounter
	job    *job
	topic  string
	copies atomic.Int32
}

func (j *job) holdUntilCopies(topic string, copies int32) *slowLog {
	s := &slowLog{logCounter: logCounter{phrase: "copying a store from"}, job: j, topic: topic}
	s.copies.Store(copies)
	return s
}

func (s *slowLog) hook(c *actors.Config) {
	c.Logger = slog.New(slog.NewTextHandler(io.MultiWriter(&s.logCounter, s.job.t.Output()), nil))
	c.Sarama = func(c *sarama.Config) { c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, s }
}

func (s *slowLog) Dial(network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(s.job.Ctx, network, addr)
	return slowConn{conn, s}, err
}

type slowConn struct {
	net.Conn
	log *slowLog
}

func (c slowConn) Write(request []byte) (int, error) {
	if s := c.log; len(request) >= 6 && kmsg.Key(binary.BigEndian.Uint16(request[4:])) == kmsg.Fetch && bytes.Contains(request, []byte(s.topic)) {
		for poll := time.Tick(time.Millisecond); s.Load() < s.copies.Load() && s.job.Ctx.Err() == nil; {
			<-poll
		}
	}
	return c.Conn.Write(request)
}

// joinBeside gives a job state in the files of a node, and starts another on an empty disk.
func (j *job) joinBeside(top *streams.Topology, dir string, copies int32, meanwhile func()) (a, b *node) {
	j.config.Standbys = 1
	j.send(repeat(manyKeys, 1)...)
	j.finish(top)
	a = j.start(top)
	rig.Must(j.t, a.WaitReady(j.Ctx))
	meanwhile()
	b = j.start(top, inFolder(dir), j.holdUntilCopies(j.changelog(0).Topic, copies).hook)
	awaitShares(j.t, 1, 1, a, b)
	return a, b
}

// takesOver has b count every key again, alone.
func (j *job) takesOver(a, b *node, counts streams.Table[string, int64]) {
	rig.Must(j.t, a.stop())
	awaitShares(j.t, 2, 0, b)
	j.send(repeat(manyKeys, 1)...)
	kafkatest.Wait(j.t, "the input to be read", func() bool { return b.Counters()["processed"] >= manyKeys })
	await(j, b, counts, "k0", 2)
	rig.Must(j.t, b.stop())
	rig.Equal(j.t, j.output(), counted(manyKeys, 2))
}

func wantCopied(t *testing.T, n *node, want bool) {
	t.Helper()
	if replayed := n.Counters()["restored"]; replayed < manyKeys/3 != want {
		t.Errorf("the node replayed %d records for %d keys", replayed, manyKeys)
	}
}

func TestANewNodeCopiesItsStateFromAPeer(t *testing.T) {
	t.Parallel()
	j, dir := newJob(t, 2), t.TempDir()
	j.config.Cluster.Secret = "0123456789abcdef"
	top, counts := j.counting()
	leftover := filepath.Join(dir, j.config.ID, "gone-7.db"+kv.CopySuffix)
	rig.Must(t, os.MkdirAll(filepath.Dir(leftover), 0o700))
	rig.Must(t, os.WriteFile(leftover, []byte("half a file"), 0o600))
	a, b := j.joinBeside(top, dir, 2, func() {})
	j.takesOver(a, b, counts)
	wantCopied(t, b, true)
	left, err := filepath.Glob(filepath.Join(dir, j.config.ID, "*"+kv.CopySuffix))
	rig.Must(t, err)
	rig.Equal(t, len(left), 0)
}

func TestAPeersDamagedFileIsNotTaken(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	top, counts := j.counting()
	a, b := j.joinBeside(top, t.TempDir(), 2, func() {
		for partition := range 2 {
			replaceInPlace(t, j.stateFile("n", partition), "k123", "j123")
		}
	})
	j.takesOver(a, b, counts)
	wantCopied(t, b, false)
}

func TestAStoreWithAnEngineOfItsOwnIsReplayed(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	top, counts := j.counting()
	top.Configure("n", streams.StoreOptions{Engine: func(path string) (state.Engine, error) {
		engine, err := state.Bolt(path)
		return struct{ state.Engine }{engine}, err
	}})
	a, b := j.joinBeside(top, t.TempDir(), 0, func() {})
	j.takesOver(a, b, counts)
	wantCopied(t, b, false)
}

func TestFilesAreCopiedFromANodeThatOnlyKeepsThem(t *testing.T) {
	t.Parallel()
	j, dir := newJob(t, 2), t.TempDir()
	top, counts := j.counting()
	j.send(repeat(manyKeys, 1)...)
	j.finish(top)
	a := j.start(top)
	awaitShares(t, 2, 0, a)
	held := j.holdUntilCopies(j.changelog(0).Topic, 1)
	b := j.start(top, inFolder(dir), held.hook)
	awaitShares(t, 1, 0, a, b)

	// Damage makes b's task start again with nothing, as the owner, while a keeps its files and runs no standby.
	held.copies.Store(2)
	moved := b.partitionsIn("running")[0]
	replaceInPlace(t, filepath.Join(dir, j.config.ID, filepath.Base(j.stateFile("n", int(moved)))), "k", "j")
	j.send(repeat(manyKeys, 1)...)
	for _, key := range []string{"k23996", "k23997", "k23998", "k23999"} {
		await(j, b, counts, key, 2)
	}
	rig.Equal(t, b.Tasks()[0].Restarts, 1)
	rig.Equal(t, held.Load(), 2)
	wantCopied(t, b, true)
	rig.Must(t, a.stop())
	rig.Must(t, b.stop())
	j.finish(top)
	rig.Equal(t, j.output(), counted(manyKeys, 2))
}

func TestAGlobalTableIsCopied(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	rates := j.beside(2)
	rates.send(repeat(manyKeys, 1)...)
	top := streams.NewTopology()
	table := streams.ReadGlobalTable(top, "rates", rates.in)
	streams.JoinGlobal(streams.ReadStream(top, j.in), table, func(_, v string) (string, bool) { return v, true }, rowNumber).To(j.out)
	j.finish(top)
	a := j.start(top)
	rig.Must(t, a.WaitReady(j.Ctx))
	rates.send("k0=7")
	b := j.start(top, inFolder(t.TempDir()), j.holdUntilCopies(rates.in.Name, 1).hook)
	for key, want := range map[string]string{"k0": "7", "k20000": "1"} {
		kafkatest.Wait(t, key, func() bool {
			got, _, _ := streams.Query(b, table).Get(j.Ctx, key)
			return got == want
		})
	}
	wantCopied(t, b, true)
}
