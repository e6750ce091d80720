package control_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/events"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/rig"
)

// stored is a record as this version writes it. All later ones must read it.
type stored struct{ key, value string }

var controlTopic = record.Partition{Topic: "job-control"}

// openOn opens a control topic that has these records.
func openOn(t *testing.T, records ...stored) (*rig.Rig, *control.Log) {
	c := rig.New(t, rig.Fake(t, 1).ListenAddrs())
	_, err := c.CreateTopic(c.Ctx, controlTopic.Topic, 1, control.Settings())
	rig.Must(t, err)
	if len(records) > 0 {
		batch := new(record.Batch)
		for _, r := range records {
			batch.Append(&record.Record{Time: 1, Key: []byte(r.key), Value: []byte(r.value)})
		}
		_, err = c.Append(c.Ctx, record.Output{Partition: controlTopic, Batch: batch})
		rig.Must(t, err)
	}
	log, err := control.Find(c.Ctx, c.Client, "job")
	rig.Must(t, err)
	t.Cleanup(log.Close)
	return c, log
}

var (
	randomEnd = regexp.MustCompile(`/[A-Z2-7]{12,}$`)
	wallClock = regexp.MustCompile(`"time":\d{13}`)
)

// firstRecord has fixed text in place of what differs from run to run.
func firstRecord(t *testing.T, c *rig.Rig) (first stored) {
	rig.Must(t, c.Read(c.Ctx, controlTopic, 0, 1, func(r *record.Record) error {
		if r.Offset == 0 {
			first = stored{randomEnd.ReplaceAllString(string(r.Key), "/RANDOM"), wallClock.ReplaceAllString(string(r.Value), `"time":5`)}
		}
		return nil
	}))
	return first
}

func TestTheStoredFormOfControlRecords(t *testing.T) {
	t.Parallel()
	topic := record.TopicID{0: 0xab, 15: 1}
	offsets := map[record.Partition]record.Offset{{Topic: "in", Index: 2}: {Next: 7, Metadata: "m"}}
	event := events.Event{
		Kind: events.Moved, Time: 5, Node: "n1", Address: "host:1", Task: "in-2", Step: "vet", Cause: "no", More: 3,
		Record: &events.Origin{Topic: "in", Partition: 2, Offset: 7},
		Moves:  []events.Move{{From: "n1", To: "n2", Why: events.OwnerLost, Tasks: map[string][]int32{"in": {2}}}},
	}
	for name, c := range map[string]struct {
		stored
		write func(context.Context, *control.Log) error
		read  func(*control.Log) (any, error)
		want  any
	}{
		"purged": {
			stored{"purged/ab000000000000000000000000000001/2/7", `{"levada":1,"body":7}`},
			func(ctx context.Context, l *control.Log) error {
				return l.RecordPurges(ctx, control.Purge{Topic: topic, Partition: 2, Before: 7})
			},
			func(l *control.Log) (any, error) { return l.Purged(topic, 2) }, int64(7),
		},
		"lane": {
			stored{"lane/n1", `{"levada":1,"body":true}`},
			func(ctx context.Context, l *control.Log) error { return l.RecordLane(ctx, "n1") },
			func(l *control.Log) (any, error) { return l.Lanes(), nil }, []string{"n1"},
		},
		"producer": {
			stored{"producer/7", `{"levada":1,"body":true}`},
			func(ctx context.Context, l *control.Log) error { return l.RecordProducer(ctx, 7) },
			func(l *control.Log) (any, error) { return []bool{l.HasProducer(7), l.HasProducer(8)}, nil }, []bool{true, false},
		},
		"version": {
			stored{"version/0a+1b", `{"levada":1,"body":3}`},
			func(ctx context.Context, l *control.Log) error { return l.RecordRun(ctx, "0a+1b", 3) },
			func(l *control.Log) (any, error) { return l.LastRun("0a+1b") }, 3,
		},
		"pending": {
			stored{"pending/3/in/2", `{"levada":1,"body":{"topic":"in","partition":2,"offset":7,"metadata":"m"}}`},
			func(ctx context.Context, l *control.Log) error { return l.WritePending(ctx, 3, offsets) },
			func(l *control.Log) (any, error) { return l.Pending(3) }, offsets,
		},
		"reset": {
			stored{"reset", `{"levada":1,"body":true}`},
			func(ctx context.Context, l *control.Log) error { return l.BeginReset(ctx) },
			func(l *control.Log) (any, error) { return l.Resetting(), nil }, true,
		},
		"event": {
			stored{"event/moved/RANDOM", `{"levada":1,"body":{"kind":"moved","time":5,"node":"n1","address":"host:1","task":"in-2","step":"vet",` +
				`"record":{"topic":"in","partition":2,"offset":7},"cause":"no",` +
				`"moves":[{"from":"n1","to":"n2","why":"lost","tasks":{"in":[2]}}],"more":3}}`},
			func(ctx context.Context, l *control.Log) error {
				l.Note(event)
				return l.Membership().Write(ctx, nil)
			},
			func(l *control.Log) (any, error) { return l.Events(events.Moved), nil }, []events.Event{event},
		},
		"manifest": {
			stored{"manifest/1/RANDOM", storedManifest},
			func(ctx context.Context, l *control.Log) error {
				_, err := l.Amend(ctx, control.Edition{}, manifest)
				return err
			},
			func(l *control.Log) (any, error) {
				edition, err := l.Manifest()
				return edition.Manifest, err
			}, manifest,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, log := openOn(t)
			rig.Must(t, c.write(client.Ctx, log))
			rig.Equal(t, firstRecord(t, client), c.stored)

			_, log = openOn(t, c.stored)
			got, err := c.read(log)
			rig.Must(t, err)
			rig.Equal(t, got, c.want)
		})
	}
}

