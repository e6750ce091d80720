package memrun_test

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
)

// A generated job is run on generated input as a batch, as a replay and live, on several partition counts, with pauses,
// delays and crashes. Every run must end with the answer of plain arithmetic.

const (
	second = int64(1000)
	minute = 60 * second
	dawn   = 1_700_000_000 * second
)

// sale is one input record. Its Kafka key is its shop.
type sale struct {
	ID            int
	Shop, Product string
	Time, Cents   int64
}

// price is one update of a table, or its deletion if Cents is 0.
type price struct {
	Product     string
	Time, Cents int64
}

var (
	sales   = streams.Topic[string, sale]{Name: "sales"}
	prices  = streams.Topic[string, int64]{Name: "prices"}
	results = streams.Topic[string, int64]{Name: "results"}
)

type input struct {
	sales  []sale
	prices []price
	// inOrder says that the sales are written in order of time, across all partitions.
	inOrder bool
}

func generateInput(r *rand.Rand, j generatedJob) (in input) {
	in.inOrder = j.needsOrder
	disorder, pace := []int64{0, 20 * second, 8 * minute}[r.IntN(3)], []int64{2 * second, 20 * second, 50 * second}[r.IntN(3)]
	if in.inOrder {
		disorder = 0
	}
	now, wild := dawn, !in.inOrder && j.grace < 0 && r.IntN(2) == 0
	for id := range 30 + r.IntN(150) {
		now += 1 + r.Int64N(pace)
		s := sale{id, fmt.Sprint("shop", r.IntN(7)), fmt.Sprint("p", r.IntN(4)), now - r.Int64N(disorder+1), 1 + r.Int64N(99)}
		if !in.inOrder && r.IntN(2) == 0 {
			s.Time -= s.Time % (10 * second) // so that some tie
		}
		if in.sales = append(in.sales, s); wild && id%20 == 19 { // a device of its own, whose clock is fast
			s.ID, s.Shop, s.Time = -id, "fast", now+[]int64{50, 500_000}[r.IntN(2)]*minute
			in.sales = append(in.sales, s)
		}
		if j.dedupes && r.IntN(5) == 0 {
			if again := in.sales[max(len(in.sales)-1-r.IntN(3), 0)]; again.Shop != "fast" {
				in.sales = append(in.sales, again)
			}
		}
	}
	for product := range 3 { // the fourth has no price
		at := []int64{dawn - minute, dawn + (now-dawn)/2, now + 600_000*minute}[r.IntN(3)] // the last was loaded long after
		for i := range 1 + r.IntN(5) {
			p := price{fmt.Sprint("p", product), at, 1 + r.Int64N(9)}
			if i > 0 && r.IntN(4) == 0 {
				p.Cents = 0
			}
			in.prices = append(in.prices, p)
			at += 1 + r.Int64N((now-dawn)/3)
		}
	}
	return in
}

// way is how a job is run.
type way struct {
	name       string
	partitions int
	live       bool
	batch      bool
	rescaled   bool
}

// run returns the last value of each key in the job's output, and the sales that it parked.
func (w way) run(t *testing.T, r *rand.Rand, j generatedJob, in input, faults memrun.Faults) (answer map[string]int64, parked []int, err error) {
	top := streams.NewTopology()
	j.build(top)
	g, err := graph.Of(top)
	if err != nil {
		return nil, nil, err
	}
	o := memrun.Options{Partitions: w.partitions, Dir: t.TempDir(), Now: 2 * dawn, Faults: faults}
	if o.Rescales = w.rescaled; !w.batch {
		o.Chaos, o.CrashEvery, o.Memory = r, []int{0, 300, 1000}[r.IntN(3)], []int64{16 << 10, 64 << 10, 0}[r.IntN(3)]
	}
	job := memrun.New(g, o)
	defer job.Stop()
	job.Grow(prices.Name, 1+r.IntN(3))
	for _, p := range in.prices {
		row := record.Record{Time: p.Time, Key: []byte(p.Product)}
		if p.Cents != 0 {
			row.Value = binary.BigEndian.AppendUint64(nil, uint64(p.Cents))
		}
		job.Produce(prices.Name, -1, row)
	}
	w.feed(r, job, in)
	if err := job.Finish(true); err != nil {
		return nil, nil, err
	}

	answer = map[string]int64{}
	for _, e := range job.Read(results.Name, 0) {
		if e.Value != nil {
			answer[string(e.Key)] = int64(binary.BigEndian.Uint64(e.Value))
		} else if !j.expires {
			delete(answer, string(e.Key))
		}
	}
	for _, e := range job.Read(graph.LateTopic(memrun.App), 0) {
		var s sale
		err = errors.Join(err, json.Unmarshal(e.Value, &s))
		parked = append(parked, s.ID)
	}
	slices.Sort(parked)
	return answer, parked, err
}

