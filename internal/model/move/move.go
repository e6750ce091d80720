// Package move takes the rows of a store from one number of tasks to another. Each kind of store has a [Rule]
// that says which key each of its rows belongs to, and what becomes of the bookkeeping that its tasks keep.
package move

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

var (
	// ErrUnfinished refuses a store that was stopped in the middle of some work which only its own task can finish.
	ErrUnfinished = errors.New("a task was stopped in the middle of a record")
	// ErrMisplaced refuses a row that is not in the task which owns its key.
	ErrMisplaced = errors.New("a row is not in the task that owns its key")
)

// ErrUnknown refuses a row for which a Rule has no place.
var ErrUnknown = fmt.Errorf("a row is of no known kind: %w", kv.ErrDamaged)

// A Rule deals with one row of an old task. The bytes are lent for the call.
type Rule func(m *Move, segment int64, key, value []byte) error

// Move is that of one store. The old tasks are read one after another.
type Move struct {
	// From and To are the numbers of tasks.
	From, To int
	// Write adds a row to a new task.
	Write func(task int32, segment int64, key, value []byte) error

	// Task is the old task that is being read, and Old its rows.
	Task int32
	Old  kv.Reader

	numbers  uint64
	gathered map[string][][]byte
	settlers map[string]func() error
	counts   map[int32]int64
	owners   map[string]bool // the first few
}

// evidenceBits is how unlikely it has to be that keys are in their owners' tasks by chance.
const evidenceBits = 20

// Put hands a row to the new task that owns a key.
func (m *Move) Put(owner []byte, segment int64, key, value []byte) error {
	if record.Place(owner, m.From) != m.Task {
		return fmt.Errorf("%w: task %d has the key %.100q", ErrMisplaced, m.Task, owner)
	}
	if m.owners == nil {
		m.owners = map[string]bool{}
	}
	if len(m.owners) < evidenceBits {
		m.owners[string(owner)] = true
	}
	return m.Write(record.Place(owner, m.To), segment, key, value)
}

// Doubtful reports whether there were rows, but too few keys or tasks to show that each is kept by its key's owner.
func (m *Move) Doubtful() bool {
	return len(m.owners) > 0 && float64(len(m.owners))*math.Log2(float64(m.From)) < evidenceBits
}

// Number returns one that no other row of the store has, in whichever task. They rise from 0.
func (m *Move) Number() uint64 {
	m.numbers++
	return m.numbers - 1
}

// Count counts something for the new task that owns a key.
func (m *Move) Count(owner []byte) {
	if m.counts == nil {
		m.counts = map[int32]int64{}
	}
	m.counts[record.Place(owner, m.To)]++
}

// Counted returns what Count has counted for a new task.
func (m *Move) Counted(task int32) int64 { return m.counts[task] }

// Gather keeps the old task's value of a key of metadata, and has settle called once all have been read.
func (m *Move) Gather(key, value []byte, settle func() error) error {
	if m.gathered == nil {
		m.gathered, m.settlers = map[string][][]byte{}, map[string]func() error{}
	}
	values := m.Gathered(key)
	values[m.Task] = bytes.Clone(value)
	m.gathered[string(key)], m.settlers[string(key)] = values, settle
	return nil
}

// Gathered returns each old task's value of a key, with nil where it had none.
func (m *Move) Gathered(key []byte) [][]byte {
	if values, ok := m.gathered[string(key)]; ok {
		return values
	}
	return make([][]byte, m.From)
}

// Merge is Gather for a key that all the new tasks get, with the value that merge makes of the old ones, unless that is nil.
func (m *Move) Merge(key, value []byte, merge func(values [][]byte) ([]byte, error)) error {
	key = bytes.Clone(key)
	return m.Gather(key, value, func() error {
		merged, err := merge(m.Gathered(key))
		if err != nil {
			return err
		}
		return m.GiveAll(key, merged)
	})
}

// Greatest is a merge for values that sort as their bytes do.
func Greatest(values [][]byte) ([]byte, error) { return slices.MaxFunc(values, bytes.Compare), nil }

// GiveAll gives every new task a key of metadata, unless the value is nil.
func (m *Move) GiveAll(key, value []byte) error {
	for task := int32(0); int(task) < m.To && value != nil; task++ {
		if err := m.Write(task, kv.Metadata, key, value); err != nil {
			return err
		}
	}
	return nil
}

// Finish settles what has been gathered.
func (m *Move) Finish() error {
	for _, key := range slices.Sorted(maps.Keys(m.settlers)) {
		if err := m.settlers[key](); err != nil {
			return err
		}
	}
	return nil
}
