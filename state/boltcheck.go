package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"syscall"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// noLimit is more bytes than any filters take.
const noLimit = 1 << 50

// checkFile reads a whole state file and returns what it holds. Any row that is wrong, missing or out of reach is kv.ErrDamaged.
func checkFile(path string) (manifest, error) {
	return checkWithin(context.Background(), path, noLimit)
}

// checkWithin is checkFile with a limit on the bytes of the filters that it builds.
func checkWithin(ctx context.Context, path string, filterBytes int64) (found manifest, err error) {
	file, err := os.Open(path)
	if err != nil {
		return found, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return found, err
	}
	if info.IsDir() {
		return found, errors.New("it is a folder; remove it, or give the store the engine that made it")
	}
	if info.Size() == 0 {
		return found, damaged("it is empty")
	}
	err = guard(func() error {
		// Opened to read, bbolt takes the lock and trusts only its two meta pages, which have checksums.
		db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: lockTimeout})
		if err != nil {
			return openFailure(err)
		}
		defer func() { _ = db.Close() }() // nothing was written
		return db.View(func(tx *bbolt.Tx) error {
			w, err := walkAt(file, info.Size(), db.Info().PageSize, tx.ID())
			if err == nil {
				found, err = checkRuns(ctx, w, filterBytes)
			}
			return err
		})
	})
	return found, err
}

// openFailure tells a file that cannot be opened just now from one that is not sound.
func openFailure(err error) error {
	var errno syscall.Errno
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("it is in use; give each node a state folder of its own: %w", err)
	case errors.As(err, &errno):
		return err
	}
	return damaged("%v", err)
}

// outline is a file's summary, and where its other buckets are.
type outline struct {
	summary
	buckets map[string][]byte
}

func readOutline(w *pageWalk) (o outline, err error) {
	var packed []byte
	o.buckets = map[string][]byte{}
	err = w.buckets(func(name, bucket []byte) error {
		if string(name) != summaryBucket {
			o.buckets[string(name)] = bytes.Clone(bucket)
			return nil
		}
		return w.rows(bucket, func(key, value []byte) error {
			if string(key) == summaryKey {
				packed = bytes.Clone(value)
			}
			return nil
		})
	})
	if err != nil {
		return o, err
	}
	if packed == nil {
		return o, damaged("it has no summary")
	}
	if o.summary, err = parseSummary(packed); err != nil {
		return o, err
	}
	for _, r := range o.runs {
		if o.buckets[string(bucketName(r.id))] == nil || r.rows < 1 || uint64(r.rows) > uint64(len(w.seen))*w.pageSize {
			return o, damaged("run %d is missing", r.id)
		}
	}
	return o, nil
}

// take returns a run's bucket, and leaves it out from then on.
func (o outline) take(r listedRun) []byte {
	name := string(bucketName(r.id))
	defer delete(o.buckets, name)
	return o.buckets[name]
}

func checkRuns(ctx context.Context, w *pageWalk, filterBytes int64) (manifest, error) {
	if err := w.freelist(); err != nil {
		return manifest{}, err
	}
	o, err := readOutline(w)
	if err != nil {
		return manifest{}, err
	}
	m := manifest{stacks: map[int64]*stack{}, checkpoint: o.checkpoint}
	wordsPerRow := float64(filterBytes/8) / float64(o.rows())
	for _, listed := range o.runs {
		words := uint64(max(wordsPerRow*float64(listed.rows), 1))
		r := newRun(listed.id, min(hashesPerRow*listed.rows, hashesPerWord<<(bits.Len64(words)-1)))
		if err := checkRun(ctx, w, o.take(listed), r, listed.tally); err != nil {
			return manifest{}, err
		}
		m.stacks[listed.segment] = &stack{runs: append(m.runs(listed.segment), r)}
	}
	for _, unlisted := range o.buckets {
		if err := w.rows(unlisted, skip); err != nil {
			return manifest{}, err
		}
	}
	return m, w.checkNoneLost()
}

// checkRun also builds the run's filter, which is not stored.
func checkRun(ctx context.Context, w *pageWalk, bucket []byte, r *run, want tally) error {
	err := w.rows(bucket, func(key, packed []byte) error {
		b, err := parseBlock(r.id, key, packed)
		if err != nil {
			return err
		}
		for i := range b.len() {
			r.noteRow(b.row(i))
		}
		r.noteBlock(&b)
		return ctx.Err()
	})
	if r.finish(); err == nil && r.tally != want {
		err = damaged("run %d does not have the rows that were written", r.id)
	}
	return err
}
