// Package cli is the levada command, for a program of your own to build.
//
// With pipeline.Func, the program runs pipeline files that call your functions. With [Job], it runs your topology:
//
//	func main() { cli.Main(cli.Job("clicks", topology())) }
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"syscall"
)

const (
	exitSuccess = 0
	exitFailed  = 1 // the job or the broker failed
	exitWrong   = 2 // the call or a file is wrong
	exitMissing = 3 // a query found no such key
)

// Main runs the command that the program's arguments name, and exits. It takes over SIGINT and SIGTERM.
// With options, help and messages call the program by the name of its file. A mistake in one ends any command with exit code 2.
func Main(options ...Option) { os.Exit(execute(options)) }

func execute(options []Option) int {
	p, err := newProgram(options...)
	ctx, stop := watchSignals(p.name)
	defer stop()
	if err == nil {
		err = p.newRoot().ExecuteContext(ctx)
	}
	switch {
	case err == nil, outputClosed(err):
		return exitSuccess
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		err = failure{errInterrupted}
	}
	sayAt(slog.LevelError, p.name+": "+err.Error())
	if errors.As(err, new(missing)) {
		return exitMissing
	}
	if errors.As(err, new(failure)) && !errors.As(err, new(mistake)) {
		return exitFailed
	}
	return exitWrong
}

// outputClosed reports that a reader such as head has seen enough. A broken connection
// to a broker has the same cause, and must not pass for success.
func outputClosed(err error) bool {
	write, ok := errors.AsType[*os.PathError](err)
	return ok && write.Path == os.Stdout.Name() && errors.Is(write, syscall.EPIPE)
}

var errInterrupted = errors.New("interrupted before the end")

// failure marks an error from a command that began its work. Cobra's own errors lack the mark.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// mistake marks an error that the caller cures by changing the call or a file.
type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

// missing marks a query's sure answer that there is no such key.
type missing struct{ error }

func mistakef(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }
