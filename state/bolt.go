package state

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"

	"github.com/levada-streams/levada/internal/model/kv"
)

// lockTimeout is how long to wait for a file that is open elsewhere. bbolt's default is for ever.
const lockTimeout = time.Second

// Bolt opens the default engine, which keeps a store in one bbolt file. It reads the whole file
// to check it, and discards one that is damaged. A new file is not created until the first write.
func Bolt(path string) (Engine, error) {
	b := newBoltEngine(path)
	found, err := checkFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case errors.Is(err, kv.ErrDamaged):
		b.discarded, err = b.located(err), os.Remove(path)
	case err == nil:
		err = b.openChecked(found)
	}
	if err != nil {
		return nil, fmt.Errorf("state file %s: %w", path, err)
	}
	return b, nil
}

func newBoltEngine(path string) *boltEngine {
	return &boltEngine{path: path, manifest: manifest{stacks: map[int64]*stack{}}, listed: map[int64]bool{}}
}

// openChecked opens the file, given what its check found.
func (b *boltEngine) openChecked(found manifest) error {
	b.publish(found)
	for _, s := range found.stacks {
		b.lastRun = max(b.lastRun, s.runs[len(s.runs)-1].id)
	}
	return b.openFile()
}

// boltEngine keeps each segment as a few sorted runs, so the cost of a write does not depend on what is there already.
// A filter for each run spares most reads of what is absent from touching the file.
type boltEngine struct {
	path    string
	db      atomic.Pointer[bbolt.DB] // nil until there is a file
	file    *os.File                 // db's
	lastRun int64                    // the highest id given out
	// listed has the ids of the runs that a summary has listed since the file was opened, until their buckets may go.
	listed map[int64]bool
	// unmerged lists the segments that have grown since their last merge, which outlasts a Write only if that fails.
	unmerged []int64
	// hurry lets more runs pile up before they are merged, and piled lists the segments where they may have.
	hurry bool
	piled []int64
	// discarded is what was wrong with the file that Bolt found, if anything.
	discarded error
	// wrecked is set by a panic in bbolt, which may leave its locks held. Nothing enters it again.
	wrecked atomic.Bool
	// door is held as a read begins or ends, so that none is left waiting for such a lock.
	door sync.Mutex

	// Readers hold mu throughout. Only Write replaces the manifest, so it reads that without the lock.
	mu sync.RWMutex
	manifest
	filterBytes atomic.Int64
}

// manifest is what a file holds.
type manifest struct {
	stacks     map[int64]*stack // by segment, and none empty
	checkpoint []byte
}

func (m *manifest) runs(segment int64) []*run {
	if s := m.stacks[segment]; s != nil {
		return s.runs
	}
	return nil
}

func (b *boltEngine) openFile() error {
	// NoSync and NoFreelistSync stay off: they turn a power cut into wrong data, and damage into a crash.
	options := &bbolt.Options{Timeout: lockTimeout, FreelistType: bbolt.FreelistMapType, NoStatistics: true}
	if strconv.IntSize == 64 && runtime.GOOS != "windows" { // there the file would grow to this size
		options.InitialMmapSize = 1 << 30 // each remapping stops all readers
	}
	options.OpenFile = func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
		b.file, err = os.OpenFile(name, flag, mode)
		return b.file, err
	}
	db, err := bbolt.Open(b.path, 0o600, options)
	if err != nil {
		return err
	}
	db.AllocSize = 1 << 20 // the default makes the smallest file 16 MiB
	b.db.Store(db)
	return nil
}

// guard runs f, and reports as damage the panics and memory faults that a damaged file causes in bbolt.
func guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged("%v", cause)
		}
	}()
	return f()
}

// enter runs a transaction under guard.
func (b *boltEngine) enter(transaction func() error) error {
	if b.wrecked.Load() {
		return b.located(damaged("an earlier use of it failed"))
	}
	returned := false
	err := guard(func() error {
		err := transaction()
		returned = true
		return err
	})
	if !returned {
		b.wrecked.Store(true)
	}
	return b.located(err)
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", kv.ErrDamaged, fmt.Sprintf(format, args...))
}

func (b *boltEngine) located(err error) error {
	if err != nil {
		return fmt.Errorf("state file %s: %w", b.path, err)
	}
	return nil
}

func (b *boltEngine) Contents() ([]int64, []byte, error) {
	return slices.Sorted(maps.Keys(b.stacks)), b.checkpoint, nil
}

// create makes the file. It never adopts one that has appeared since the check, nor leaves half of one behind.
func (b *boltEngine) create() error {
	if err := os.MkdirAll(filepath.Dir(b.path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(b.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if err = f.Close(); err == nil {
		err = b.openFile()
	}
	if err != nil {
		return errors.Join(err, os.Remove(b.path))
	}
	return nil
}

func (b *boltEngine) Close(remove bool) error {
	db := b.db.Load()
	if db == nil {
		return nil
	}
	var err error
	if b.wrecked.Load() {
		// db.Close might wait for ever. The mapping leaks, and with it the lock, so the file must go.
		err, remove = b.file.Close(), true
	} else {
		err = db.Close()
	}
	if remove {
		if failed := os.Remove(b.path); !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	return b.located(err)
}
