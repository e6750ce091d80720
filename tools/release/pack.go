package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// packedAt is every file's time, so that the same files give the same archive. tar warns of 1970.
var packedAt = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// pack writes dist/NAME.tar.gz, which unpacks to the folder NAME. files has the path of each, by its name in there.
func pack(dist, name string, files map[string]string) error {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	w := tar.NewWriter(zipped)
	for _, file := range slices.Sorted(maps.Keys(files)) {
		data, err := os.ReadFile(files[file])
		if err != nil {
			return err
		}
		header := tar.Header{Name: name + "/" + file, Size: int64(len(data)), Mode: 0o644, ModTime: packedAt}
		if file == "levada" {
			header.Mode = 0o755
		}
		if err := w.WriteHeader(&header); err != nil {
			return err
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
	}
	if err := errors.Join(w.Close(), zipped.Close(), os.MkdirAll(dist, 0o755)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dist, name+".tar.gz"), archive.Bytes(), 0o644)
}
