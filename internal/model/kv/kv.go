// Package kv is the contract between package state and its users inside Levada: operators,
// the task core and queries. It lives here so that none of it is a public promise.
//
// A store is an ordered map from (segment, key) to a value. Segments are how time-bound
// data expires: whole ones are dropped. A store that never expires uses Plain alone.
package kv

import (
	"errors"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
)

// Segments are numbered from zero, but for Metadata.
const (
	Plain int64 = 0
	// Metadata holds an operator's few bookkeeping keys. It is never dropped, and Segments leaves it out.
	Metadata int64 = -1
)

// MaxKey is the longest key that a store takes, in bytes.
const MaxKey = 32_000

var (
	// ErrTooLarge refuses a write whose key is over MaxKey, or whose changelog record would be over
	// the store's limit. Nothing was written, and the store is still sound.
	ErrTooLarge = errors.New("too large")
	// ErrDamaged says that the local copy cannot be trusted and must be rebuilt from the changelog.
	ErrDamaged = errors.New("local state is damaged")
	// ErrNewerFormat says that a later version of Levada wrote the data.
	ErrNewerFormat = errors.New("written by a newer version of Levada")
	// ErrClosed is what a committed reader returns once its store is closed, or is being wiped or poured into.
	ErrClosed = errors.New("the store is closed")
)

// Range is a run of keys in one segment.
type Range struct {
	Segment  int64
	From, To []byte // From is included and To is not; a nil To is the end of the segment
	Reverse  bool
}

// Reader reads a store. Keys and values may be empty; a nil value means that there is none.
type Reader interface {
	// Get returns the value of key. The caller must not change it. From a Store it is valid
	// until the next write to that key; from a committed reader, for good.
	Get(segment int64, key []byte) ([]byte, error)
	// Scan visits the range in order until visit returns false. The bytes are valid during the
	// visit only. visit may read, write and scan the store: a key deleted or changed ahead of the
	// scan is seen as it is then, and a key added ahead of it may or may not be seen.
	Scan(r Range, visit func(key, value []byte) bool) error
	// Segments lists, in order, the segments that may hold data. The caller must not change the list.
	Segments() []int64
}

// Store is a task's own view of one store, uncommitted writes included. Only the task's goroutine
// may use it. Writes copy their arguments. A write to a dropped segment does nothing.
type Store interface {
	Reader
	// Put sets the value of key. A nil value deletes it.
	Put(segment int64, key, value []byte) error
	// Cell finds key once, for a read followed by a write. It is valid until the next Set.Keep or Set.Undo.
	Cell(segment int64, key []byte) (Cell, error)
	// DropBefore drops every segment below the given one, without reading it. Undo does not bring
	// them back. It is cheap to call when there is nothing new to drop.
	DropBefore(segment int64)
}

// Cell is one key of a Store. Beside the bytes it can keep their decoded form, so that a hot
// key is not decoded for each update.
type Cell interface {
	// Value is Store.Get. It encodes a deferred value first.
	Value() ([]byte, error)
	// Present reports whether the key has a value, without encoding a deferred one.
	Present() bool
	// Peek returns the decoded form, which must not be changed, or nil if none is kept.
	Peek() Decoded
	// Take removes and returns the decoded form, or nil if none is kept. The caller may change it in
	// place, and then gives it back through Set or Defer; or fails, and the core calls Set.Undo.
	Take() Decoded
	// Set is Store.Put. It keeps decoded, which may be nil, until the key is written again, undone or evicted.
	Set(value []byte, decoded Decoded) error
	// Defer is Set without the bytes: the store encodes when they are read, or at Seal.
	Defer(decoded Decoded) error
}

// Decoded is a value in the form that an operator works on.
type Decoded interface {
	// Encode appends the value's bytes to dst.
	Encode(dst []byte) ([]byte, error)
	// Blame adds to an error that encoding or storing a deferred value met the record that caused it.
	Blame(err error) error
	// Touch returns any part of the value, for Set.Warm.
	Touch() int64
}

// Checkpoint says how much of its log a store's committed data reflects.
type Checkpoint struct {
	Topic   record.TopicID
	Next    map[int32]int64 // for each partition read, the next offset; empty for an empty store
	Current time.Time       // when the data was last known to be up to date
}

