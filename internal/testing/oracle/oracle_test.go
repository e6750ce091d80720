package oracle

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/partitions/memrun"
)

var (
	histories = flag.Int("histories", 0, "how many histories each operator gets; 0 is each test's default")
	onlySeed  = flag.Uint64("seed", 0, "run the history with this seed alone")
	withJava  = flag.Bool("java", false, "compare with Kafka Streams although the tests do not run on Apache Kafka")
)

func seeds(byDefault int) (list []uint64) {
	if *onlySeed != 0 {
		return []uint64{*onlySeed}
	}
	if *histories > 0 {
		byDefault = *histories
	}
	for i := range byDefault {
		list = append(list, uint64(i+1))
	}
	return list
}

// history returns an operator's input for a seed, and whether no deliberate difference can show in it.
func (op operator) history(seed uint64) (h history, exact bool) {
	h = generate(seed, op.topics)
	if op.agree != nil && seed%2 == 0 {
		return op.agree(h), true
	}
	return h, op.agree == nil
}

// compare reports how Levada's output differs from another.
func compare(h history, levada, other []result, name string) error {
	if diff := cmp.Diff(h.byKey(other), h.byKey(levada)); diff != "" {
		return fmt.Errorf("the outputs differ (-%s +Levada):\n%s%v", name, diff, h)
	}
	return nil
}

// judge holds Levada to the batch computation always, and to Kafka Streams too if the history is exact.
func judge(op operator, h history, exact bool, levada, kafka []result) (identical bool, err error) {
	differs := compare(h, levada, kafka, "Kafka Streams")
	if err = compare(h, levada, op.batch(h), "batch"); exact {
		err = errors.Join(err, differs)
	}
	return differs == nil, err
}

func TestOperatorsAgreeWithKafkaStreams(t *testing.T) {
	if !kafkatest.Real() && !*withJava {
		t.Skip("Kafka Streams takes part when the tests run on Apache Kafka, or with -java")
	}
	list := seeds(16)
	var trials []trial
	for _, op := range operators {
		for _, seed := range list {
			h, _ := op.history(seed)
			trials = append(trials, trial{op.name, h})
		}
	}
	kafka := runKafkaStreams(t, trials)
	var table strings.Builder
	for i, op := range operators {
		t.Run(op.name, func(t *testing.T) {
			identical, records := 0, 0
			for j, seed := range list {
				h, exact := op.history(seed)
				levada := runLevada(t, op, h)
				same, err := judge(op, h, exact, levada, kafka[i*len(list)+j])
				if err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				if records += len(levada); same {
					identical++
				}
			}
			fmt.Fprintf(&table, "%-20s %5d identical %5d decided by batch %7d results\n", op.name, identical, len(list)-identical, records)
		})
	}
	t.Logf("histories:\n%s", &table)
}

func TestOperatorsAgreeWithBatch(t *testing.T) {
	for _, op := range operators {
		t.Run(op.name, func(t *testing.T) {
			for _, seed := range seeds(12) {
				h, _ := op.history(seed)
				if err := compare(h, runLevada(t, op, h), op.batch(h), "batch"); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
			}
		})
	}
}

var disturbances = []disturbance{
	{name: "a restart from the changelog after every record", after: func(j *memrun.Job, _ int) error {
		j.Crash(true)
		return nil
	}},
	// State is read from the file only once it has been flushed, which takes a while, and is no longer cached.
	{name: "restarts on bbolt's files", options: memrun.Options{Disk: true}, after: func(j *memrun.Job, event int) (err error) {
		if event%8 == 7 {
			err = j.Advance(time.Minute)
			j.Crash(false)
		}
		return err
	}},
	{name: "almost no memory", options: memrun.Options{Memory: 1}},
}

func TestRestartsAndEnginesChangeNothing(t *testing.T) {
	for _, op := range operators {
		t.Run(op.name, func(t *testing.T) {
			t.Parallel()
			for _, seed := range seeds(2) {
				h := generate(seed, op.topics)
				want := runLevada(t, op, h)
				for _, d := range disturbances {
					if diff := cmp.Diff(want, runDisturbed(t, op, h, d)); diff != "" {
						t.Fatalf("seed %d: the outputs differ (-undisturbed +%s):\n%s%v", seed, d.name, diff, h)
					}
				}
			}
		})
	}
}

func TestAWrongOperatorIsCaught(t *testing.T) {
	sound := operators[slices.IndexFunc(operators, func(op operator) bool { return op.name == "tumbling" })]
	for fault, build := range map[string]func(job) changes{
		"a millisecond more of grace": func(j job) changes { return windows(j.sum(left, j.tumbling().Grace(ms(j.Grace+1)))) },
		"only the last update":        func(j job) changes { return windows(j.sum(left, j.tumbling().Final())) },
		"a key left out":              func(j job) changes { return sound.build(j).Filter(func(k string, _ maybe) bool { return k[0] != 'z' }) },
		"its updates held back": func(j job) changes {
			return windows(j.sum(left, j.tumbling()).Suppress("wait", ms(1)))
		},
	} {
		wrong := sound
		wrong.build = build
		caught := false
		for seed := uint64(1); seed <= 40 && !caught; seed++ {
			h, _ := sound.history(seed)
			// Were Kafka Streams wrong in the same way, the batch computation would still object.
			levada := runLevada(t, wrong, h)
			_, err := judge(wrong, h, false, levada, levada)
			caught = err != nil
		}
		if !caught {
			t.Errorf("an operator with %s passed", fault)
		}
	}
}

func TestKafkaStreamsMayDifferOnlyWhereThatIsDeliberate(t *testing.T) {
	op := operators[0]
	h, _ := op.history(1)
	levada := runLevada(t, op, h)
	for fault, spoil := range map[string]func(*result){
		"value": func(r *result) { r.Value += "0" },
		"key":   func(r *result) { r.Key += "0" },
		"time":  func(r *result) { r.Time++ },
		"cause": func(r *result) { r.Cause++ },
	} {
		kafka := slices.Clone(levada)
		spoil(&kafka[0])
		if _, err := judge(op, h, true, levada, kafka); err == nil {
			t.Errorf("a result with another %s passed on an exact history", fault)
		}
		if identical, err := judge(op, h, false, levada, kafka); identical || err != nil {
			t.Errorf("a result with another %s was not decided by batch: identical is %v, and the error %v", fault, identical, err)
		}
	}
}
