package admin

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/levada-streams/levada/actors/internal/backup"
	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/cut"
)

// Backup is actors.App.Backup. It leaves the manifest as it is and fences nobody, so an older version of Levada can go on with the job.
func (o *Operator) Backup(ctx context.Context, path string) error {
	if err := o.refuseNew(); err != nil {
		return err
	}
	path = o.backupIn(path)
	return o.alone(ctx, "backup", func(ctx context.Context) error {
		current, err := o.Edition()
		if err != nil {
			return err
		}
		l, facts, err := o.Stored(ctx, current)
		if err != nil {
			return err
		}
		stores := slices.Sorted(maps.Keys(l.Manifest.Stores))
		o.say("to write to %s: the positions in %s, and the state of %s", path,
			strings.Join(slices.Sorted(maps.Keys(l.Manifest.Sources)), ", "), listOr(stores, "no store"))
		if err := o.refuseRedrives(ctx, l); err != nil || o.DryRun {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		err = backup.Write(path, func(add backup.Add) (backup.Index, error) { return o.export(ctx, l, facts, current.Number+1, add) })
		if err == nil {
			o.say("backed up to %s", path)
		}
		return err
	})
}

func listOr(names []string, none string) string {
	if len(names) == 0 {
		return none
	}
	return strings.Join(names, ", ")
}

// backupIn returns a path as it is, unless it is that of a folder.
func (o *Operator) backupIn(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() || path != "" && os.IsPathSeparator(path[len(path)-1]) {
		return filepath.Join(path, o.ID+backup.Extension)
	}
	return path
}

// export moves the job to a generation that exists only in the backup.
func (o *Operator) export(ctx context.Context, l *deploy.Layout, facts graph.Facts, generation int, add backup.Add) (backup.Index, error) {
	index := backup.Index{App: o.ID, Taken: time.Now().UTC(), Manifest: l.Manifest.Renewed(generation)}
	before, err := o.footprint(ctx, l)
	if err != nil {
		return index, err
	}
	c, err := o.cutOf(ctx, l)
	if err != nil {
		return index, err
	}
	prefix := graph.GenerationID(o.ID, generation) + "-"
	offsets, err := c.MoveTo(o.Graph.Plan(o.ID, index.Manifest, facts), func(to record.Partition, r *record.Record) error {
		return add(to.Topic[len(prefix):], to.Index, r)
	})
	if err != nil {
		return index, err
	}
	for _, p := range slices.SortedFunc(maps.Keys(offsets), record.Partition.Compare) {
		in := backup.Input{Name: p.Topic, Partition: p.Index, Offset: offsets[p]}
		if _, isSource := l.Manifest.Sources[p.Topic]; !isSource {
			in.Name = p.Topic[len(prefix):]
		} else if in.Anchor, err = o.anchor(ctx, p, in.Offset.Next, l.Manifest.IDs[p.Topic]); err != nil {
			return index, err
		}
		index.Inputs = append(index.Inputs, in)
	}
	after, err := o.footprint(ctx, l)
	if err == nil && !reflect.DeepEqual(before, after) {
		err = errors.New("the job has run during the backup, which would not be one cut; stop every node, and try again")
	}
	return index, err
}

// footprint is what any commit would change.
type footprint struct {
	offsets cut.Offsets
	ends    map[record.Partition]int64
}

// footprint waits for open transactions, whose markers would move the ends too.
func (o *Operator) footprint(ctx context.Context, l *deploy.Layout) (f footprint, err error) {
	for open := true; open; {
		spans, err := spansOf(ctx, o.Client, ownTopics(l)...)
		open, f.ends = false, map[record.Partition]int64{}
		for p, span := range spans {
			if f.ends[p] = span.End; span.Stable < span.End && err == nil {
				o.report("waiting for Kafka to end a transaction that a node has left open on %v", p)
				open, err = true, o.Client.Read(ctx, p, span.Stable, span.End, func(*record.Record) error { return nil })
			}
		}
		if err != nil {
			return f, err
		}
	}
	f.offsets, err = offsetsOf(ctx, o.Job, inputsOf(l)...)
	return f, err
}

func (o *Operator) source(ctx context.Context, p record.Partition) (backup.Source, error) {
	spans, err := o.Client.Spans(ctx, p)
	return backup.Source{Client: o.Client, Partition: p, Span: spans[p]}, err
}

func (o *Operator) anchor(ctx context.Context, p record.Partition, next int64, topicID string) (*backup.Anchor, error) {
	source, err := o.source(ctx, p)
	if err != nil {
		return nil, err
	}
	a, err := source.AnchorAt(ctx, next)
	a.TopicID = topicID
	return &a, err
}
