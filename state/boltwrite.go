package state

import (
	"bytes"
	"maps"
	"slices"
	"sort"

	"go.etcd.io/bbolt"

	"github.com/levada-streams/levada/internal/model/kv"
)

const (
	// mergeWidth is how many runs of one size are merged. A row is rewritten about once each time its segment grows by that factor.
	mergeWidth = 4
	// hurriedWidth takes its place while a replay waits. The first write after that does the merging.
	hurriedWidth = 16
	// stepBytes is how many bytes of rows go in one transaction. bbolt holds them in memory twice.
	stepBytes = 3 << 19
)

func (b *boltEngine) Write(c Change) error {
	var lists []sortedRows
	for rest := c.Rows; len(rest) > 0; {
		rows := rest
		n := sort.Search(len(rows), func(i int) bool { return rows[i].Segment != rows[0].Segment })
		lists = append(lists, sortedRows{rows[0].Segment, n, func(i int) (key, value []byte) { return rows[i].Key, rows[i].Value }})
		rest = rows[n:]
	}
	return b.write(lists, c.Drop, c.Checkpoint)
}

// write adds a run for each list, which touches no page of the older ones. Then it merges those that have piled up.
func (b *boltEngine) write(lists []sortedRows, drop []int64, checkpoint []byte) error {
	if b.db.Load() == nil {
		if err := b.create(); err != nil {
			return b.located(err)
		}
	}
	// While a merge has no room, each retry would otherwise add the same rows as one more run.
	if err := b.mergeGrown(); err != nil {
		return err
	}
	err := b.apply(lists, drop, checkpoint)
	if err == nil {
		err = b.mergeGrown()
	}
	if err == nil && len(drop) > 0 { // so that the next write can use their pages
		err = b.update(nil, func(*bbolt.Tx, *manifest) error { return nil })
	}
	return err
}

// apply writes a change in steps. A run is listed by the step that ends it, and the checkpoint by the last.
func (b *boltEngine) apply(lists []sortedRows, drop []int64, checkpoint []byte) error {
	a := addition{engine: b, lists: lists}
	for {
		err := b.update(a.unfinished(), func(tx *bbolt.Tx, next *manifest) error {
			if err := a.step(tx, next); err != nil || len(a.lists) > 0 {
				return err
			}
			for _, segment := range drop {
				delete(next.stacks, segment)
			}
			if checkpoint != nil {
				next.checkpoint = checkpoint
			}
			return nil
		})
		if err != nil || len(a.lists) == 0 {
			return err
		}
	}
}

// update runs a transaction that may change what the file holds, and then shows that to readers. The buckets
// that this leaves out are deleted by the next one, when no reader can want them. It spares those on loan, and unfinished, if any.
func (b *boltEngine) update(unfinished *run, change func(tx *bbolt.Tx, next *manifest) error) error {
	next := manifest{stacks: maps.Clone(b.stacks), checkpoint: b.checkpoint}
	err := b.enter(func() error {
		return b.db.Load().Update(func(tx *bbolt.Tx) error {
			if err := b.deleteUnlisted(tx, unfinished); err != nil {
				return err
			}
			if err := change(tx, &next); err != nil {
				return err
			}
			return putSummary(tx, next.summary())
		})
	})
	if err == nil {
		b.publish(next)
	}
	return err
}

func putSummary(tx *bbolt.Tx, s summary) error {
	bucket, err := tx.CreateBucketIfNotExists([]byte(summaryBucket))
	if err != nil {
		return err
	}
	return bucket.Put([]byte(summaryKey), s.encode())
}

func (b *boltEngine) publish(m manifest) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.manifest = m
	b.weighFilters()
}

func (b *boltEngine) deleteUnlisted(tx *bbolt.Tx, unfinished *run) error {
	wanted := map[string]bool{}
	if unfinished != nil {
		wanted[string(bucketName(unfinished.id))] = true
	}
	// What was unlisted before the file was opened goes even if it is on loan, since its id may be given out again.
	maps.DeleteFunc(b.listed, func(id int64, _ bool) bool { return !loans.has(b.path, id) })
	for _, s := range b.stacks {
		for _, r := range s.runs {
			b.listed[r.id] = true
		}
	}
	for id := range b.listed {
		wanted[string(bucketName(id))] = true
	}
	// bbolt frees the pages that it deletes or rewrites as their headers say, which could take live ones, or all memory.
	info, err := b.file.Stat()
	if err != nil {
		return err
	}
	if err := checkPages(b.file, info.Size(), tx.DB().Info().PageSize, tx.ID()-1, wanted); err != nil {
		return err
	}
	wanted[summaryBucket] = true
	var unlisted [][]byte
	c := tx.Cursor()
	for name, _ := c.First(); name != nil; name, _ = c.Next() {
		if !wanted[string(name)] {
			unlisted = append(unlisted, bytes.Clone(name))
		}
	}
	for _, name := range unlisted {
		if err := tx.DeleteBucket(name); err != nil {
			return damaged("delete an old run: %v", err)
		}
	}
	return nil
}