// Backed is a Store as the task core sees it: with the log behind it.
type Backed interface {
	Store

	// Seal ends the interval. It appends the interval's changelog records to log, unless that is nil,
	// and later writes belong to the next interval. One interval at most is sealed at a time.
	Seal(log *record.Batch, now int64) error
	// Probe appends to log a record that changes nothing.
	Probe(log *record.Batch, now int64)
	// Commit makes the sealed interval part of the committed data, in one step for readers. first is the
	// offset of its first changelog record, or -1. If the interval dropped segments, Commit returns
	// the offset below which the changelog holds nothing that is still needed; otherwise 0.
	Commit(first int64, c Checkpoint) (purge int64)

	// Replay applies changelog records, which may be none, as committed data. There are no uncommitted writes then.
	Replay(log *record.Batch, c Checkpoint) error
	// Load is Replay for a store whose log is a source topic: each record's key and value are those of a Plain row.
	Load(rows *record.Batch, c Checkpoint) error
	// Pour says whether Replay and Load may pass rows to the next flush without making them readable, which costs far less.
	Pour(on bool)
	// Poured reports whether such rows have yet to be flushed. Until then the task does not read the store, and committed readers get ErrClosed.
	Poured() bool

	// Checkpoint is that of the committed data, flushed or not. The caller must not change its map.
	Checkpoint() Checkpoint
	// Committed reads the committed data alone. Any goroutine may use it, at any time.
	Committed() Committed
}

// Committed is a store's committed data.
type Committed interface {
	Reader
	// Checkpoint changes in one step with the data. The caller must not change its map.
	Checkpoint() Checkpoint
}

// Usage is the memory that a Set holds, in bytes of heap.
type Usage struct {
	Uncommitted int64 // written in the open interval; Seal moves it on
	Unflushed   int64 // sealed or committed, and not yet in the engine; a flush frees what is committed
	Cached      int64 // also in the engine, or a filter of what that holds; Trim frees it
}

// Set is the stores of one task. Unless a method says otherwise, only the task's goroutine may use it.
type Set interface {
	// Store returns the store of that name.
	Store(name string) Backed

	// Keep accepts the writes made since the last Keep or Undo. It is called for every record.
	Keep()
	// Undo takes them back. It reports false if it could not, because a deferred value that was
	// not yet encoded had been taken: then the open interval must never be sealed.
	Undo() bool
	// Err returns the first failure of an engine. It stays, whatever the caller that met it did.
	Err() error

	// Warm brings the rows under the keys of the next few records into the processor's cache, and says how many those are.
	// It changes nothing.
	Warm(next record.Cursor) int

	// Usage is cheap enough to call every few records.
	Usage() Usage
	// Trim evicts cached values, those not used lately first, until the whole usage is within limit or none is left.
	// Filters may keep a third of limit even so.
	Trim(limit int64)

	// Flush notes the committed data and checkpoints that the engines lack, and returns the work of writing
	// them, or nil if there is none. Any goroutine may run it while the task goes on, commits too.
	// One flush at most is under way; Flushed ends it. After a failed one the data is still held for the next.
	Flush() func() error
	Flushed(err error)
	// Hurry says whether a replay is waiting for the flushes that follow. Those put off merging, and leave nothing cached.
	Hurry(on bool)

	// Wipe empties the named store, on disk too. No flush is under way, and there are no uncommitted writes.
	Wipe(name string) error
	// Adopt replaces the named store's data with a copy, on the same terms as Wipe. If that fails and Err is nil,
	// the store is as it was at its last flush, or empty.
	Adopt(name string, c Copy) error
	// Close releases the engines without flushing, and removes their files if asked. No flush is under way.
	Close(remove bool) error
}

// Spec describes one store to open.
type Spec struct {
	Name string
	// Path is where the engine may keep its data, as a file or a folder.
	Path string
	// Engine is a state.Opener; nil means bbolt.
	Engine any
	// EveryChange logs each write rather than each key's last write of the interval.
	EveryChange bool
	// MaxRecord is the most bytes of key and value that one changelog record may hold.
	MaxRecord int
	// Discarded, unless nil, is told why a local copy was found unfit and emptied.
	Discarded func(why error)
}

// LogsRow reports whether a changelog record with this key is about a row, and not about its store's own bookkeeping.
// Package state sets it, and so needs no exported function for the purpose.
var LogsRow func(key []byte) bool

// ParseLogKey returns the segment and the key that a changelog record writes. The segment is Metadata unless it is about a row. Package state sets it.
var ParseLogKey func(r *record.Record) (segment int64, key []byte, err error)
