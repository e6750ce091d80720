package state

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/levada-streams/levada/internal/model/kv"
)

const (
	// receiveStep is how many bytes go in one transaction, which bbolt holds in memory.
	receiveStep = 1 << 20
	// stepsPerSync keeps the last sync short, which a close of the task would wait for.
	stepsPerSync = 32
	// maxPart bounds a summary or a block, in bytes.
	maxPart = 64 << 20
)

// Receive writes what a loan sends to a file beside the store's, and checks that as any file is checked when it is opened.
// Its filters take about filterBytes at most. progress is told how many rows have arrived. If it fails, it leaves no file.
//
// It is for Levada's own use, and may change.
func Receive(ctx context.Context, spec kv.Spec, from io.Reader, filterBytes int64, progress func(rows, of int64)) (kv.Copy, error) {
	if !Copyable(spec) {
		return nil, errOwnEngine
	}
	c := &received{path: spec.Path + kv.CopySuffix}
	if err := os.Remove(c.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	r := receiver{file: newBoltEngine(c.path), in: bufio.NewReaderSize(from, streamBuffer), progress: progress}
	err := r.receive()
	if err = errors.Join(err, r.file.Close(false)); err == nil {
		c.found, err = checkWithin(ctx, c.path, filterBytes)
	}
	if err == nil {
		c.offer, err = offerOf(c.found.summary())
	}
	if err != nil {
		c.Discard()
		return nil, err
	}
	return c, nil
}

// receiver writes a stream's blocks as they are, so the file has the sender's runs and none of its free pages.
type receiver struct {
	file     *boltEngine
	in       *bufio.Reader
	progress func(rows, of int64)
	parts    []byte // those of the transaction under way
	// left has the runs that have yet to arrive, each with the rows that it lacks.
	left []listedRun
	rows int64
}

func (r *receiver) receive() error {
	packed, err := r.next()
	if err != nil {
		return err
	}
	s, err := parseSummary(packed)
	if err != nil {
		return err
	}
	if err := r.file.create(); err != nil {
		return err
	}
	db := r.file.db.Load()
	db.NoSync, db.NoGrowSync = true, true // nothing counts before the last sync
	update := func(change func(*bbolt.Tx) error) error {
		return r.file.enter(func() error { return db.Update(change) })
	}
	r.left = slices.Clone(s.runs)
	for steps, all := 1, s.rows(); len(r.left) > 0; steps++ {
		if err = update(r.step); err == nil && steps%stepsPerSync == 0 {
			err = db.Sync()
		}
		if err != nil {
			return err
		}
		r.progress(r.rows, all)
	}
	if err := update(func(tx *bbolt.Tx) error { return putSummary(tx, s) }); err != nil {
		return err
	}
	return db.Sync()
}

// step stores one transaction's worth of blocks.
func (r *receiver) step(tx *bbolt.Tx) error {
	for r.parts = r.parts[:0]; len(r.left) > 0; r.left = r.left[1:] {
		run := &r.left[0]
		bucket, err := tx.CreateBucketIfNotExists(bucketName(run.id))
		if err != nil {
			return err
		}
		for bucket.FillPercent = 1; run.rows > 0; {
			if len(r.parts) >= receiveStep {
				return nil
			}
			if err := r.storeBlock(bucket, run); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *receiver) storeBlock(bucket *bbolt.Bucket, run *listedRun) error {
	key, err := r.next()
	if err != nil {
		return err
	}
	packed, err := r.next()
	if err != nil {
		return err
	}
	b, err := parseBlock(run.id, key, packed)
	if err != nil {
		return err
	}
	run.rows, r.rows = run.rows-int64(b.len()), r.rows+int64(b.len())
	return bucket.Put(key, packed)
}

// next reads a part, which is valid until the next step.
func (r *receiver) next() ([]byte, error) {
	head, err := r.take(4)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(head)
	if size > maxPart {
		return nil, fmt.Errorf("a block of %d bytes is over the limit of %d MiB", size, maxPart>>20)
	}
	return r.take(int(size))
}

func (r *receiver) take(n int) ([]byte, error) {
	start := len(r.parts)
	r.parts = slices.Grow(r.parts, n)[:start+n]
	if _, err := io.ReadFull(r.in, r.parts[start:]); err != nil {
		return nil, fmt.Errorf("the transfer was cut short: %w", err)
	}
	return r.parts[start:], nil
}

// received is a kv.Copy.
type received struct {
	path  string
	found manifest
	offer kv.Offer
}

func (c *received) Offer() kv.Offer { return c.offer }

func (c *received) Discard() {
	c.found = manifest{}
	_ = os.Remove(c.path) // or else the node's next start does
}

func (t *set) Adopt(name string, from kv.Copy) error {
	s := t.find(name)
	c, ok := from.(*received)
	if s == nil || !ok || c.path != s.spec.Path+kv.CopySuffix {
		return fmt.Errorf("the copy was not received for a store named %s", name)
	}
	defer c.Discard()
	t.Keep()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wipes++
	err := s.replaceWith(c)
	if err != nil {
		if failed := s.load(); failed != nil {
			t.fail(failed)
		}
	}
	return err
}

// replaceWith leaves the store closed if it fails. The rename is the one step in which the file changes.
func (s *store) replaceWith(c *received) error {
	if err := s.close(false); err != nil {
		return err
	}
	if err := os.Rename(c.path, s.spec.Path); err != nil {
		return err
	}
	b := newBoltEngine(s.spec.Path)
	if err := b.openChecked(c.found); err != nil {
		return b.located(err)
	}
	return s.startFrom(b)
}
