package actors_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

func telling(lines *[]string, dryRun bool) actors.StateOptions {
	return actors.StateOptions{DryRun: dryRun, Progress: func(line string) { *lines = append(*lines, line) }}
}

// dropInput deletes all that the input holds.
func (j *job) dropInput() {
	before := map[record.Partition]int64{}
	for _, p := range j.input {
		before[p] = j.Span(p).End
	}
	rig.Must(j.t, j.Purge(j.Ctx, before))
}

func TestRescaleMovesStateUpAndDownWithoutTheInput(t *testing.T) {
	t.Parallel()
	s := newShop(t, 2)
	wantError(t, s.app(s.topology()).Rescale(s.Ctx, actors.StateOptions{}), "has stored nothing")
	for _, tasks := range [][2]int{{5, 1}, {2, 3}} {
		s.sell(95, 30)
		s.finish(s.topology())
		s.dropInput()
		s.userTasks, s.windowTasks = tasks[0], tasks[1]
		wantError(t, s.start(s.topology()).wait(), "cannot change its number of tasks", "rescale")

		var said []string
		edition := s.edition()
		rig.Must(t, s.app(s.topology()).Rescale(s.Ctx, telling(&said, true)))
		rig.Equal(t, s.edition(), edition)
		wantError(t, fmt.Errorf("%q", said), fmt.Sprintf("tasks to %d: n, totals", tasks[0]), fmt.Sprintf("tasks to %d: windows", tasks[1]))
		rig.Must(t, s.app(s.topology()).Rescale(s.Ctx, actors.StateOptions{}))
		m := s.manifest().Manifest
		rig.Equal(t, []any{m.Stores["totals"].Tasks, m.Stores["windows"].Tasks, m.Sources[s.in.Name].Forwarded}, []any{tasks[0], tasks[1], tasks[0] != 2})

		rig.Must(t, s.app(s.topology()).Rescale(s.Ctx, telling(&said, false)))
		rig.Equal(t, strings.HasPrefix(said[len(said)-1], "nothing to move"), true)
	}
	s.sell(20, 30)
	s.check()
	files, err := filepath.Glob(filepath.Join(s.config.Dir, s.config.ID, "n-*.db"))
	rig.Must(t, err)
	rig.Equal(t, len(files), 2)
}

func TestANodeAndAnOperatorKeepOutOfEachOthersWay(t *testing.T) {
	t.Parallel()
	s := newShop(t, 2)
	s.sell(30, 10)
	n := s.start(s.topology())
	rig.Must(t, n.WaitReady(s.Ctx))
	wantError(t, s.app(s.topology()).Rescale(s.Ctx, actors.StateOptions{}), "stop every node before a rescale")
	wantError(t, s.app(s.topology()).Backup(s.Ctx, t.TempDir(), actors.StateOptions{}), "stop every node before a backup")
	wantError(t, s.start(s.topology(), inFolder(t.TempDir()), rebuilding("totals")).wait(), "stop every node before a rebuild")
	rig.Must(t, n.stop())

	log, err := control.Find(s.Ctx, s.Client, s.config.ID)
	rig.Must(t, err)
	defer log.Close()
	rig.Must(t, log.Operate(s.Ctx, "backup", func(context.Context) error {
		n = s.start(s.topology())
		n.awaitSaying(t, "a backup of this job is under way")
		wantError(t, s.app(s.topology()).Rescale(s.Ctx, actors.StateOptions{}), "a backup of this job is under way")
		return nil
	}))
	rig.Must(t, n.WaitReady(s.Ctx))
	rig.Must(t, n.stop())
	s.check()
}

// Each kill is followed by the old version, which either finds its state whole or is told that the switch has been made.
func TestARescaleThatIsKilledAnywhereLeavesOneWholeState(t *testing.T) {
	t.Parallel()
	s := newShop(t, 1)
	s.sell(20, 10)
	s.finish(s.topology())
	s.windowTasks = 1
	var whole, switched int
	for request, killed := 1, true; killed; request += 2 {
		was := s.windowTasks
		s.windowTasks = 3 - was
		killed = s.killedAt(request, func(ctx context.Context, fused func(*actors.Config)) error {
			return s.app(s.topology(), fused).Rescale(ctx, actors.StateOptions{})
		})
		if s.sell(7, 10); s.manifest().Manifest.Stores["windows"].Tasks == was {
			s.windowTasks, whole = was, whole+1
		} else {
			switched++
		}
		s.finish(s.topology())
	}
	rig.Equal(t, whole > 2 && switched > 2, true)
	s.check()
}

func TestAProcessorsStoreMovesOnlyIfItsKeysAreItsRecords(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		partitions int
		prefix     string
		refusal    string
	}{"by key": {2, "", ""}, "by another key": {2, "seen ", "nothing says where a row is needed"}, "in one task": {1, "", "say so with --keep seen"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, c.partitions)
			topology := func(tasks int) *streams.Topology {
				top := streams.NewTopology()
				seen := streams.NewStore[string, int64](top, "seen")
				top.Configure("seen", streams.StoreOptions{Tasks: tasks})
				streams.ProcessValues(streams.ReadStream(top, j.in), "count", func(env *streams.Env, emit streams.Handler[string, int64]) (streams.Handler[string, string], error) {
					return func(r streams.Record[string, string]) error {
						n, _, err := seen.Get(env, c.prefix+r.Key)
						return errors.Join(err, seen.Put(env, c.prefix+r.Key, n+1), emit(streams.Record[string, int64]{Key: r.Key, Value: n + 1}))
					}, nil
				}, seen).To(j.out)
				return top
			}
			j.send(repeat(30, 1)...)
			j.finish(topology(0))
			tasks, err := 3, j.app(topology(3)).Rescale(j.Ctx, actors.StateOptions{})
			if c.refusal != "" {
				tasks = 0
				wantError(t, err, c.refusal)
			} else {
				rig.Must(t, err)
			}
			j.send(repeat(30, 1)...)
			j.finish(topology(tasks))
			rig.Equal(t, j.output(), counted(30, 2))
			rig.Equal(t, j.leftovers(), []string(nil))
		})
	}
}

func TestEveryFrozenJobCanBeRescaledRestoredAndRebuilt(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/frozen/*.json.gz")
	rig.Must(t, err)
	for _, path := range paths {
		for _, operation := range []string{"rescale", "restore", "rebuild"} {
			t.Run(filepath.Base(path)+" "+operation, func(t *testing.T) {
				t.Parallel()
				j, s := newFrozenJob(t), readSnapshot(t, path)
				s.Files = nil
				j.restore(s)
				top := j.everyStore(false)
				switch operation {
				case "rescale":
					top.Configure("count", streams.StoreOptions{Tasks: 3})
					top.Configure("groups", streams.StoreOptions{Tasks: 2})
					top.Keep("firsts", "timers")
					rig.Must(t, j.app(top).Rescale(j.Ctx, actors.StateOptions{}))
				case "restore":
					edition := j.edition()
					rig.Must(t, j.app(top).Backup(j.Ctx, j.config.Dir, actors.StateOptions{}))
					rig.Equal(t, j.edition(), edition)
					_, err := j.app(top).Reset(j.Ctx, actors.ResetOptions{})
					rig.Must(t, errors.Join(err, j.app(top).Restore(j.Ctx, j.config.Dir, actors.StateOptions{})))
				default:
					j.config.Rebuild = []string{"count"}
				}
				j.finishFrozen(top)
			})
		}
	}
}
