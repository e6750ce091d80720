package query

import "sync/atomic"

// The scans of one process share these limits, since they share its memory.
const (
	// scanBytes bounds the pages that scans hold.
	scanBytes = 16 << 20
	// askAtOnce is how many goroutines ask tasks for first pages, beside the scans' own.
	askAtOnce = 32
)

var (
	scanMemory = budget{limit: scanBytes}
	askers     = make(chan struct{}, askAtOnce)
)

// budget makes pages smaller as more of them are held. It never makes a scan wait: the caller's loop
// may hold a page for as long as it likes, and may start another scan meanwhile.
type budget struct {
	limit       int64
	held, scans atomic.Int64
}

// reserve returns the bytes for one page of a scan of so many tasks. A scan gets a quarter of what is
// free, so n busy scans settle at 1/(n+4) of the limit each. Scans that have paused keep their pages, and might leave
// next to nothing, so each gets 1/(4n) at least. That can pass the limit, by about as much again for a thousand scans.
func (b *budget) reserve(tasks int) int {
	for {
		held := b.held.Load()
		free := max(b.limit-held, b.limit/b.scans.Load())
		share := min(max(free/int64(4*tasks), 1), PageBytes)
		if b.held.CompareAndSwap(held, held+share) {
			return int(share)
		}
	}
}

func (b *budget) release(bytes int) { b.held.Add(-int64(bytes)) }
