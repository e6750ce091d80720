package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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

// How long an impatient client goes on after a failure. It gives up at the first failure after that.
const (
	firstPatience   = 10 * time.Second // while no broker has ever answered: one may be starting
	outagePatience  = 30 * time.Second // a broker may be restarting, or its partitions moving
	refusalPatience = 2 * time.Minute  // while brokers answer: a dead writer's transaction has to time out
)

// retry calls try until it succeeds or fails for good, or ctx ends. what names the work in errors.
func (c *Client) retry(ctx context.Context, what string, try func() error) error {
	wait := setback{trouble: &c.trouble}
	defer wait.over()
	if c.trouble.patience != nil {
		c.trouble.working.Add(1)
		defer c.trouble.working.Add(-1)
		c.trouble.watching.Do(func() { c.fetcher.running.Go(c.watchSilence) })
	}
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

// patience returns the error with which an impatient client gives up after err, or nil if it tries again.
func (c *Client) patience(s *setback, now time.Time, err error) error {
	if is[sarama.KError](err) {
		if s.unanswered = (time.Time{}); now.Sub(s.since) < refusalPatience {
			return nil
		}
		return fmt.Errorf("gave up, as Kafka has refused for %v: %w", refusalPatience, err)
	}
	if s.unanswered.IsZero() {
		s.unanswered = now
	}
	switch waited := now.Sub(s.unanswered); {
	case waited < firstPatience:
	case is[tokenError](err) && !c.admitted.Load():
		return fmt.Errorf("gave up logging in: %w", err)
	case !c.admitted.Load():
		return fmt.Errorf("gave up, as no broker answers; check the addresses, and that Kafka is up: %w", err)
	case waited >= outagePatience:
		return fmt.Errorf("gave up, as a broker has been out of reach for %v: %w", outagePatience, err)
	}
	return nil
}

// watchSilence ends an impatient client that has work and gets no answer from any broker. patience alone would take
// minutes, as it is asked only after a failure, and a try waits out several timeouts on each broker that says nothing.
// It counts ticks rather than time, so that a process which was suspended does not give up as it wakes.
func (c *Client) watchSilence() {
	const askAfter = 5 // seconds
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
		case <-c.life.Done():
			return
		}
		c.fetcher.mu.Lock()
		feeds := slices.Clone(c.fetcher.feeds)
		c.fetcher.mu.Unlock()
		if len(feeds) == 0 && c.trouble.working.Load() == 0 {
			c.trouble.silentFor.Store(0)
			continue
		}
		c.routes.mu.Lock()
		addrs := distinct(slices.Concat(c.routes.brokers, c.routes.seeds))
		c.routes.mu.Unlock()
		switch seconds := c.trouble.silentFor.Add(1); {
		case time.Duration(seconds)*time.Second >= outagePatience:
			cause := cmp.Or(c.Trouble(), "asked "+strings.Join(addrs, ", "))
			err := permanent(fmt.Errorf("gave up, as no broker has answered for %v; check the addresses, and that Kafka is up: %s", outagePatience, cause))
			c.trouble.gaveUp.Store(&err)
			c.end()
			for _, f := range feeds {
				f.fail(err)
			}
		case seconds%askAfter == 0: // a call may only be held back by a quota, or by one broker of several
			for _, addr := range addrs {
				c.fetcher.running.Go(func() { c.ping(addr, 2*askAfter*time.Second) })
			}
		}
	}
}

// ping gives a broker a chance to answer, which call notes.
func (c *Client) ping(addr string, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(c.life, timeout)
	defer cancel()
	_ = c.call(ctx, addr, forMetadata, func(b *sarama.Broker) error {
		_, err := b.GetMetadata(&sarama.MetadataRequest{Version: metadataWithIDs, Topics: []string{}})
		return err
	})
}

// finalError stops retry at an error that it would otherwise wait out.
type finalError struct{ error }

func (c *Client) ended(ctx context.Context) error {
	if ctx.Err() == nil && c.life.Err() != nil {
		if why := c.trouble.gaveUp.Load(); why != nil {
			return *why
		}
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
	since, missing time.Time
	// unanswered is when a broker was first asked in vain, since the last time that one refused.
	unanswered time.Time
	reported   bool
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
	if s.trouble.patience != nil {
		if err := s.trouble.patience(s, now, err); err != nil {
			return 0, permanent(err)
		}
	}
	lasted := now.Sub(s.since)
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
	// patience is nil if outages are waited out however long.
	patience func(s *setback, now time.Time, err error) error
	// These are for watchSilence.
	watching           sync.Once
	working, silentFor atomic.Int32 // calls under way; seconds of work since a broker answered
	gaveUp             atomic.Pointer[error]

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
	t.silentFor.Store(0)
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
