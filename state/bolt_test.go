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
	"testing"

	"go.etcd.io/bbolt"

	"github.com/levada-streams/levada/internal/model/kv"
)

// usedFile writes a file with deep trees, small buckets, large rows and free pages. It returns
// the file, and the rows at each of its checkpoints.
func usedFile(t testing.TB) (file []byte, rows map[int64][]string) {
	path := filepath.Join(t.TempDir(), "s")
	f := newFixture(t, kv.Spec{Path: path})
	random := rand.New(rand.NewPCG(1, 2))
	rows = map[int64][]string{0: nil}
	for round := range 4 {
		for range 300 {
			f.put(0, fmt.Sprintf("%040d", random.IntN(1500)), fmt.Sprint(round))
			f.delete(fmt.Sprintf("%040d", random.IntN(1500)))
		}
		f.put(1, "large", strings.Repeat("v", 9000+round))
		f.put(kv.Metadata, "note", fmt.Sprint(round))
		f.evict()
		rows[f.next] = dumpAll(f)
	}
	var size int64
	must(t, f.Backed.(*store).engine.(*boltEngine).db.Load().View(func(tx *bbolt.Tx) error {
		size = tx.Size()
		return nil
	}))
	must(t, f.Close(false))
	file, err := os.ReadFile(path)
	must(t, err)
	return file[:size], rows
}

// dumpAll scans every row, and checks that a search finds it too.
func dumpAll(f *fixture) (rows []string) {
	for segment := kv.Metadata; segment <= 1; segment++ {
		for _, row := range dump(f, f, segment) {
			key, want, _ := strings.Cut(row, "=")
			got, err := f.Committed().Get(segment, []byte(key))
			if err != nil || string(got) != want {
				f.Fatalf("Get(%q) = %q, %v; want %q", key, got, err, want)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// damages is how many to try of a file that is closed, and as many of one that is open.
func damages() int { return max(200, 5**seeds) }

func damage(random *rand.Rand, file []byte) []byte {
	file = bytes.Clone(file)
	size := os.Getpagesize()
	page := func() []byte { return file[random.IntN(len(file)/size)*size:][:size] }
	switch random.IntN(8) {
	case 0:
		return file[:random.IntN(len(file))]
	case 1:
		clear(page())
	case 2:
		copy(page(), page())
	case 3:
		from := random.IntN(len(file))
		return append(file[:from], file[(from+len(file))/2:]...)
	case 4, 5: // in the header or the first elements, where a bit does most harm
		page()[random.IntN(64)] ^= 1 << random.IntN(8)
	default:
		for range 1 + random.IntN(4) {
			file[random.IntN(len(file))] ^= 1 << random.IntN(8)
		}
	}
	return file
}

// Damage to a free page is harmless, and a damaged meta page leaves the flush before. Either way the rows must match the checkpoint.
func TestDamageIsNeverSilent(t *testing.T) {
	file, rows := usedFile(t)
	found, total := 0, damages()
	for seed := range total {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "s")
			must(t, os.WriteFile(path, damage(rand.New(rand.NewPCG(uint64(seed), 0)), file), 0o600))
			f := newFixture(t, kv.Spec{Path: path})
			f.next = f.Checkpoint().Next[0]
			want := rows[f.next]
			if equal(t, dumpAll(f), want); f.next == 0 {
				found++
				return
			}
			f.put(2, "more", strings.Repeat("v", 20_000)) // takes free pages
			f.evict()
			equal(t, dumpAll(f), want)
		})
	}
	if found < total/4 || found == total {
		t.Fatalf("%d of %d damaged files were discarded", found, total)
	}
}

func TestASoundFileIsNeverDiscarded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	random := rand.New(rand.NewPCG(3, 4))
	var next int64
	for round := range 30 {
		f := newFixture(t, kv.Spec{Path: path})
		equal(t, f.Checkpoint().Next[0], next)
		f.next = next
		// Long keys make a deep tree, and runs of deletions make bbolt merge its pages.
		for n, end := random.IntN(1500), random.IntN(3000); n < end; n++ {
			if key := fmt.Sprintf("%0300d", n); round%2 == 0 {
				f.put(0, key, "v")
			} else {
				f.delete(key)
			}
		}
		f.evict()
		next = f.next
		must(t, f.Close(false))
	}
}

