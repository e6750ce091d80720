package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

const (
	longestPause = 500 * time.Millisecond
	// routineFor is how long refusals pass unreported: they are usual after a commit or an election.
	routineFor = 2 * time.Second
	// missingFor is how long a topic must stay unknown to count as gone: brokers learn of a new one at different times.
	missingFor = 3 * time.Second
	logEvery   = 30 * time.Second
)

// retry calls try until it succeeds or fails for good, or ctx ends. what names the work in errors.
func (c *Client) retry(ctx context.Context, what string, try func() error) error {
	wait := setback{trouble: &c.trouble, began: time.Now()}
	defer wait.over()
	for {
		err := try()
		if err == nil {
			return nil
		}
		if ended := c.ended(ctx); ended != nil {
			return fmt.Errorf("%s: %w", what, ended)
		}
		if last, ok := errors.AsType[finalError](err); ok {
			return fmt.Errorf("%s: %w", what, last.error)
		}
		pause, err := wait.after(fmt.Errorf("%s: %w", what, err))
		if err != nil {
			return err
		}
		c.sleep(ctx, pause)
	}
}

// patience is that of an impatient client.
func (c *Client) patience(err error) time.Duration {
	switch {
	case is[sarama.KError](err): // a dead writer's transaction has to time out
		return 2 * time.Minute
	case c.admitted.Load(): // a broker may be restarting
		return 30 * time.Second
	}
	return 10 * time.Second
}

// finalError stops retry at an error that it would otherwise wait out.
type finalError struct{ error }

func (c *Client) ended(ctx context.Context) error {
	if ctx.Err() == nil && c.life.Err() != nil {
		return ErrClosed
	}
	return ctx.Err()
}

func (c *Client) sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-c.life.Done():
	}
}

// setback is one run of failures of one piece of work.
type setback struct {
	trouble        *trouble
	began, since, missing time.Time // began is the start of the first try, if that is known
	reported       bool
}

// after returns how long to pause after err, or the error to give up with.
func (s *setback) after(err error) (time.Duration, error) {
	if !retriable(err) {
		return 0, err
	}
	now := time.Now()
	if s.since.IsZero() {
		s.since = now
	}
	switch {
	case !errors.Is(err, sarama.ErrUnknownTopicOrPartition):
		s.missing = time.Time{}
	case s.missing.IsZero():
		s.missing = now
	case now.Sub(s.missing) > missingFor:
		return 0, fmt.Errorf("%w: %w", ErrTopicGone, err)
	}
	lasted := now.Sub(s.since)
	if waited, patience := now.Sub(cmp.Or(s.began, s.since)), s.trouble.patience; patience != nil && waited > patience(err) {
		return 0, permanent(fmt.Errorf("gave up after %v: %w", waited.Round(time.Second), err))
	}
	if !is[sarama.KError](err) || lasted > routineFor {
		s.reported = true
		s.trouble.begin(s, err)
	}
	// Steps of a millisecond suit the refusal that follows a commit; an outage stretches them.
	return min(max(lasted/4, time.Millisecond), longestPause), nil
}

func (s *setback) over() {
	if s.reported {
		s.trouble.end(s)
	}
	*s = setback{trouble: s.trouble}
}

// trouble is what the client is waiting out, for the log and for Client.Trouble.
type trouble struct {
	log *slog.Logger
	// patience says how long to wait out an error. Nil is for ever.
	patience func(error) time.Duration

	mu          sync.Mutex
	waiting     map[*setback]error
	unreachable error     // set while no broker answers, even if nobody is waiting
	warned      time.Time // zero once the trouble is over
}

func (t *trouble) begin(s *setback, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waiting == nil {
		t.waiting = map[*setback]error{}
	}
	t.waiting[s] = err
	if time.Since(t.warned) >= logEvery {
		t.warned = time.Now()
		t.log.Warn("waiting for Kafka", "reason", err)
	}
}

func (t *trouble) end(s *setback) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.waiting, s)
}

func (t *trouble) noBrokerAnswers(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unreachable = err
}

func (t *trouble) brokerAnswered() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unreachable = nil
	if len(t.waiting) == 0 && !t.warned.IsZero() {
		t.warned = time.Time{}
		t.log.Info("Kafka answers again")
	}
}

func (t *trouble) reason() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unreachable != nil {
		return t.unreachable.Error()
	}
	var first string // in sorted order, so that the answer is steady
	for _, err := range t.waiting {
		if reason := err.Error(); first == "" || reason < first {
			first = reason
		}
	}
	return first
}