const storedManifest = `{"levada":2,"body":{"number":1,"manifest":{"format":2,` +
	`"sources":{"in":{"stage":"in","tasks":3,"partitions":2,"original":1,"forwarded":true,"direct":1}},` +
	`"stores":{"n":{"kind":"windows","window":"1s","layout":{"segments":4,"grace":5,"slack":6,"final":true},` +
	`"formats":{"key":"string","value":"json"},"log":"changelog","stage":"in","tasks":3,"terms":{"a":"sum"},` +
	`"meaning":{"field":{"a":[{"made":"x","from":"in"}]}},"former":{"field":{"b":[{"made":"y"}]}}}},` +
	`"shuffles":{"s":{"formats":{"key":"string","value":"long"},"stage":"s","tasks":2,"from":"in"}},` +
	`"sinks":["out"],"steps":"0a","ids":{"in":"0b"},"retired":{"job-old-changelog":"0c"},"unfenced":{"in":2},` +
	`"generations":{"n-changelog":7},"eras":{"in":1},"rebuilt":{"n":"0d-0e"},` +
	`"fillings":{"n":{"version":"0a+1b","generation":7}},"partial":{"n":"kept"},"restored":"0f",` +
	`"change":{"kind":"rebuild","generation":8,"switched":true,"topics":["t"],"groups":["g"],` +
	`"request":{"names":["n"],"since":"2025-03-02T00:00:00Z","sum":"1a-1b"},"parts":["p"],"short":["q"],` +
	`"starts":{"in":[1,2]},"ends":{"in":[3,4]},"cut":["in"],"partial":{"n":"cut"},"end_time":true,"sole_writer":true,"published":true}}}}`

