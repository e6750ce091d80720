package cli

import (
	"sync/atomic"

	"github.com/levada-streams/levada/internal/files/sorted"
)

// sortMemory is how many bytes of items are sorted at a time.
const sortMemory = 16 << 20

// drainSorted visits all items in order, under a bar that says what for.
func drainSorted(items *sorted.Items, what string, visit func(key, data []byte) error) error {
	var done atomic.Int64
	total := items.Len()
	defer console.show(func() progress { return progress{done.Load(), total, what} })()
	return items.Drain(func(key, data []byte) error {
		done.Add(1)
		return visit(key, data)
	})
}
