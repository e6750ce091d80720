package step

import "github.com/levada-streams/levada/internal/model/kv"

// The work of copying a store's file from a peer. Unlike other work it is answered even if it fails, as the task can do without.
type (
	// Seek asks other nodes what files they have of a store.
	Seek struct {
		Store string
		// Except names nodes that are not to be asked.
		Except []string
		// Gain returns how many offsets a file would spare the replay, or 0 if it is of no use. Any goroutine may call it.
		Gain func(kv.Offer) int64
	}
	// Copy fetches a node's file of a store. Its filters may take so many bytes.
	Copy struct {
		Store, Node string
		Filters     int64
	}
)

type (
	// Offered answers Seek with the file that gains most. Node is empty if none gains anything.
	Offered struct {
		Store, Node string
		kv.Offer
	}
	// Copying says how many rows of a Copy have arrived.
	Copying struct{ Rows, Of int64 }
	// Copied answers Copy, with a file or an error. Busy says that the node may send it later.
	Copied struct {
		File kv.Copy
		Err  error
		Busy bool
	}
)

func (Seek) work() {}
func (Copy) work() {}

func (Offered) event() {}
func (Copying) event() {}
func (Copied) event()  {}
