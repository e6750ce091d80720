package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/collector"
	"github.com/levada-streams/levada/pipeline/compiler"
	sqlcompiler "github.com/levada-streams/levada/sql/compiler"
	"github.com/levada-streams/levada/streams"
)

const levadaName = "Levada"

// childVariable holds the orders of a copy of this program that is to run Levada.
const childVariable = "LEVADA_BENCH_CHILD"

type orders struct {
	Job                 job
	Benchmark, Workload string
	Size                size
	Profile             string
	Memory              int64
	Compression         string
}

// budget is Levada's memory in bytes. Its default is 128 MB.
func (o options) budget() int64 { return cmp.Or(o.memory, 128) << 20 }

// levada runs a workload in a copy of this program.
func (s session) levada(w workload) engine {
	settings := []string{fmt.Sprint("Memory=", s.budget())}
	if s.compression != "" {
		settings = append(settings, "Compression="+s.compression)
	}
	if w.commitInterval > 0 {
		settings = append(settings, fmt.Sprint("CommitInterval=", w.commitInterval))
	}
	return engine{name: levadaName, budget: s.budget(), command: func(j job) *exec.Cmd {
		s.out.note(setup{Job: w.name, Engine: levadaName, Settings: settings})
		text, _ := json.Marshal(orders{j, s.workload, w.name, s.size, s.profile, s.budget(), s.compression}) // Strings and numbers always marshal.
		cmd := exec.Command(s.self)
		cmd.Env = append(os.Environ(), childVariable+"="+string(text))
		return cmd
	}}
}

// runIfChild returns only in the process that the user started.
func runIfChild() {
	text, ok := os.LookupEnv(childVariable)
	if !ok {
		return
	}
	if err := runChild(text); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func runChild(text string) error {
	var o orders
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		return fmt.Errorf("reading %s: %w", childVariable, err)
	}
	ws := benchmarks[o.Benchmark].workloads(o.Size)
	i := slices.IndexFunc(ws, func(w workload) bool { return w.name == o.Workload })
	if o.Profile != "" {
		if len(ws) > 1 {
			o.Profile += fmt.Sprintf(".%d", i+1)
		}
		file, err := os.Create(o.Profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	j := o.Job
	j.workload = ws[i]
	defer collector.Fit(o.Memory)() // as levada run does; the JVMs have their heaps set too
	topology, err := j.topology()
	if err != nil {
		return err
	}
	app, err := actors.New(topology, actors.Config{
		ID: j.ID, Brokers: j.Brokers, Dir: j.Dir, UntilEnd: j.UntilEnd, Standbys: j.Standbys, Memory: o.Memory, Compression: o.Compression, CommitInterval: j.commitInterval,
	})
	if err != nil {
		return err
	}
	if j.ServeHTTP {
		server := httptest.NewServer(app.Handler())
		defer server.Close()
		if err := j.writeCounters(counters{httpPort: int64(server.Listener.Addr().(*net.TCPAddr).Port)}); err != nil {
			return err
		}
	}
	return j.serve(app)
}

const httpPort = "http_port"

func (j job) topology() (*streams.Topology, error) {
	text, path, load := j.pipeline, j.Dir+".yaml", compiler.Load
	if j.sql != "" {
		text, path, load = "SET app = '${JOB}';"+j.sql, j.Dir+".sql", sqlcompiler.Load
	} else if text == "" {
		return j.levada(j.ID), nil
	}
	if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Setenv("JOB", j.ID)); err != nil {
		return nil, err
	}
	p, err := load(path)
	if err != nil {
		return nil, err
	}
	return p.Topology, nil
}

// serve runs the app until SIGTERM, and writes its counters when they are due.
func (j job) serve(app *actors.App) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	ended := make(chan error, 1)
	go func() {
		defer stop()
		ended <- app.Run(ctx)
	}()
	var unwritten error
	if j.TimeRestore {
		unwritten = j.timeRestore(ctx, app)
	} else if j.TimeCopy {
		unwritten = j.timeCopy(ctx, app)
	}
	err := <-ended
	return errors.Join(err, unwritten, j.writeCounters(app.Counters()))
}

// timeRestore counts from when the node has tasks until all of them run.
func (j job) timeRestore(ctx context.Context, app *actors.App) error {
	start := time.Now()
	for len(app.Tasks()) == 0 {
		start = time.Now()
		if err := pause(ctx, time.Millisecond); err != nil {
			return err
		}
	}
	if err := app.WaitReady(ctx); err != nil {
		return err
	}
	counted := app.Counters()
	counted[restoreTime] = time.Since(start).Microseconds()
	return j.writeCounters(counted)
}
