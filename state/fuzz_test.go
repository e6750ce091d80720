package state

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/levada-streams/levada/internal/model/kv"
)

// FuzzBlock gives its input a good checksum. Only the rows are read under guard, as they are in a file.
func FuzzBlock(f *testing.F) {
	f.Add([]byte("kb"), append(appendInts(nil, 1, 0, 2), "\x00\x00\x00\x03\x02av\x03b"...))
	f.Add([]byte("k"), appendInts(nil, 1, 0, 1<<62))
	f.Fuzz(func(t *testing.T, key, data []byte) {
		b, err := parseBlock(1, key, pack(key, data))
		if err != nil {
			wantError(t, err, kv.ErrDamaged)
			return
		}
		size := 0
		_ = guard(func() error {
			for i := range b.len() {
				key, value := b.row(i)
				size += len(key) + len(value)
			}
			return nil
		})
		if b.len() == 0 || size > len(data) {
			t.Fatalf("%d bytes gave %d rows of %d bytes", len(data), b.len(), size)
		}
	})
}

// FuzzFile writes over a part of a sound file, which must then open as it was at some checkpoint, or empty.
func FuzzFile(f *testing.F) {
	file, rows := usedFile(f)
	f.Add(uint32(metaRoot), []byte{9})
	f.Add(uint32(len(file)/2), make([]byte, 100))
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		path, patched := filepath.Join(t.TempDir(), "s"), bytes.Clone(file)
		copy(patched[at%uint32(len(file)):], patch)
		must(t, os.WriteFile(path, patched, 0o600))
		if _, err := checkFile(path); err != nil && !errors.Is(err, kv.ErrDamaged) {
			t.Fatal(err)
		}
		store := newFixture(t, kv.Spec{Path: path})
		equal(t, dumpAll(store), rows[store.Checkpoint().Next[0]])
	})
}
