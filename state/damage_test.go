package state

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/levada-streams/levada/internal/model/kv"
)

// overwrite changes a file in place, as a failing disk would, whether or not it is open.
func overwrite(t *testing.T, path string, content []byte) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a mapped file be cut")
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt(content, 0)
	must(t, errors.Join(err, file.Truncate(int64(len(content))), file.Close()))
}

// endsTheProcess reports whether a page is its own child. In a file that is already open, bbolt would then run out of stack.
func endsTheProcess(file []byte) bool {
	size := os.Getpagesize()
	for id := range len(file) / size {
		page := file[id*size:][:size]
		if native.Uint64(page) != uint64(id) {
			continue
		}
		for at := pageHeader; native.Uint16(page[8:]) == branchPage && at < size; at += pageElement {
			if native.Uint64(page[at+8:]) == uint64(id) {
				return true
			}
		}
	}
	return false
}

// readsOrFails reads every row in every way, and reports whether damage was found. No row may be wrong or missing.
func readsOrFails(f *fixture, want []string) (found bool) {
	check := func(err error, got, want any) {
		if err != nil {
			wantError(f, err, kv.ErrDamaged)
			found = true
		} else {
			equal(f, got, want)
		}
	}
	for _, reader := range []kv.Reader{f.Committed(), f} {
		for _, reverse := range []bool{false, true} {
			var all []string
			var failed error
			for segment := kv.Metadata; segment <= 1; segment++ {
				var rows []string
				failed = errors.Join(failed, reader.Scan(kv.Range{Segment: segment, Reverse: reverse}, func(key, value []byte) bool {
					rows = append(rows, string(key)+"="+string(value))
					return true
				}))
				if reverse {
					slices.Reverse(rows)
				}
				all = append(all, rows...)
			}
			check(failed, strings.Join(all, " "), strings.Join(want, " "))
		}
	}
	for _, row := range want[1 : len(want)-1] { // those of segment 0
		key, value, _ := strings.Cut(row, "=")
		got, err := f.Committed().Get(0, []byte(key))
		if err != nil || string(got) != value {
			check(err, string(got), value)
		}
	}
	return found
}

func TestDamageWhileOpenIsNeverSilent(t *testing.T) {
	t.Parallel()
	file, rows := usedFile(t)
	last := slices.Max(slices.Collect(maps.Keys(rows)))
	found := 0
	for seed := range damages() {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			path, after := filepath.Join(t.TempDir(), "s"), damage(rand.New(rand.NewPCG(uint64(seed), 1)), file)
			if endsTheProcess(after) {
				t.Skip("only the check at the next start can find this")
			}
			must(t, os.WriteFile(path, file, 0o600))
			f := newFixture(t, kv.Spec{Path: path})
			f.next = last
			overwrite(t, path, after)
			if readsOrFails(f, rows[last]) {
				wantError(t, f.Err(), kv.ErrDamaged)
				found++
			} else { // a write must not pass off what is damaged as sound
				f.put(2, "more", strings.Repeat("v", 20_000))
				f.commit()
				f.Flushed(f.Flush()())
				readsOrFails(f, rows[last])
			}
			must(t, f.Close(false))
			f = newFixture(t, kv.Spec{Path: path})
			equal(t, dumpAll(f), rows[min(f.Checkpoint().Next[0], last)])
		})
	}
	if t.Logf("%d of %d damages were found by a read", found, damages()); found < damages()/4 {
		t.Fail()
	}
}

// bbolt passes over a meta page that fails its checksum, and shows the transaction before.
func TestAFallBackToTheOlderMetaPageLosesNoRow(t *testing.T) {
	for _, open := range []bool{false, true} {
		path := filepath.Join(t.TempDir(), "s")
		f := newFixture(t, kv.Spec{Path: path})
		for _, value := range []string{"old", "new"} {
			f.put(0, "a", value)
			f.evict()
		}
		file, err := os.ReadFile(path)
		must(t, err)
		const transaction = metaPages + 8
		newer, other := file, file[os.Getpagesize():]
		if native.Uint64(other[transaction:]) > native.Uint64(newer[transaction:]) {
			newer = other
		}
		newer[metaRoot] ^= 1
		if overwrite(t, path, file); open {
			_, err := f.Get(0, []byte("a"))
			wantError(t, err, kv.ErrDamaged)
			continue
		}
		must(t, f.Close(false))
		f = newFixture(t, kv.Spec{Path: path})
		equal(t, dumpAll(f), []string{"a=old"})
		equal(t, f.Checkpoint(), at(1)) // so the replay brings the rest
	}
}

// bbolt faults here with a lock held.
func TestEmptyingAFileStrandsNoReader(t *testing.T) {
	for range 20 {
		f := newRunFile(t)
		f.fill(0, 1, []byte("v"))
		var started, readers sync.WaitGroup
		for range 8 {
			started.Add(1)
			readers.Go(func() {
				started.Done()
				for {
					if value, err := f.Get(0, []byte(stemOf(0)+"time")); err != nil || !bytes.Equal(value, []byte("v")) {
						if !errors.Is(err, kv.ErrDamaged) {
							t.Errorf("got %q, error %v", value, err)
						}
						return
					}
					runtime.Gosched()
				}
			})
		}
		started.Wait()
		overwrite(t, f.path, nil)
		readers.Wait()
	}
}

func TestAWriteChecksThePagesThatItFrees(t *testing.T) {
	f := newRunFile(t)
	f.fill(0, 1000, []byte("v"))
	var root int
	must(t, f.view(func(tx *bbolt.Tx) error {
		root = int(tx.Bucket(bucketName(f.runs(0)[0].id)).Root())
		return nil
	}))
	file, err := os.ReadFile(f.path)
	must(t, err)
	native.PutUint32(file[root*os.Getpagesize()+12:], 1<<30) // its count of overflow pages
	overwrite(t, f.path, file)
	err = f.Write(Change{Drop: []int64{0}})
	if wantError(t, err, kv.ErrDamaged); !strings.Contains(err.Error(), "out of range, or used twice") {
		t.Error(err)
	}
}

func TestAMergeWithoutRoomWaitsAndAddsNoRuns(t *testing.T) {
	f := newRunFile(t)
	value := bytes.Repeat([]byte("v"), 1000)
	for i := range mergeWidth - 1 {
		f.fill(1000*i, 1000*(i+1), value)
	}
	f.db.Load().MaxSize = 7 << 20 // room for the last run, but not for a copy of them all
	var change Change
	for n := range 1000 {
		change.Rows = append(change.Rows, Row{Key: []byte(stemOf(3000+n) + "time"), Value: value})
		f.want.put(rowID{0, stemOf(3000+n) + "time"}, value)
	}
	for range 3 {
		if err := f.Write(change); err == nil || errors.Is(err, kv.ErrDamaged) {
			t.Fatalf("got the error %v", err)
		}
		equal(t, len(f.runs(0)), mergeWidth)
		f.check(kv.Range{})
		change.Rows = change.Rows[:1]
	}
	f.db.Load().MaxSize = 0
	must(t, f.Write(change))
	equal(t, len(f.runs(0)), 2)
	f.reopen()
	f.check(kv.Range{})
}