func (b *boltEngine) newWriter(hashes int64) *runWriter {
	b.lastRun++
	return &runWriter{run: newRun(b.lastRun, hashes)}
}

func (w *runWriter) enter(tx *bbolt.Tx) (err error) {
	if w.bucket, err = tx.CreateBucketIfNotExists(bucketName(w.run.id)); err == nil {
		w.bucket.FillPercent = 1 // nothing is ever inserted
	}
	return err
}

// finish makes the run follow older, as all of a segment's runs.
func (w *runWriter) finish(next *manifest, segment int64, older []*run) error {
	if err := w.endBlock(); err != nil {
		return err
	}
	if w.run.finish(); w.run.rows > 0 {
		older = append(slices.Clone(older), w.run)
	}
	if next.stacks[segment] = (&stack{runs: older}); len(older) == 0 {
		delete(next.stacks, segment)
	}
	return nil
}

// addition is the rows of a change that are still to be written.
type addition struct {
	engine *boltEngine
	lists  []sortedRows
	// writer is the first list's, once that has begun, and done is how many of its rows have been written.
	writer *runWriter
	done   int
}

func (a *addition) unfinished() *run {
	if a.writer == nil {
		return nil
	}
	return a.writer.run
}

// step writes one transaction's worth of rows.
func (a *addition) step(tx *bbolt.Tx, next *manifest) error {
	for room := stepBytes; len(a.lists) > 0 && room > 0; a.lists = a.lists[1:] {
		list := a.lists[0]
		older := next.runs(list.segment)
		if a.writer == nil {
			a.writer = a.engine.newWriter(hashesPerRow * int64(list.count))
		}
		if err := a.writer.enter(tx); err != nil {
			return err
		}
		for ; a.done < list.count; a.done++ {
			if room <= 0 {
				return nil
			}
			key, value := list.row(a.done)
			if value == nil && len(older) == 0 {
				continue
			}
			if err := a.writer.add(key, value); err != nil {
				return err
			}
			room -= len(key) + len(value)
		}
		if err := a.writer.finish(next, list.segment, older); err != nil {
			return err
		}
		a.writer, a.done, a.engine.unmerged = nil, 0, append(a.engine.unmerged, list.segment)
	}
	return nil
}

// mergeFrom returns the oldest of the runs that are due to become one, or len(runs).
func mergeFrom(runs []*run, width int) int {
	from := len(runs)
	var newer, rows, deletions int64
	for i, r := range slices.Backward(runs) {
		rows, deletions = rows+r.rows, deletions+r.deletions
		// Only a merge with the oldest frees what was deleted, and most of what was overwritten.
		wasteful := i == 0 && (len(runs) >= width && newer >= r.bytes || 4*deletions > rows)
		if wasteful || newer >= int64(width-1)*r.bytes {
			from = i
		}
		newer += r.bytes
	}
	return from
}

func (b *boltEngine) mergeGrown() error {
	if b.hurry {
		b.piled = append(b.piled, b.unmerged...)
		slices.Sort(b.piled)
		b.piled = slices.Compact(b.piled)
	} else {
		b.unmerged, b.piled = append(b.unmerged, b.piled...), nil
	}
	for ; len(b.unmerged) > 0; b.unmerged = b.unmerged[1:] {
		if err := b.merge(b.unmerged[0]); err != nil {
			return err
		}
	}
	return nil
}

// merge replaces a segment's newest runs with one, if that is due. Until its last transaction no summary lists the new run.
func (b *boltEngine) merge(segment int64) error {
	runs := b.runs(segment)
	width := mergeWidth
	if b.hurry {
		width = hurriedWidth
	}
	from := mergeFrom(runs, width)
	if from == len(runs) {
		return nil
	}
	var hashes int64
	for _, r := range runs[from:] {
		hashes += r.hashes
	}
	w := b.newWriter(hashes)
	var unfinished *run // nil at first, when a crash may have left a bucket of that name
	for rest, done := []byte{}, false; !done; unfinished = w.run {
		err := b.update(unfinished, func(tx *bbolt.Tx, next *manifest) (err error) {
			rest, err = w.copyStep(tx, runs[from:], rest, from > 0)
			if done = rest == nil; done && err == nil {
				err = w.finish(next, segment, runs[:from])
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// copyStep adds one transaction's worth of rows, from a key on. It returns the key to go on from, or nil.
func (w *runWriter) copyStep(tx *bbolt.Tx, runs []*run, from []byte, keepDeletions bool) (rest []byte, failed error) {
	if err := w.enter(tx); err != nil {
		return nil, err
	}
	end := w.run.bytes + stepBytes
	err := walkRuns(tx, runs, kv.Range{From: from}, func(key, value []byte) bool {
		if w.run.bytes >= end {
			rest = bytes.Clone(key)
		} else if value != nil || keepDeletions {
			failed = w.add(key, value)
		}
		return rest == nil && failed == nil
	})
	if err != nil {
		return nil, err
	}
	return rest, failed
}
