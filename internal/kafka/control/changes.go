package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
)

// An operator is a process that works on a stopped job: it backs it up, or carries out a graph.Change. Its heartbeats make nodes and
// other operators wait. No data's safety rests on them: of two changes only one can amend the manifest, and a backup checks afterwards.
const (
	operatorKeys = "operator/"
	operatorBeat = 500 * time.Millisecond
	pendingKeys  = "pending/"
)

// ErrBusy is wrapped by the error that says what another operator is doing.
var ErrBusy = errors.New("of this job is under way")

var errTakenOver = errors.New("this process was silent for so long that another has taken its work over")

// Busy listens for operators. It fails with ErrBusy if one is alive, and forgets those that are not.
func (l *Log) Busy(ctx context.Context) error {
	known := l.List(operatorKeys)
	if len(known) == 0 {
		return nil
	}
	patience := time.NewTimer(silence)
	defer patience.Stop()
	for last := false; ; {
		changed, err := l.Changed()
		now := l.List(operatorKeys)
		switch {
		case err != nil || len(now) == 0:
			return err
		case now[len(now)-1].Offset > known[len(known)-1].Offset:
			return busyWith(now[len(now)-1])
		case last:
			return l.remove(ctx, now)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-patience.C:
			if last, err = true, l.Sync(ctx); err != nil { // silence proves nothing unless Kafka still answers
				return err
			}
		}
	}
}

func busyWith(operator Entry) error {
	var work string
	if err := operator.Decode(&work); err != nil {
		return err
	}
	return fmt.Errorf("a %s %w", work, ErrBusy)
}

func (l *Log) remove(ctx context.Context, entries []Entry) error {
	var changes []change
	for _, e := range entries {
		changes = append(changes, change{key: e.Key})
	}
	return l.write(ctx, changes)
}

// Operate calls do as the job's one operator, or fails with ErrBusy.
func (l *Log) Operate(ctx context.Context, work string, do func(context.Context) error) error {
	beat := []change{{operatorKeys + rand.Text(), work}}
	if err := l.announce(ctx, beat); err != nil {
		return err
	}
	working, stop := context.WithCancelCause(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		for pause(working, operatorBeat) {
			if known, _ := l.Get(beat[0].key, new(string)); !known {
				stop(errTakenOver)
			} else if err := l.write(working, beat); err != nil {
				stop(err)
			}
		}
	})
	err := do(working)
	if err != nil && working.Err() != nil && ctx.Err() == nil {
		err = context.Cause(working)
	}
	stop(nil)
	beating.Wait()
	goodbye, cancel := context.WithTimeout(context.WithoutCancel(ctx), silence)
	defer cancel()
	_ = l.remove(goodbye, []Entry{{Key: beat[0].key}}) // the silence says as much
	return err
}

// announce returns once its beat is the only one. Of two that come at once, one or both step back.
func (l *Log) announce(ctx context.Context, beat []change) error {
	for {
		if err := l.Busy(ctx); err != nil {
			return err
		}
		if err := l.write(ctx, beat); err != nil || len(l.List(operatorKeys)) == 1 {
			return err
		}
		if err := l.remove(ctx, []Entry{{Key: beat[0].key}}); err != nil {
			return err
		}
		pause(ctx, mathrand.N(operatorBeat))
	}
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// pending is an offset that is to be committed once the manifest has switched to its generation. The two cannot change at once.
type pending struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Metadata  string `json:"metadata"`
}

func pendingOf(generation int) string { return fmt.Sprintf("%s%d/", pendingKeys, generation) }

// WritePending notes the offsets of a generation.
func (l *Log) WritePending(ctx context.Context, generation int, offsets map[record.Partition]record.Offset) error {
	var changes []change
	for p, o := range offsets {
		changes = append(changes, change{pendingOf(generation) + p.String(), pending{p.Topic, p.Index, o.Next, o.Metadata}})
	}
	return l.write(ctx, changes)
}

// Pending returns those that have not been forgotten.
func (l *Log) Pending(generation int) (map[record.Partition]record.Offset, error) {
	offsets := map[record.Partition]record.Offset{}
	for _, e := range l.List(pendingOf(generation)) {
		var p pending
		if err := e.Decode(&p); err != nil {
			return nil, err
		}
		offsets[record.Partition{Topic: p.Topic, Index: p.Partition}] = record.Offset{Next: p.Offset, Metadata: p.Metadata}
	}
	return offsets, nil
}

// ForgetPending deletes the offsets of a generation, and any that earlier ones have left.
func (l *Log) ForgetPending(ctx context.Context, generation int) error {
	return l.remove(ctx, slices.DeleteFunc(l.List(pendingKeys), func(e Entry) bool {
		number, _, _ := strings.Cut(strings.TrimPrefix(e.Key, pendingKeys), "/")
		of, _ := strconv.Atoi(number)
		return of > generation
	}))
}
