package observe

import (
	"context"
	"maps"
	"sync"
	"time"
)

const (
	// A page is answered every refreshEvery, and has been closed if it has not asked for viewerLapse.
	refreshEvery, viewerLapse = 2 * time.Second, 10 * time.Second
	// lastWordPatience is how long a node that has ended waits for an open page to ask again.
	lastWordPatience           = 2 * time.Second
	maxViewers, maxViewersName = 64, 64
)

// viewers are the pages that are open on a node. A process that ends is gone before a page would next ask. So each page asks
// again at once, and the node holds that request until it is due, or until the node has its last word to say.
type viewers struct {
	mu    sync.Mutex
	asked map[string]time.Time
	// ended is closed when the node ends, and left is signalled when a viewer is forgotten.
	ended, left chan struct{}
}

func newViewers() *viewers {
	return &viewers{asked: map[string]time.Time{}, ended: make(chan struct{}), left: make(chan struct{}, 1)}
}

// await waits until a page's next answer is due. It reports whether the node will hold the page's next request too.
func (v *viewers) await(ctx context.Context, name string) (held bool) {
	v.mu.Lock()
	last := v.asked[name]
	v.mu.Unlock()
	select {
	case <-time.After(time.Until(last.Add(refreshEvery))):
	case <-v.ended:
	case <-ctx.Done():
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	_, known := v.asked[name]
	if held = name != "" && len(name) <= maxViewersName && (known || v.open() < maxViewers); held {
		v.asked[name] = time.Now()
	}
	return held
}

// open counts the pages that are still open. v.mu is held.
func (v *viewers) open() int {
	maps.DeleteFunc(v.asked, func(_ string, at time.Time) bool { return time.Since(at) > viewerLapse })
	return len(v.asked)
}

// forget is for a page that has been closed, or has had the last word.
func (v *viewers) forget(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.asked, name)
	select {
	case v.left <- struct{}{}:
	default:
	}
}

// End follows the end of the node's Registry. It returns once the open pages are being told, which takes milliseconds.
func (n *Node) End() {
	v, patience := n.viewers, time.After(lastWordPatience)
	for close(v.ended); ; {
		v.mu.Lock()
		open := v.open()
		v.mu.Unlock()
		if open == 0 {
			return
		}
		select {
		case <-v.left:
		case <-patience:
			return
		}
	}
}
