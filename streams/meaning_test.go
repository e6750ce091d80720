package streams_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

func storing[K, V any](t *testing.T) *graph.Graph {
	top := streams.NewTopology()
	streams.ReadTable(top, "s", streams.Topic[K, V]{Name: "in"})
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestWhichChangesOfAStoredTypeAreRefused(t *testing.T) {
	type (
		item struct{ SKU string }
		tree struct{ Children []*tree }
		cart struct {
			Items []item
			At    time.Time
		}
		retagged struct {
			Lines []item `json:"Items"`
			At    *time.Time
			Tree  tree
		}
	)
	carts, facts := storing[string, cart](t), graph.Facts{Partitions: map[string]int{"in": 1}}
	for want, versions := range map[string][2]*graph.Graph{
		"<nil>": {carts, storing[string, retagged](t)},
		"At of the value was `Time` and is now `int64`": {carts, storing[string, struct{ At int }](t)},
		"Items[].SKU of the value is gone":              {carts, storing[string, struct{ At time.Time }](t)},
		"has given way to the field Items[].Code":       {carts, storing[string, struct{ Items []struct{ Code string } }](t)},
		"the key was `A int64, B int64`":                {storing[struct{ A, B int }, cart](t), storing[struct{ B, A int }, cart](t)},
		"N of the value (`int64`) has given way": {
			storing[string, streams.Maybe[struct{ N int }]](t), storing[string, streams.Maybe[struct{ M int }]](t),
		},
	} {
		manifest, _ := versions[0].Reconcile(graph.Manifest{}, facts)
		_, err := versions[1].Reconcile(manifest, facts)
		if got := fmt.Sprint(err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}

func TestAKeySerdeThatGivesOtherBytesUnderOneNameIsRefused(t *testing.T) {
	type id struct{ Shop, Till string }
	keyedBy := func(text func(id) string) *graph.Graph {
		top := streams.NewTopology()
		keys := serde.New("id", func(dst []byte, k id) ([]byte, error) { return append(dst, text(k)...), nil }, nil)
		streams.Count(streams.ReadStream(top, streams.Topic[id, string]{Name: "in", Key: keys}), "n")
		g, err := graph.Of(top)
		if err != nil {
			t.Fatal(err)
		}
		return g
	}
	facts := graph.Facts{Partitions: map[string]int{"in": 1}}
	manifest, _ := keyedBy(func(k id) string { return k.Shop + "/" + k.Till }).Reconcile(graph.Manifest{}, facts)
	// A job's manifest has this, so the made-up key must stay as it is.
	if got := manifest.Stores["n"].Meaning["serde's output for a made-up key"][""][0].Made; got != `" Key é6789/ Key é1389"` {
		t.Errorf("the made-up key is %s", got)
	}
	for name, c := range map[string]struct {
		text    func(id) string
		refused bool
	}{
		"the same bytes":    {func(k id) string { return fmt.Sprint(k.Shop, "/", k.Till) }, false},
		"one that panics":   {func(id) string { panic("no such shop") }, false},
		"another separator": {func(k id) string { return k.Shop + ":" + k.Till }, true},
		"another order":     {func(k id) string { return k.Till + "/" + k.Shop }, true},
		"a field less":      {func(k id) string { return k.Shop }, true},
		"lower case":        {func(k id) string { return strings.ToLower(k.Shop + "/" + k.Till) }, true},
	} {
		if _, err := keyedBy(c.text).Reconcile(manifest, facts); strings.Contains(fmt.Sprint(err), "made-up key was") != c.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func foldOnce[A any](t *testing.T, add func(*A), options ...func(*streams.Topology)) error {
	top, in := streams.NewTopology(), streams.Topic[string, string]{Name: "in"}
	for _, o := range options {
		o(top)
	}
	streams.Aggregate(streams.ReadStream(top, in), "s", func(_ string, sum A, _ string) (A, error) { add(&sum); return sum, nil })
	d := streamtest.New(t, top, onePartition)
	_ = d.Err()
	streamtest.Send(d, in, "k", "v")
	return d.Err()
}

func TestAnAggregateThatDoesNotSurviveItsSerdeEndsTheJob(t *testing.T) {
	type distinct struct {
		N    int
		Seen map[string]bool `json:"-"`
	}
	see := func(d *distinct) { d.N, d.Seen = 1, map[string]bool{"v": true} }
	skip := func(top *streams.Topology) { top.OnError(func(*streams.RecordError) error { return nil }) }
	for _, err := range []error{foldOnce(t, see), foldOnce(t, see, skip)} {
		if got := fmt.Sprint(err); !strings.Contains(got, `the values of "s" do not survive their serde`) || !strings.Contains(got, ".Seen") {
			t.Errorf("got %s", got)
		}
	}

	type sound struct {
		At        time.Time
		Big       *big.Int
		Empty     []int `json:",omitempty"`
		Zero      *big.Rat
		Raw, None json.RawMessage
	}
	if err := foldOnce(t, func(s *sound) {
		*s = sound{time.Now(), big.NewInt(math.MaxInt64), []int{}, new(big.Rat), []byte("[ 1 ]"), nil}
	}); err != nil {
		t.Error(err)
	}
}

func TestKeySerdesWithNoNameAreNotTakenForOne(t *testing.T) {
	inBase := func(base int) serde.Serde[int64] {
		return serde.New("", func(dst []byte, n int64) ([]byte, error) { return strconv.AppendInt(dst, n, base), nil },
			func(data []byte) (int64, error) { return strconv.ParseInt(string(data), base, 64) })
	}
	top, out := streams.NewTopology(), streams.Topic[int64, string]{Name: "out"}
	left, right := streams.Topic[int64, string]{Name: "l", Key: inBase(10)}, streams.Topic[int64, string]{Name: "r", Key: inBase(2)}
	streams.Join(streams.ReadStream(top, left), streams.ReadTable(top, "r", right), "j",
		streams.Inner(func(_, row string) (string, error) { return row, nil })).To(out)
	d := streamtest.New(t, top, nil)
	for key := range int64(30) {
		streamtest.Send(d, right, key, "row")
		streamtest.Send(d, left, key, "event")
	}
	if got := len(streamtest.Read(d, out)); got != 30 {
		t.Errorf("%d of 30 records found their row", got)
	}
}
