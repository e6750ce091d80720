package actors

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
)

// jobFile holds the id of the control topic under which the folder's state was made.
const jobFile = "job"

// stateFile matches the names that graph.Plan.Specs gives, and captures the store's.
var stateFile = regexp.MustCompile(`^(.+)-\d+\.db$`)

// tidyFolder removes the files of retired stores, and all state from before a reset or from another Kafka. A checkpoint
// alone would not show that of a table which is restored from its own topic, since that topic stays the same.
func (r *run) tidyFolder() error {
	path := filepath.Join(r.dir, jobFile)
	was, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	stale := len(was) > 0 && string(was) != r.control.ID()
	if stale {
		r.config.Logger.Warn("discarding the local state: the job was reset, or this is another Kafka, " +
			"for its control topic is another topic than the one that the state was made under")
	}
	files, err := stateFiles(r.dir, func(store string) bool {
		used := slices.ContainsFunc(r.graph.Stores, func(s *graph.Store) bool { return s.Name == store })
		return stale || !used && r.retired(store)
	})
	if err := errors.Join(err, removeAll(files)); err != nil {
		return fmt.Errorf("remove outdated local state: %w", err)
	}
	if string(was) == r.control.ID() {
		return nil
	}
	return writeSynced(path, r.control.ID())
}

func (r *run) retired(store string) bool { return slices.Contains(r.graph.Retired, store) }

func writeSynced(path, text string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Sync(), f.Close())
}

// stateFiles lists the paths under which the wanted stores keep their state.
func stateFiles(dir string, wanted func(store string) bool) ([]string, error) {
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

func removeAll(paths []string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}
