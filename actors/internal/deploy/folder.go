package deploy

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
)

// jobFile holds the id of the control topic under which the folder's state was made.
const jobFile = "job"

// RebuildFolder is where the job that fills a rebuild keeps its state, in the folder of the one that is rebuilt.
const RebuildFolder = "rebuild"

// stateFile matches the names that graph.Plan.Specs gives, and captures the store's.
var stateFile = regexp.MustCompile(`^(.+)-\d+\.db$`)

// tidyFolder removes the files of retired stores, and all state from before a reset or from another Kafka. A checkpoint
// alone would not show that of a table which is restored from its own topic, since that topic stays the same.
func (j *Job) tidyFolder(l *Layout) error {
	path := filepath.Join(j.Dir, jobFile)
	was, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	stale := len(was) > 0 && string(was) != j.Control.ID()
	if stale {
		j.Logger.Warn("discarding the local state: the job was reset, or this is another Kafka, " +
			"for its control topic is another topic than the one that the state was made under")
	}
	files, err := StateFiles(j.Dir, func(store string) bool {
		used := slices.ContainsFunc(j.Graph.Stores, func(s *graph.Store) bool { return s.Name == store })
		return stale || !used && j.retired(store)
	})
	surplus, failed := j.surplusFiles(l)
	if err := errors.Join(err, failed, RemoveAll(append(files, surplus...))); err != nil {
		return fmt.Errorf("remove outdated local state: %w", err)
	}
	if string(was) == j.Control.ID() {
		return nil
	}
	return writeSynced(path, j.Control.ID())
}

// surplusFiles lists those that a rebuild has left, and those of tasks that a rescale has removed.
func (j *Job) surplusFiles(l *Layout) ([]string, error) {
	var used []string
	for _, stage := range l.Stages {
		for task := range int32(stage.Tasks) {
			for _, spec := range l.Specs(stage, task, j.Dir) {
				used = append(used, spec.Path)
			}
		}
	}
	slices.Sort(used)
	paths, err := StateFiles(j.Dir, func(store string) bool { return l.Manifest.Stores[store].Tasks > 0 })
	paths = slices.DeleteFunc(paths, func(path string) bool { _, found := slices.BinarySearch(used, path); return found })
	return append(paths, filepath.Join(j.Dir, RebuildFolder)), err
}

func (j *Job) retired(store string) bool { return slices.Contains(j.Graph.Retired, store) }

func writeSynced(path, text string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Sync(), f.Close())
}

// StateFiles lists the paths under which the wanted stores keep their state.
func StateFiles(dir string, wanted func(store string) bool) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var paths []string
	for _, entry := range entries {
		if name := stateFile.FindStringSubmatch(entry.Name()); name != nil && wanted(name[1]) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

// RemoveAll removes files and folders.
func RemoveAll(paths []string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

// StoreSizes adds up each store's files. Tasks remove files at any time, so one that cannot be read counts as none.
func StoreSizes(dir string) map[string]int64 {
	sizes := map[string]int64{}
	paths, _ := StateFiles(dir, func(string) bool { return true })
	for _, path := range paths {
		store := strings.ToValidUTF8(stateFile.FindStringSubmatch(filepath.Base(path))[1], "?") // as a label must be
		_ = filepath.Walk(path, func(_ string, file fs.FileInfo, err error) error {             // an engine may keep a folder
			if err == nil && !file.IsDir() {
				sizes[store] += file.Size()
			}
			return nil
		})
	}
	return sizes
}

// HasFiles reports whether a task has state on this node's disk.
func (j *Job) HasFiles(l *Layout, stage *graph.Stage, partition int32) bool {
	return slices.ContainsFunc(l.Specs(stage, partition, j.Dir), func(spec kv.Spec) bool {
		_, err := os.Stat(spec.Path)
		return err == nil
	})
}

// RemoveFiles deletes a task's state from this node's disk.
func (j *Job) RemoveFiles(l *Layout, stage *graph.Stage, partition int32) (err error) {
	for _, spec := range l.Specs(stage, partition, j.Dir) {
		err = errors.Join(err, os.RemoveAll(spec.Path))
	}
	return err
}

// HasRoom reports whether a few MB can be written to the job's folder.
func (j *Job) HasRoom() bool {
	file, err := os.CreateTemp(j.Dir, "room-")
	if err != nil {
		return false
	}
	_, err = io.CopyN(file, rand.Reader, 4<<20) // zeros might take none
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name())) == nil
}
