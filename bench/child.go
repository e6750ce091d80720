package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/testing/apachekafka"
)

// A child is an engine's process, watched from outside so that both are measured alike.
type child struct {
	cmd     *exec.Cmd
	process *apachekafka.Process
	alive   context.Context // ends when the process does

	firstOutput time.Duration // from its start, once catchUp has seen it

	watching sync.WaitGroup
	log      bytes.Buffer // read only after watching
	peak     footprint    // likewise
}

var errEndedEarly = errors.New("the engine ended early")

func startChild(ctx context.Context, cmd *exec.Cmd) (*child, error) {
	return startCapped(ctx, cmd, math.MaxInt64)
}

// startCapped starts a child that is killed once it has more than so many bytes of its own.
func startCapped(ctx context.Context, cmd *exec.Cmd, most int64) (_ *child, err error) {
	c := &child{cmd: cmd}
	cmd.Stdout, cmd.Stderr = &c.log, &c.log
	if c.process, err = apachekafka.Spawn(cmd); err != nil {
		return nil, err
	}
	alive, ended := context.WithCancelCause(ctx)
	c.alive = alive
	c.watching.Go(func() {
		defer ended(errEndedEarly)
		// The peak in a child's rusage includes its parent's, and /proc's goes with the process.
		for {
			select {
			case <-c.process.Done():
				return
			case <-time.After(10 * time.Millisecond):
				if c.peak.sample(c.process.PID()); c.peak.unmapped > most {
					c.process.Kill()
				}
			}
		}
	})
	return c, nil
}

// stop closes the engine in good order, and returns what its whole life cost.
func (c *child) stop() (cpu time.Duration, peak footprint, err error) {
	c.process.Stop(2 * time.Minute)
	c.watching.Wait()
	if err := c.process.Wait(); err != nil {
		return 0, footprint{}, fmt.Errorf("closing the engine: %w", err)
	}
	return c.cmd.ProcessState.UserTime() + c.cmd.ProcessState.SystemTime(), c.peak, nil
}

// runToEnd runs an engine that exits by itself.
func runToEnd(ctx context.Context, cmd *exec.Cmd) error {
	c, err := startChild(ctx, cmd)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return c.finish(context.Cause(ctx))
	case <-c.process.Done():
		return c.finish(c.process.Wait())
	}
}

// finish makes sure that the process is gone, and adds the end of its log to a failure.
func (c *child) finish(failure error) error {
	c.process.Kill()
	c.watching.Wait()
	if failure == nil {
		return nil
	}
	log := c.log.Bytes()
	return fmt.Errorf("%w\nthe engine (%v) logged:\n%s", failure, c.cmd.ProcessState, log[max(0, len(log)-4000):])
}

// cpuTime returns the user and system time of all of a process's threads so far.
func cpuTime(pid int) (time.Duration, error) { return cpuTimeIn(fmt.Sprint("/proc/", pid)) }

// compilerTime returns the part of cpuTime that a JVM's compiler has spent. The JVM must have keepCompilers among its flags.
func compilerTime(pid int) (cpu time.Duration, err error) {
	names, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/comm", pid)) // The pattern is valid.
	for _, path := range names {
		if name, _ := os.ReadFile(path); bytes.Contains(name, []byte(" CompilerThre")) { // A thread may have ended.
			spent, failed := cpuTimeIn(filepath.Dir(path))
			cpu, err = cpu+spent, errors.Join(err, failed)
		}
	}
	return cpu, err
}

// keepCompilers stops a JVM from ending idle compiler threads, whose times would go with them.
const keepCompilers = "-XX:-UseDynamicNumberOfCompilerThreads"

// cpuTimeIn takes the folder of a process or of a thread.
func cpuTimeIn(dir string) (time.Duration, error) {
	stat, err := os.ReadFile(dir + "/stat")
	if err != nil {
		return 0, err
	}
	// After the name, which may hold spaces, they are the 12th and 13th fields, in hundredths of a second.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	user, errUser := strconv.ParseInt(fields[11], 10, 64)
	system, errSystem := strconv.ParseInt(fields[12], 10, 64)
	return time.Duration(user+system) * 10 * time.Millisecond, errors.Join(errUser, errSystem)
}

// A footprint is the most bytes that a process has had resident.
type footprint struct {
	all      int64
	unmapped int64 // without the pages of files, which the system can take back; only as high as a sample has seen
}

// sample finds nothing once the process has ended.
func (f *footprint) sample(pid int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	size := func(field string) (kilobytes int64) {
		_, line, _ := strings.Cut(string(status), field)
		_, _ = fmt.Sscan(line, &kilobytes)
		return kilobytes << 10
	}
	f.all, f.unmapped = max(f.all, size("VmHWM:")), max(f.unmapped, size("RssAnon:"))
}
