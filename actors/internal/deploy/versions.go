package deploy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
)

// An earlier version of the job may come back by accident, as when a node is restarted. These keep it from undoing a change.

// versionFile holds what last ran in the folder, and then the edition by which it did.
const versionFile = "version"

// noteRun records in Kafka and in the folder that this version runs by an edition. The runs of a rebuild do not count.
func (j *Job) noteRun(ctx context.Context, edition int) error {
	if j.Refill != nil {
		return nil
	}
	if err := j.Control.RecordRun(ctx, j.Graph.Version(), edition); err != nil {
		return err
	}
	if last, err := j.lastRunHere(); err != nil || last == edition {
		return err
	}
	// A full disk must not keep the node from joining. Without the file it counts as one that has been replaced.
	if path := filepath.Join(j.Dir, versionFile); writeSynced(path, j.asStarted()+strconv.Itoa(edition)) != nil {
		return os.RemoveAll(path)
	}
	return nil
}

// asStarted is the same for a node that is merely restarted, and differs for one that is given anything new.
func (j *Job) asStarted() string {
	return fmt.Sprintln(j.Control.ID(), j.Graph.Version(), j.Graph.Kept, j.Graph.Retired)
}

// lastRunHere returns the edition by which this version last ran in the folder, or 0 if another has since, or it never has.
func (j *Job) lastRunHere() (int, error) {
	text, err := os.ReadFile(filepath.Join(j.Dir, versionFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	edition, _ := strconv.Atoi(strings.TrimPrefix(string(text), j.asStarted()))
	return edition, nil
}

// leftBehind reports whether the node has been restarted as it was, and another version has changed the job meanwhile.
// One that is rolled back has last run that other version.
func (j *Job) leftBehind(l *Layout, current control.Edition) (bool, error) {
	last, err := j.lastRunHere()
	return last > 0 && last < current.Number && !j.describes(current.Manifest, l), err
}

// refuseOutdated refuses a version that has not run since another one rebuilt what it writes.
func (j *Job) refuseOutdated(m graph.Manifest, anew *graph.Extent) error {
	last, err := j.Control.LastRun(j.Graph.Version())
	if err != nil || last == 0 || j.Refill != nil {
		return err
	}
	return j.Graph.RefuseOutdated(j.ID, m, last, anew)
}
