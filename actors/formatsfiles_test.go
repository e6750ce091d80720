package actors_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/pipeline"
	"github.com/levada-streams/levada/sql"
	"github.com/levada-streams/levada/streams"
)

// frozenFiles are the jobs that are written as files. Beside each are its snapshots, its input and its result.
// The result is that of a run that never stops, and so owes nothing to a snapshot.
var frozenFiles = []string{"testdata/frozen/pipeline/job.yaml", "testdata/frozen/sql/job.sql"}

// The parts of an input.txt, which has a blank line between them.
const (
	processed  = iota // before the snapshot
	halfway           // not yet past every repartition in the snapshot
	afterwards        // sent once it is restored
)

type frozenFile struct {
	frozenJob
	path string
}

func (j frozenFile) beside(name string) string { return filepath.Join(filepath.Dir(j.path), name) }

func (j frozenFile) read(name string) string {
	text, err := os.ReadFile(j.beside(name))
	rig.Must(j.t, err)
	return strings.TrimSpace(string(text))
}

// load compiles the job. If halting, its function "passes" fails.
func (j frozenFile) load(halting bool) *streams.Topology {
	passes := pipeline.Func("passes", func(int64) (bool, error) {
		if halting {
			return false, errors.New("halted")
		}
		return true, nil
	})
	if filepath.Ext(j.path) == ".sql" {
		job, err := sql.Load(j.path, passes)
		rig.Must(j.t, err)
		return job.Topology
	}
	top, err := pipeline.Load(j.path, passes)
	rig.Must(j.t, err)
	return top
}

// series stands for several lines, with the numbers from 1 in its place.
var series = regexp.MustCompile(`1\.\.(\d+)`)

// lines returns a part of the input. Each has a topic, a time, a key and a value.
func (j frozenFile) lines(part int) (all []string) {
	for line := range strings.Lines(strings.Split(j.read("input.txt"), "\n\n")[part]) {
		last := 1
		if found := series.FindStringSubmatch(line); found != nil {
			last, _ = strconv.Atoi(found[1])
		}
		for n := range last {
			all = append(all, series.ReplaceAllString(line, strconv.Itoa(n+1)))
		}
	}
	return all
}

func (j frozenFile) feed(part int) { j.produce(j.lines(part)) }

func (j frozenFile) produce(lines []string) {
	for _, line := range lines {
		fields := strings.Fields(line)
		at, err := time.Parse("2006-01-02T15:04", fields[1])
		rig.Must(j.t, err)
		r := record.Record{Time: at.UnixMilli(), Key: []byte(fields[2])}
		if fields[3] != "null" {
			r.Value = []byte(fields[3])
		}
		_, err = j.CreateTopic(j.Ctx, fields[0], 1, map[string]string{"retention.ms": "-1"})
		rig.Must(j.t, err)
		out := record.Output{Partition: record.Partition{Topic: fields[0]}, Batch: new(record.Batch)}
		out.Batch.Append(&r)
		_, err = j.Append(j.Ctx, out)
		rig.Must(j.t, err)
	}
}

// result lists every record of the sinks named events-…, and the rows that are left in those named rows-….
func (j frozenFile) result() (lines []string) {
	for name, topic := range j.snapshot().Topics {
		isTable, rows := strings.HasPrefix(name, "rows-"), map[string]string{}
		if !isTable && !strings.HasPrefix(name, "events-") {
			continue
		}
		for _, r := range topic.Partitions[0].Records {
			line, id := fmt.Sprintf("%s %s %s", name, r.Key, r.Value), fmt.Sprint(r.Offset)
			if isTable {
				id = string(r.Key) + " " + windowOf(j.t, r)
			}
			if rows[id] = line; isTable && r.Value == nil {
				delete(rows, id)
			}
		}
		lines = slices.AppendSeq(lines, maps.Values(rows))
	}
	slices.Sort(lines)
	return lines
}

// windowOf returns the bounds of the window that a sink's record is about.
func windowOf(t *testing.T, r record.Record) string {
	for _, h := range r.Headers {
		if h.Key == "levada.window" {
			return strings.Fields(string(h.Value))[0]
		}
	}
	var window struct {
		Start int64 `json:"window_start"`
		End   int64 `json:"window_end"`
	}
	if r.Value != nil {
		rig.Must(t, json.Unmarshal(r.Value, &window))
	}
	return fmt.Sprint(window.Start, "/", window.End)
}

// finishFile gives the job the rest of its input, and checks its result.
func (j frozenFile) finishFile() *node {
	j.feed(afterwards)
	n := j.finish(j.load(false), func(c *actors.Config) { c.CloseWindows = true })
	rig.Equal(j.t, j.result(), strings.Split(j.read("result.txt"), "\n"))
	return n
}

// TestFreezeFiles runs the first part of each job, and leaves repartition records unread.
func TestFreezeFiles(t *testing.T) {
	if *freeze == "" {
		t.Skip("it needs -freeze")
	}
	for _, path := range frozenFiles {
		t.Run(filepath.Base(path), func(t *testing.T) {
			j := frozenFile{newFrozenJob(t), path}
			j.feed(processed)
			j.finish(j.load(false))
			j.feed(halfway)
			wantError(t, j.start(j.load(true)).wait(), "halted")
			j.snapshot().write(t, j.beside(*freeze+".json.gz"))
		})
	}
}

func TestEveryFrozenFileGoesOnToTheRightResult(t *testing.T) {
	t.Parallel()
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		t.Skip("the state files are from a little-endian machine")
	}
	for _, path := range frozenFiles {
		t.Run(filepath.Base(path)+" never stopped", func(t *testing.T) {
			t.Parallel()
			j := frozenFile{newFrozenJob(t), path}
			j.feed(processed)
			j.feed(halfway)
			j.finishFile()
		})
		snapshots, err := filepath.Glob(filepath.Join(filepath.Dir(path), "*.json.gz"))
		rig.Must(t, err)
		rig.Equal(t, len(snapshots) > 0, true)
		for _, saved := range snapshots {
			for _, from := range []string{"state files", "changelogs"} {
				t.Run(filepath.Base(path)+" "+filepath.Base(saved)+" from "+from, func(t *testing.T) {
					t.Parallel()
					j, s := frozenFile{newFrozenJob(t), path}, readSnapshot(t, saved)
					if from == "changelogs" {
						s.Files = nil
					}
					j.restore(s)
					rig.Equal(t, j.finishFile().Counters()["restored"] > 0, from == "changelogs")
				})
			}
		}
	}
}

// That the jobs above run shows that their fingerprints are made as they were. This shows that the stored ones are still read.
func TestAFrozenFileCannotChangeItsMeaning(t *testing.T) {
	t.Parallel()
	changed := strings.NewReplacer("group_by: value.kind", "group_by: upper(value.kind)", "ON o.customer = c.id", "ON o.id = c.id")
	for _, path := range frozenFiles {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			j := frozenFile{newFrozenJob(t), path}
			j.restore(readSnapshot(t, j.beside("format2.json.gz")))
			text := changed.Replace(j.read(filepath.Base(path)))
			j.path = filepath.Join(t.TempDir(), filepath.Base(path))
			rig.Must(t, os.WriteFile(j.path, []byte(text), 0o600))
			wantError(t, j.start(j.load(false), untilEnd).wait(), "would be mixed with data of another meaning")
		})
	}
}