// feed writes the sales. Live, the job runs meanwhile, and one partition's producer may pause for long enough to fall idle.
// Finish returns any error.
func (w way) feed(r *rand.Rand, job *memrun.Job, in input) {
	var paused []sale
	send := func(all ...sale) {
		for _, s := range all {
			value, _ := json.Marshal(s)
			job.Produce(sales.Name, -1, record.Record{Time: s.Time, Key: []byte(s.Shop), Value: value})
		}
	}
	pausing, speed := int32(-1), []int{4, 40}[r.IntN(2)]
	for _, s := range in.sales {
		if record.Place([]byte(s.Shop), w.partitions) == pausing {
			paused = append(paused, s)
		} else {
			send(s)
		}
		if !w.live {
			continue
		}
		for range r.IntN(speed) {
			job.Act()
		}
		switch r.IntN(60) {
		case 0, 1, 2, 3:
			_ = job.Advance(75 * time.Second)
		case 4:
			_ = job.Finish(false)
		case 5:
			job.Stop()
		case 6:
			send(paused...)
			if paused, pausing = nil, -1; !in.inOrder {
				pausing = r.Int32N(int32(w.partitions))
			}
		}
	}
	if send(paused...); !w.batch {
		_ = job.Advance(75 * time.Second)
	}
}

// disagreement runs a seed's job in every way, and describes the first run that does not end as it should.
func disagreement(t *testing.T, r *rand.Rand, faults memrun.Faults) string {
	j := generateJob(r)
	in := generateInput(r, j)
	for _, w := range []way{
		{name: "batch", partitions: 1, batch: true},
		{name: "replay", partitions: 2 + r.IntN(4)},
		{name: "live", partitions: 1 + r.IntN(2), live: true},
		{name: "live", partitions: 3 + r.IntN(3), live: true},
		{name: "rescaled", partitions: 1 + r.IntN(4), live: r.IntN(2) == 0, rescaled: true},
	} {
		want, wantParked := j.compute(in, w.partitions)
		got, parked, err := w.run(t, r, j, in, faults)
		if diff := gocmp.Diff(want, got) + gocmp.Diff(wantParked, parked); diff != "" || err != nil {
			return fmt.Sprintf("%s, %s on %d partitions: %v (-arithmetic +job):\n%s", j.name, w.name, w.partitions, err, diff)
		}
	}
	return ""
}

func TestAJobHasOneAnswerHoweverItIsRun(t *testing.T) {
	eachOfSeeds(t, 100, func(t *testing.T, r *rand.Rand) {
		if wrong := disagreement(t, r, memrun.Faults{}); wrong != "" {
			t.Error(wrong)
		}
	})
}

func TestPlantedFaultsChangeTheAnswer(t *testing.T) {
	feeds := func(spoil func(*graph.Feed)) memrun.Faults {
		return memrun.Faults{Plan: func(p *graph.Plan) {
			for _, stage := range p.Stages {
				for _, f := range stage.Feeds {
					spoil(f)
				}
			}
		}}
	}
	for name, faults := range map[string]memrun.Faults{
		"every leap is believed":         feeds(func(f *graph.Feed) { f.Leap = 0 }),
		"a table is not loaded first":    feeds(func(f *graph.Feed) { f.First = false }),
		"records are taken as they come": feeds(func(f *graph.Feed) { cmp.Or(f.Channel, new(graph.Channel)).Ordered = false }),
		"old results are not taken back": {Plan: func(p *graph.Plan) {
			for _, n := range p.Graph.Nodes {
				if n.Retractions == graph.Applies {
					n.Retractions = 0
				}
			}
		}},
		"a restart forgets what was taken": {Metadata: func(n *step.Metadata) { n.Taken = nil }},
		"an idle sender's state is dropped": {Metadata: func(n *step.Metadata) {
			for name, o := range n.Outlets {
				o.Dormant = o.Idle
				n.Outlets[name] = o
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(400) {
				if disagreement(t, rand.New(rand.NewPCG(seed, 5)), faults) != "" {
					t.Log("found by seed", seed)
					return
				}
			}
			t.Error("no seed found it")
		})
	}
}
