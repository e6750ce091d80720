package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// queries sets a key query beside the least that it could cost: a bbolt read if it is local, and an HTTP call if not.
var queries = benchmark{
	size: size{Records: 300_000, Repeats: 5},
	workloads: func(size) []workload {
		return []workload{{name: "queries", partitions: 8, inputs: keyedCount.inputs, generate: clicks}}
	},
	run: func(ctx context.Context, s session, ws []workload) (err error) {
		j, err := s.newJob(ctx, ws[0])
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.remove(ctx, j)) }()
		if _, err := s.load(ctx, j, 0, s.Records); err != nil {
			return err
		}
		t := streams.NewTopology()
		q := queryTrial{session: s, job: j, topology: t, want: map[string]int64{}}
		q.counts = streams.Count(streams.ReadStream(t, streams.Topic[string, []byte]{Name: j.ID + "-clicks"}), "counts")
		for _, r := range clicks(s.Records) {
			q.want[string(r.Key)]++
		}
		return q.run(ctx)
	},
}

// routedKeys is how many keys a pass over the network asks for.
const routedKeys = 10_000

type queryTrial struct {
	session
	job      job
	topology *streams.Topology
	counts   streams.Table[string, int64]
	want     map[string]int64
}

// A lookUp gives a key's count.
type lookUp func(key string) (int64, error)

func (q queryTrial) node(name string, untilEnd bool) (*actors.App, error) {
	return actors.New(q.topology, actors.Config{
		ID: q.job.ID, Brokers: q.job.Brokers, Dir: filepath.Join(q.job.Dir, name), UntilEnd: untilEnd, Memory: q.memory << 20,
		Logger: slog.New(slog.NewTextHandler(q.progress, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
}

// run counts to the end, so that the state is on disk, and then measures on that node with a second beside it.
func (q queryTrial) run(ctx context.Context) error {
	filler, err1 := q.node("near", true)
	near, err2 := q.node("near", false)
	far, err3 := q.node("far", false)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	if err := filler.Run(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	nodes, ctx := errgroup.WithContext(ctx)
	nodes.Go(func() error { return near.Run(ctx) })
	nodes.Go(func() error {
		defer stop()
		if err := near.WaitReady(ctx); err != nil {
			return err
		}
		home, err := q.owners(ctx, near)
		if err != nil {
			return err
		}
		nodes.Go(func() error { return far.Run(ctx) })
		return q.measure(ctx, near, home[0])
	})
	return nodes.Wait()
}

// owners names the node that answers for each task.
func (q queryTrial) owners(ctx context.Context, app *actors.App) ([]string, error) {
	owners := make([]string, q.job.partitions)
	view := streams.Query(app, q.counts).Observe(func(r streams.Reading) { owners[r.Partition] = r.Node })
	for _, err := range view.Limit(1).All(ctx) {
		if err != nil {
			return nil, err
		}
	}
	return owners, nil
}

// divide waits until half the tasks have left home, and returns the keys that stay and those that go, in no order.
func (q queryTrial) divide(ctx context.Context, app *actors.App, home string) (local, routed []string, _ error) {
	for giveUp := time.Now().Add(time.Minute); time.Now().Before(giveUp); time.Sleep(50 * time.Millisecond) {
		owners, err := q.owners(ctx, app)
		if err != nil {
			return nil, nil, err
		}
		if stay := slices.DeleteFunc(slices.Clone(owners), func(node string) bool { return node != home }); 2*len(stay) > len(owners) {
			continue
		}
		for key := range q.want {
			if owners[record.Place([]byte(key), len(owners))] == home {
				local = append(local, key)
			} else if len(routed) < routedKeys {
				routed = append(routed, key)
			}
		}
		return local, routed, nil
	}
	return nil, nil, errors.New("the second node did not get its share of the tasks in a minute")
}

func (q queryTrial) measure(ctx context.Context, app *actors.App, home string) error {
	local, routed, err := q.divide(ctx, app, home)
	if err != nil {
		return err
	}
	db, err := q.fillBolt(local)
	if err != nil {
		return err
	}
	defer db.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(binary.BigEndian.AppendUint64(nil, uint64(q.want[r.URL.Path[1:]])))
	}))
	defer server.Close()
	if q.profile != "" {
		file, err := os.Create(q.profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	view := streams.Query(app, q.counts)
	levada := func(key string) (int64, error) {
		n, _, err := view.Get(ctx, key)
		return n, err
	}
	q.heading("Key queries, one at a time, on one of two nodes in this process",
		fmt.Sprintf("%d local and %d routed keys; median (range) of %d", len(local), len(routed), q.Repeats))
	return errors.Join(
		q.compare("Local, first read from disk, µs", local, 1, levada, "bbolt", readBolt(db)),
		q.compare("Local, read again, µs", local, q.Repeats, levada, "bbolt", readBolt(db)),
		q.compare("Routed, µs", routed, q.Repeats, levada, "HTTP", callServer(ctx, server)),
	)
}

// compare times passes over the keys, each way in turn, and checks every answer.
func (q queryTrial) compare(label string, keys []string, passes int, levada lookUp, name string, bare lookUp) error {
	want := make([]int64, len(keys))
	for i, key := range keys {
		want[i] = q.want[key]
	}
	columns := []column{{title: levadaName}, {title: "Bare " + name}}
	for range passes {
		for c, find := range []lookUp{levada, bare} {
			began := time.Now()
			for i, key := range keys {
				if n, err := find(key); err != nil || n != want[i] {
					return errors.Join(fmt.Errorf("%s gave %d for %q, not %d", columns[c].title, n, key, want[i]), err)
				}
			}
			columns[c].runs = append(columns[c].runs, measurement{records: len(keys), wall: time.Since(began)})
		}
	}
	each := func(m measurement) float64 { return 1e6 * m.wall.Seconds() / float64(m.records) }
	return report(q.out, []row{{label, 2, each}}, columns)
}

var bareBucket = []byte("counts")

func (q queryTrial) fillBolt(keys []string) (*bbolt.DB, error) {
	db, err := bbolt.Open(filepath.Join(q.job.Dir, "bare.db"), 0o600, nil)
	if err != nil {
		return nil, err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucket(bareBucket)
		for _, key := range slices.Sorted(slices.Values(keys)) {
			if err == nil {
				err = bucket.Put([]byte(key), binary.BigEndian.AppendUint64(nil, uint64(q.want[key])))
			}
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func readBolt(db *bbolt.DB) lookUp {
	return func(key string) (n int64, err error) {
		err = db.View(func(tx *bbolt.Tx) error {
			n = int64(binary.BigEndian.Uint64(tx.Bucket(bareBucket).Get([]byte(key))))
			return nil
		})
		return n, err
	}
}

func callServer(ctx context.Context, server *httptest.Server) lookUp {
	return func(key string) (n int64, _ error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"/"+key, http.NoBody)
		if err != nil {
			return 0, err
		}
		response, err := server.Client().Do(request)
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return 0, err
		}
		return int64(binary.BigEndian.Uint64(body)), nil
	}
}
