package state

import "github.com/levada-streams/levada/internal/model/kv"

// entryID is an entry's place in its segment. It changes only in a compaction, and is not reused before one.
type entryID uint32

// entry is what the task needs to update one key. It is one cache line, and has no pointer for the collector to follow.
type entry struct {
	key   blob // never changes, so other goroutines may read it
	value blob // as the task sees it; stale while deferred

	flags   flags
	tier    tier
	charged uint32 // bytes of tier
	spill   uint32 // bytes of the arena
}

type flags uint16

const (
	dirty            flags = 1 << iota // written in the open interval
	sealed                             // written in the sealed interval
	unflushed                          // committed since the last flush began
	flushing                           // in the flush that is under way
	erasing                            // flushing, as a deletion
	stored                             // the engine may have a row for the key
	hasDecoded                         // a decoded value is kept
	deferred                           // the decoded value is the value, and has not been encoded
	taken                              // deferred, and the operator has the decoded value in hand
	owned                              // value is spilled and nothing shares its room, so a write may reuse it
	committedSpilled                   // spares an update from looking at the committed value
	touched                            // the undo log has its state from before this record
	used                               // read or written since eviction last passed it
	gone                               // no longer in its segment

	pending = dirty | sealed | unflushed | flushing
)

func (e *entry) is(f flags) bool { return e.flags&f != 0 }

// live reports whether the task sees a value.
func (e *entry) live() bool { return e.value.present() || e.is(deferred) }

// pageEntries is the number of bits in a word, so that a set of entries takes a word for each page.
const pageEntries = 64

// page is a run of entries. It never moves, so bytes that were read from it stay where they are.
type page struct {
	entries [pageEntries]entry
	// Committed readers see these, so they change only under the store's lock.
	committed [pageEntries]blob
}

// decodedPage has the decoded values of a page's entries. Only a store that keeps some pays for it.
type decodedPage [pageEntries]kv.Decoded

// keys is enough of a segment to read its keys and committed values. A copy goes on reading those of the time it was made.
type keys struct {
	pages  []*page
	shared chunks
}

func (k *keys) entry(id entryID) *entry { return &k.pages[id/pageEntries].entries[id%pageEntries] }

func (k *keys) key(id entryID) []byte { return k.shared.bytes(&k.entry(id).key) }

// write is a value that an entry had at some point. Its bytes never change.
type write struct {
	id    entryID
	value blob
}
