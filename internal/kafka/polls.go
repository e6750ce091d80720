package kafka

import (
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"
)

// A feed cannot join a request that is in flight. So each broker has several kinds of poll, with one request
// each, and a feed waits only behind others that are in as much of a hurry.
type kind int

const (
	behind  kind = iota // new, just given credit, or with records waiting: the broker answers at once
	joining             // caught up while its own kind of poll is in flight: a short wait, until that is back
	active              // caught up, with records that come often
	idle                // caught up and quiet: a long poll, which busy feeds do not keep waking
	// withheld is for records that did not come at once. Kafka 3.6 and 3.7 give a read of tiered storage only the fetch's own wait.
	withheld
)

var maxWait = [...]time.Duration{
	behind: 0, joining: 50 * time.Millisecond, active: 500 * time.Millisecond, idle: 2 * time.Second, withheld: 5 * time.Second,
}

const (
	// quietAfter is the time between a feed's records from which it counts as idle.
	quietAfter = 200 * time.Millisecond
	// A poll is held for the next commit only if it brought less than fewBytes, and for no more than longestHold.
	fewBytes    = 256 << 10
	longestHold = 250 * time.Millisecond
	// A poll that took longer than promptTrip is taken to have waited for records.
	promptTrip = 10 * time.Millisecond
)

// poll is a place for one request.
type poll struct {
	addr  string
	kind  kind
	paced bool
}

// dispatch starts a request in each free poll that has feeds waiting.
func (fr *fetcher) dispatch() {
	fr.mu.Lock()
	defer fr.mu.Unlock()
	fr.feeds = slices.DeleteFunc(fr.feeds, func(f *Feed) bool {
		stopped := f.stopped.Load()
		if stopped {
			f.setback.over()
		}
		return stopped
	})

	now := time.Now()
	fetches := map[poll]*fetch{}
	rand.Shuffle(len(fr.feeds), reflect.Swapper(fr.feeds)) // so that none is always left out
	for _, f := range fr.feeds {
		key, ready := fr.pollFor(f, now)
		if !ready {
			continue
		}
		if fetches[key] == nil {
			fetches[key] = newFetch(key)
		}
		// A broker looks into every partition that is asked for, even once its response is full.
		if ft := fetches[key]; f.caughtUp || ft.needed < maxResponseBytes {
			ft.include(f, now)
		}
	}
	for key, ft := range fetches {
		fr.inFlight[key] = true
		fr.running.Go(func() { fr.run(ft) })
	}
}

// pollFor returns the poll in which the feed can leave now, if there is one.
func (fr *fetcher) pollFor(f *Feed, now time.Time) (poll, bool) {
	key := poll{addr: f.leader.addr}
	switch {
	case key.addr == "" || f.credit.Load() <= 0:
		return key, false
	case f.withheld:
		key.kind = withheld
	case f.caughtUp:
		if key.kind, key.paced = idle, f.paced.Load(); f.busy && now.Sub(f.moved) < quietAfter || fr.inFlight[key] {
			key.kind = active
		}
		if fr.inFlight[key] {
			key.kind, key.paced = joining, false
		}
	}
	// A feed is nearly always in a shorter poll when its own leaves, so that one takes it over.
	free := f.fetch == nil || f.caughtUp && key.kind > f.fetch.kind && !f.fetch.answered
	return key, free && !fr.inFlight[key]
}

// patience is how long a feed may go without word from the broker. It grows while the feed is quiet,
// but ends when the silence is as long as its reader watches for.
func (f *Feed) patience(now time.Time) time.Duration {
	patience := min(max(now.Sub(f.moved)/8, reportEvery), maxWait[idle])
	if silent := f.silentAt(); silent.After(now) {
		return min(patience, silent.Sub(now)+time.Millisecond)
	}
	return patience
}

// silentAt leaves time for the last record to have reached the reader, which counts from then.
func (f *Feed) silentAt() time.Time {
	if silence := time.Duration(f.silence.Load()); silence > 0 {
		return f.moved.Add(silence + 50*time.Millisecond)
	}
	return time.Time{}
}

// ExpectCommit says when the next commit may begin at the earliest, in milliseconds since 1970.
func (c *Client) ExpectCommit(at int64) { c.nextCommit.Store(at) }

// AwaitCommit holds work that took a trip until just before the next commit: what it found any sooner would come out no sooner.
func (c *Client) AwaitCommit(ctx context.Context, trip time.Duration) {
	lead := 2*trip + time.Millisecond
	left := func() time.Duration { return time.Until(time.UnixMilli(c.nextCommit.Load())) }
	if until := left(); until > -lead && until <= lead && lead < longestHold/8 { // this request was the last for that commit
		c.sleep(ctx, until+2*time.Millisecond)
	}
	if hold := min(left()-lead, longestHold); hold > 0 {
		c.sleep(ctx, hold)
	}
}
