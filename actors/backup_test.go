package actors_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/kafka/embedded"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

func (j *job) backUp(top *streams.Topology) (path string) {
	j.t.Helper()
	path = filepath.Join(j.t.TempDir(), "backups", "job")
	rig.Must(j.t, j.app(top).Backup(j.Ctx, path, actors.StateOptions{}))
	return path
}

func (j *job) resetAll(top *streams.Topology) {
	j.t.Helper()
	_, err := j.app(top).Reset(j.Ctx, actors.ResetOptions{})
	rig.Must(j.t, err)
}

func TestABackupComesBackAfterAResetAndRepeatsNoOutput(t *testing.T) {
	t.Parallel()
	s := newShop(t, 3)
	s.sell(95, 30)
	s.finish(s.topology())
	path := s.backUp(s.topology())
	restore := func() error { return s.app(s.topology()).Restore(s.Ctx, path, actors.StateOptions{}) }
	wantError(t, restore(), "reset it first")
	s.dropInput()
	s.resetAll(s.topology())

	killed := s.killedAt(8, func(ctx context.Context, fused func(*actors.Config)) error {
		return s.app(s.topology(), fused).Restore(ctx, path, actors.StateOptions{})
	})
	rig.Equal(t, killed, true)
	wantError(t, s.start(s.topology()).wait(), "a restore of this job was interrupted")
	rig.Must(t, restore())
	rig.Must(t, restore()) // as after a kill at the very end
	s.sell(40, 30)
	s.check()
	wantError(t, restore(), "reset it first")
}

func TestADamagedOrForeignBackupChangesNothing(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	top, _ := j.counting()
	j.send(repeat(5, 2)...)
	j.finish(top)
	path := j.backUp(top)
	j.resetAll(top)
	whole, err := os.ReadFile(path)
	rig.Must(t, err)
	spoiled := filepath.Join(t.TempDir(), "spoiled")
	restore := func(data []byte) error {
		rig.Must(t, os.WriteFile(spoiled, data, 0o600))
		return j.app(top).Restore(j.Ctx, spoiled, actors.StateOptions{})
	}
	const version = len("Levada backup\n")
	for i := version + 1; i < len(whole); i += 37 {
		wantError(t, restore(slices.Concat(whole[:i], []byte{whole[i] ^ 1}, whole[i+1:])), "is damaged")
		wantError(t, restore(whole[:i]), "is damaged or cut short")
	}
	wantError(t, restore(slices.Concat(whole[:version], []byte{2}, whole[version+1:])), "written by a newer version")
	wantError(t, restore([]byte("user,cents\n")), "is not a backup")
	wantError(t, j.app(top, func(c *actors.Config) { c.ID += "2" }).Restore(j.Ctx, path, actors.StateOptions{}), "is a backup of the job")
	wantError(t, j.app(j.shufflingOnly()).Restore(j.Ctx, path, actors.StateOptions{}), "has to be as it was")
	rig.Equal(t, j.edition(), 0)

	j.finish(top)
	wantError(t, j.app(top).Backup(j.Ctx, spoiled, actors.StateOptions{}), "is no backup, so it is not replaced")
}

func (j *job) shufflingOnly() *streams.Topology {
	top := streams.NewTopology()
	streams.Count(streams.ReadStream(top, j.in), "other").To(j.out)
	return top
}

