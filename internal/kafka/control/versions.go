package control

import (
	"cmp"
	"context"
	"slices"
)

const (
	versionKeys = "version/"
	// keptVersions bounds the records of a job that is deployed often.
	keptVersions = 1000
)

// LastRun returns the last edition of the manifest by which a version of the job has run, or 0 if none is known.
func (l *Log) LastRun(version string) (edition int, err error) {
	_, err = l.Get(versionKeys+version, &edition)
	return edition, err
}

// RecordRun notes that a version of the job runs by an edition, which has to come before it processes anything.
func (l *Log) RecordRun(ctx context.Context, version string, edition int) error {
	if last, err := l.LastRun(version); err != nil || last >= edition {
		return err
	}
	var changes []change
	known := slices.SortedFunc(slices.Values(l.List(versionKeys)), func(a, b Entry) int { return cmp.Compare(a.Offset, b.Offset) })
	for _, oldest := range known[:max(len(known)+1-keptVersions, 0)] {
		changes = append(changes, change{key: oldest.Key})
	}
	return l.write(ctx, append(changes, change{versionKeys + version, edition}))
}
