package cli

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// blockedAfter is how long, after a signal, an output or a command that has nothing to close may keep the process alive.
const blockedAfter = time.Second

var closesItself atomic.Bool

// closeOnSignal says that the command heeds its context from here on, and is to be waited for, as it has something to close.
// Until then a signal ends it wherever it is, such as in reading its pipeline file or a secret from a pipe.
func closeOnSignal() { closesItself.Store(true) }

// watchSignals returns a context that the first SIGINT or SIGTERM cancels. A second ends
// the process, which is safe: the next start recovers as it does from a crash.
func watchSignals(program string) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// A closed output becomes an error, so that temporary folders are still removed.
	signal.Ignore(syscall.SIGPIPE)
	signalled, noteSignal := context.WithCancel(ctx)
	console.w = &stoppableWriter{ctx: signalled, w: os.Stderr}
	exit := func(why string) {
		sayAt(slog.LevelError, program+": "+why)
		os.Exit(exitFailed)
	}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		var overdue <-chan time.Time
		for {
			select {
			case _, open := <-signals:
				if !open {
					return
				} else if ctx.Err() != nil {
					exit("ended by a second signal, without closing")
				}
				noteSignal()
				say("%s: closing; a second signal ends it at once", program)
				cancel()
				overdue = time.After(blockedAfter)
			case <-overdue:
				if !closesItself.Load() {
					exit(errInterrupted.Error())
				}
			}
		}
	})
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
		watcher.Wait()
		noteSignal()
		cancel()
	}
}

// unlessStopped makes a call that may block and cannot be interrupted, such as one on a pipe.
// Once ctx has ended it waits only for grace, and then leaves the call to end with the process.
func unlessStopped[T any](ctx context.Context, grace time.Duration, call func() (T, error)) (none T, _ error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return result, err
	case <-time.After(grace):
		return none, ctx.Err()
	}
}

// stoppableWriter is an output that nobody may be reading. A reader that keeps up still gets whole lines after a signal.
type stoppableWriter struct {
	ctx context.Context
	w   io.Writer
	err error // sticks, since the write that was left behind may yet go on
}

func (s *stoppableWriter) Write(p []byte) (n int, _ error) {
	if s.err == nil && len(p) > 0 {
		p = bytes.Clone(p) // the write may outlive this call
		var err error
		if n, err = unlessStopped(s.ctx, blockedAfter, func() (int, error) { return s.w.Write(p) }); s.ctx.Err() == nil {
			return n, err
		}
		s.err = err
	}
	return n, s.err
}