// mirror returns the job on a broker of its own, whose input has so many other records and then, changed by edit, the job's.
func (j *job) mirror(padding int, edit func(*record.Record)) *job {
	broker, err := embedded.Start("", 1)
	rig.Must(j.t, err)
	j.t.Cleanup(func() { rig.Must(j.t, broker.Close()) })
	m := *j
	m.Rig, m.config.Brokers, m.config.Dir = rig.New(j.t, broker.Addrs()), broker.Addrs(), j.t.TempDir()
	_, err = m.CreateTopic(m.Ctx, m.in.Name, len(m.input), map[string]string{"retention.ms": "-1"})
	rig.Must(j.t, err)
	for _, p := range j.input {
		batch := new(record.Batch)
		for range padding {
			batch.Append(&record.Record{Key: []byte("padding"), Value: []byte("0")})
		}
		span := j.Span(p)
		rig.Must(j.t, j.Read(j.Ctx, p, span.Start, span.End, func(r *record.Record) error {
			edit(r)
			batch.Append(r)
			return nil
		}))
		_, err = m.Append(m.Ctx, record.Output{Partition: p, Batch: batch})
		rig.Must(j.t, err)
	}
	return &m
}

func TestABackupGoesOnInAMirrorAtOtherOffsets(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	top, _ := j.counting()
	j.send(repeat(4, 30)...)
	j.finish(top)
	path := j.backUp(top)
	j.send(repeat(4, 31)[4*30:]...)
	for name, c := range map[string]struct {
		edit    func(*record.Record)
		refusal string
	}{
		"the same times": {edit: func(*record.Record) {}},
		"other times":    {edit: func(r *record.Record) { r.Time += 1000 }},
		"other values":   {func(r *record.Record) { r.Value = []byte("1") }, "is no mirror of the job's input"},
	} {
		m := j.mirror(7, c.edit)
		if err := m.app(top).Restore(m.Ctx, path, actors.StateOptions{}); c.refusal != "" {
			wantError(t, err, c.refusal)
			rig.Equal(t, m.edition(), 0)
			continue
		} else if err != nil {
			t.Fatal(name, err)
		}
		m.finish(top)
		rig.Equal(t, m.output(), map[string][]int64{"k0": {31}, "k1": {31}, "k2": {31}, "k3": {31}})
		wantError(t, m.start(top, rebuilding("n")).wait(), "has no record of where it began")
	}
}

// Among records of one time the later offset wins, which a mirror with lower offsets must not upset.
func TestAMirrorKeepsTheOrderOfEqualRecords(t *testing.T) {
	t.Parallel()
	j, top := newJob(t, 1), streams.NewTopology()
	in := streams.ReadStream(top, j.in)
	streams.Count(in, "n").To(j.out)
	in.Latest("latest").To(streams.Topic[string, string]{Name: j.config.ID + "-latest"})
	at := func(time int64, records ...string) {
		for _, r := range records {
			j.sent = time - 1
			j.send(r)
		}
	}
	at(1, slices.Repeat([]string{"gone=1"}, 50)...)
	at(2, slices.Repeat([]string{"k=same"}, 40)...)
	j.finish(top)
	rig.Must(t, j.Purge(j.Ctx, map[record.Partition]int64{j.input[0]: 50}))
	path := j.backUp(top)
	at(2, "k=same", "k=last")
	m := j.mirror(0, func(*record.Record) {})
	rig.Must(t, m.app(top).Restore(m.Ctx, path, actors.StateOptions{}))
	m.finish(top)
	rig.Equal(t, m.output(), map[string][]int64{"k": {41, 42}})
	rig.Equal(t, m.Values(record.Partition{Topic: j.config.ID + "-latest"}), []string{"same", "last"})
}

const frozenBackup = "testdata/frozen/format1.backup"

// With -freeze it writes the backup, unless there is one.
func TestTheFrozenBackupGoesOnToTheRightResult(t *testing.T) {
	t.Parallel()
	j := newFrozenJob(t)
	j.restore(readSnapshot(t, "testdata/frozen/format2.json.gz"))
	top := j.everyStore(false)
	if _, missing := os.Stat(frozenBackup); missing != nil && *freeze != "" {
		rig.Must(t, j.app(top).Backup(j.Ctx, frozenBackup, actors.StateOptions{}))
	}
	j.resetAll(top)
	rig.Must(t, j.app(top).Restore(j.Ctx, frozenBackup, actors.StateOptions{}))
	j.finishFrozen(top)
}
