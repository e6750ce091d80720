// Package collector fits Go's garbage collector to a node's memory budget, in a process that runs nothing else.
package collector

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// gcPercent lets a small heap grow further between collections than Go's 100 does.
	// That is safe because the limit reins in a large one.
	gcPercent = 200
	// overhead is for what the runtime holds beside the heap.
	overhead = 16 << 20
	period   = 100 * time.Millisecond
)

// Fit keeps the runtime's memory near budget until stop is called. It leaves alone what GOGC or GOMEMLIMIT has set.
func Fit(budget int64) (stop func()) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	before := debug.SetMemoryLimit(limit(budget))
	done := make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() {
		for tick := time.Tick(period); ; {
			select {
			case <-tick:
				debug.SetMemoryLimit(limit(budget))
			case <-done:
				debug.SetMemoryLimit(before)
				return
			}
		}
	})
	return func() {
		close(done)
		following.Wait()
	}
}

// limit gives way to live data that outgrows the budget, as a memory store may: near its limit Go collects without pause.
// A collection costs as much as the pointers that it follows, and rows and batches have none, so they get less room.
func limit(budget int64) int64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	live, scanned := int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
	return max(budget, live+max(live/8, min(scanned, live)/2)+overhead)
}
