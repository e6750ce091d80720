package state

// Engine holds ordered bytes in numbered segments, and a checkpoint. It receives only data that
// Kafka has committed, so it may lose its latest writes, or all of them, provided that it
// loses them whole and in order: the changelog brings back whatever follows the checkpoint.
//
// Get and Scan are called from many goroutines, also during a Write. Nothing else overlaps.
// Keys and values may be empty, and a key is at most 32,000 bytes. A segment number may be negative.
type Engine interface {
	// Contents returns, in order, the segments that may hold rows, and the last checkpoint
	// written, or nil. The caller owns the list and does not change the checkpoint.
	Contents() (segments []int64, checkpoint []byte, err error)
	// Get returns the value of key, or nil if there is none. The bytes must stay as they are
	// for good; the caller does not change them.
	Get(segment int64, key []byte) ([]byte, error)
	// Scan visits the rows with from <= key < to, in order or in reverse, until visit returns false.
	// A nil to is the end of the segment. The bytes need be valid during the visit only.
	// visit is quick and does not call the engine.
	Scan(segment int64, from, to []byte, reverse bool, visit func(key, value []byte) bool) error
	// Write applies a change. If it fails, the same rows may be written again later.
	Write(c Change) error
	// Close releases the engine, and deletes its data if remove is set.
	Close(remove bool) error
}

// Change is one write to an engine. Its checkpoint must not become durable before
// the rest of it, nor before any earlier change.
type Change struct {
	// Rows are sorted by segment and key, each key once. The engine may keep
	// their bytes, which never change, but not the list.
	Rows []Row
	// Drop lists segments to delete whole. None of Rows is in them.
	Drop []int64
	// Checkpoint replaces the one stored, unless it is nil. The engine may keep it.
	Checkpoint []byte
}

// Row is the new value of one key. A nil Value deletes the key.
type Row struct {
	Segment    int64
	Key, Value []byte
}

// Opener opens the engine of one store, which may use path as a file or a folder.
// An engine that finds its data damaged discards it and opens empty.
type Opener func(path string) (Engine, error)