func TestDamageToAnOpenFileIsAnError(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a mapped file be cut")
	}
	file, rows := usedFile(t)
	key := []byte(rows[slices.Max(slices.Collect(maps.Keys(rows)))][100][:40])
	for name, after := range map[string][]byte{
		"a changed key": bytes.ReplaceAll(file, key, append([]byte{'1'}, key[1:]...)),
		"cut short":     file[:2*os.Getpagesize()],
		"emptied":       nil,
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "s")
			must(t, os.WriteFile(path, file, 0o600))
			f := newFixture(t, kv.Spec{Path: path})
			must(t, os.WriteFile(path, after, 0o600))
			f.put(2, "a", "1")
			f.commit()
			if len(after) < len(file) {
				err := f.Flush()()
				wantError(t, err, kv.ErrDamaged)
				f.Flushed(err)
			}
			_, err := f.Get(0, key)
			wantError(t, err, kv.ErrDamaged)
			wantError(t, f.Err(), kv.ErrDamaged)
			must(t, f.Close(false))
			equal(t, dumpAll(newFixture(t, kv.Spec{Path: path})), nil)
		})
	}
}

func TestRowsWithoutACheckpointAreDiscarded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	engine, err := Bolt(path)
	must(t, err)
	must(t, engine.Write(Change{Rows: []Row{{Key: []byte("a"), Value: []byte("1")}}}))
	must(t, engine.Close(false))
	equal(t, dumpAll(newFixture(t, kv.Spec{Path: path})), nil)
}

func TestANewerFileIsRefusedAndKept(t *testing.T) {
	for name, newer := range map[string][]byte{
		"file":       {fileVersion + 1},
		"checkpoint": {fileVersion, 0, progressVersion + 1},
	} {
		path := filepath.Join(t.TempDir(), name)
		db, err := bbolt.Open(path, 0o600, nil)
		must(t, err)
		must(t, db.Update(func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucket([]byte(summaryBucket))
			must(t, err)
			return bucket.Put([]byte(summaryKey), pack([]byte(summaryKey), newer))
		}))
		must(t, db.Close())
		for range 2 {
			_, err = Open([]kv.Spec{{Name: "s", Path: path}})
			wantError(t, err, kv.ErrNewerFormat)
		}
	}
}

func TestAFileInUseIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "s")
	f := newFixture(t, kv.Spec{Path: path})
	f.put(0, "a", "1")
	f.evict()
	if _, err := Bolt(path); err == nil || errors.Is(err, kv.ErrDamaged) || !strings.Contains(err.Error(), "in use") {
		t.Fatalf("got error %v", err)
	}
	must(t, f.Close(false))
	equal(t, dumpAll(newFixture(t, kv.Spec{Path: path})), []string{"a=1"})
}

// The file was written by the first release. Every later one must read it.
func TestFormatOneStillOpens(t *testing.T) {
	if native.Uint16([]byte{1, 0}) != 1 {
		t.Skip("the file is from a little-endian machine")
	}
	file, err := os.ReadFile("testdata/format1.db")
	must(t, err)
	path := filepath.Join(t.TempDir(), "s")
	must(t, os.WriteFile(path, file, 0o600))
	f := newFixture(t, kv.Spec{Path: path})
	equal(t, f.Checkpoint(), at(12))
	equal(t, dumpAll(f), []string{"note=n", "=empty key", "empty value="})
	f.put(0, "dropped", "1")
	equal(t, f.Segments(), []int64{1})
}
