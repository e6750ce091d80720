package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// packedAt is every file's time, so that the same files give the same archive. tar warns of 1970.
var packedAt = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// A tree is what an archive holds, by path. The path of a folder ends in a slash.
type tree map[string]entry

type entry struct {
	data  []byte
	mode  int64
	owner int // the user and the group
}

func plain(data []byte) entry { return entry{data: data, mode: 0o644} }

// pack returns the tree as a tar archive, with the folders that lead to each file.
func (t tree) pack() ([]byte, error) {
	whole := tree{}
	for name := range t {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			whole[dir+"/"] = entry{mode: 0o755}
		}
	}
	maps.Copy(whole, t)

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(whole)) {
		e := whole[name]
		// The writer takes a name that ends in a slash for a folder.
		if err := w.WriteHeader(&tar.Header{Name: name, Size: int64(len(e.data)), Mode: e.mode, Uid: e.owner, Gid: e.owner, ModTime: packedAt}); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}

// unpack reads a tar archive.
func unpack(archive io.Reader) (tree, error) {
	t := tree{}
	for r := tar.NewReader(archive); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return t, nil
		} else if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(r)
		if err != nil {
			return nil, err
		}
		t[header.Name] = entry{data, header.Mode, header.Uid}
	}
}

// moved returns the tree with the folder from, in which all of it lies, replaced by the folder to.
func (t tree) moved(from, to string) tree {
	moved := tree{}
	for name, e := range t {
		moved[to+strings.TrimPrefix(name, from)] = e
	}
	return moved
}

func zip(data []byte) ([]byte, error) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write(data)
	err = errors.Join(err, w.Close())
	return zipped.Bytes(), err
}

// unpackZipped reads a tar archive that gzip has compressed.
func unpackZipped(archive []byte) (tree, error) {
	r, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	return unpack(r)
}