var manifest = graph.Manifest{
	Format:  2,
	Sources: map[string]graph.SourceEntry{"in": {Stage: "in", Tasks: 3, Partitions: 2, Original: 1, Forwarded: true, Direct: 1}},
	Stores: map[string]graph.Entry{"n": {
		Kind: "windows", Window: "1s", Layout: graph.Layout{Segments: 4, Grace: 5, Slack: 6, Final: true},
		Formats: graph.Formats{Key: "string", Value: "json"}, Log: "changelog", Stage: "in", Tasks: 3, Terms: map[string]string{"a": "sum"},
		Meaning: graph.Meaning{graph.Aggregates: {"a": {{Made: "x", From: "in"}}}}, Former: graph.Meaning{graph.Aggregates: {"b": {{Made: "y"}}}},
	}},
	Shuffles: map[string]graph.Entry{"s": {Formats: graph.Formats{Key: "string", Value: "long"}, Stage: "s", Tasks: 2, From: "in"}},
	Sinks:    []string{"out"}, Steps: "0a", IDs: map[string]string{"in": "0b"},
	Retired: map[string]string{"job-old-changelog": "0c"}, Unfenced: map[string]int{"in": 2},
	Generations: map[string]int{"n-changelog": 7}, Eras: map[string]int{"in": 1},
	Rebuilt: map[string]string{"n": "0d-0e"}, Partial: map[string]string{"n": "kept"}, Restored: "0f",
	Fillings: map[string]graph.Filling{"n": {Version: "0a+1b", Generation: 7}},
	Change: &graph.Change{
		Kind: graph.Rebuild, Generation: 8, Switched: true, Topics: []string{"t"}, Groups: []string{"g"},
		Request: &graph.Request{Names: []string{"n"}, Since: time.Date(2025, 3, 2, 0, 0, 0, 0, time.UTC), Sum: "1a-1b"},
		Parts:   []string{"p"}, Short: []string{"q"}, Starts: map[string][]int64{"in": {1, 2}}, Ends: map[string][]int64{"in": {3, 4}},
		Cut: []string{"in"}, Partial: map[string]string{"n": "cut"}, EndTime: true, SoleWriter: true, Published: true,
	},
}

func TestOnlyTheLatestProducersAreKept(t *testing.T) {
	t.Parallel()
	var records []stored
	for id := range 10_000 {
		records = append(records, stored{fmt.Sprint("producer/", id), `{"levada":1,"body":true}`})
	}
	c, log := openOn(t, records...)
	rig.Must(t, log.RecordProducer(c.Ctx, 5))
	rig.Must(t, log.RecordProducer(c.Ctx, 10_000))
	rig.Equal(t, []bool{log.HasProducer(0), log.HasProducer(1), log.HasProducer(10_000)}, []bool{false, true, true})
}

// Only a heartbeat that goes on counts, so this one is read while it is being written.
func TestTheStoredFormOfAnOperator(t *testing.T) {
	t.Parallel()
	c, log := openOn(t)
	rig.Must(t, log.Operate(c.Ctx, "backup", func(ctx context.Context) error {
		rig.Equal(t, fmt.Sprint(log.Busy(ctx)), "a backup of this job is under way")
		return nil
	}))
	rig.Equal(t, firstRecord(t, c), stored{"operator/RANDOM", `{"levada":1,"body":"backup"}`})
}

// Only reading is pinned, since another release of Go may deflate to other bytes.
func TestTheStoredFormOfASnapshot(t *testing.T) {
	t.Parallel()
	records := slices.Repeat([]stored{{}}, 13_000) // empty values, which would end a reader that did not start from the snapshot
	_, log := openOn(t, append(records,
		stored{"snapshot/0", `{"levada":1,"body":{"next":13000,"by":"B","part":0,"parts":2,"data":"i65Wyk6tVLJSyknMS9XPM1TSUcpP"}}`},
		stored{"snapshot/1", `{"levada":1,"body":{"next":13000,"by":"B","part":1,"parts":2,"data":"SytOLVGyMtdRSspPAcqVFJWm1sZyAQA="}}`},
	)...)
	rig.Equal(t, log.List(""), []control.Entry{{Key: "lane/n1", Offset: 7, Body: []byte("true")}})
}
