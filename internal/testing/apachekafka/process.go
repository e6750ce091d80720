package apachekafka

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// quickJVM trades peak speed for a fast start on few cores.
var quickJVM = []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}

const quietLog = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"

// GroupTool is the class behind kafka-consumer-groups.sh.
const GroupTool = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"

// Tool runs the main method of a class in Kafka's jars, and returns its standard output.
func Tool(ctx context.Context, class string, args ...string) (string, error) {
	classPath, err := ClassPath(ctx)
	if err != nil {
		return "", err
	}
	return tool(ctx, classPath, class, args)
}

func tool(ctx context.Context, classPath, class string, args []string) (string, error) {
	out, err := output(exec.CommandContext(ctx, "java", slices.Concat(quickJVM, []string{quietLog, "-cp", classPath, class}, args)...))
	if err != nil {
		return "", fmt.Errorf("running %s: %w", class, err)
	}
	return out, nil
}

func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	p, err := Spawn(cmd)
	if err != nil {
		return "", err
	}
	if err := p.Wait(); err != nil {
		return "", fmt.Errorf("%w\n%s%s", err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// A Process is a child that, on Linux, dies with its parent, however that ends.
type Process struct {
	os   *os.Process
	done chan struct{}
	err  error // set before done is closed
}

// Spawn starts cmd. The caller must Wait for, Stop or Kill the process.
func Spawn(cmd *exec.Cmd) (*Process, error) {
	dieWithParent(cmd)
	p := &Process{done: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(p.done)
		// Linux kills the child when the thread that started it ends, so hold on to it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		p.os = cmd.Process
		started <- err
		if err == nil {
			p.err = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		<-p.done
		return nil, err
	}
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.os.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns how the process ended, once it has.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Kill ends the process as kill -9 does, and waits for it.
func (p *Process) Kill() {
	_ = p.os.Kill() // It fails only if the process has ended.
	<-p.done
}

// Stop sends SIGTERM and waits. A process that outlasts patience is killed.
func (p *Process) Stop(patience time.Duration) {
	if p.os.Signal(syscall.SIGTERM) == nil {
		select {
		case <-p.done:
		case <-time.After(patience):
		}
	}
	p.Kill()
}
