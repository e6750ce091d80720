package nexmark

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/levada-streams/levada/internal/model/record"
)

func TestTheSiteHasNexmarksMixAndSkew(t *testing.T) {
	const n = 50_000
	counts := map[string]int{}
	var lastPerson, lastAuction int64
	var hotAuctions, hotBidders int
	for e := range first(n, Query{Inputs: []string{people, auctions, bids}}.events) {
		counts[e.topic]++
		switch v := e.value.(type) {
		case *person:
			lastPerson = v.ID
		case *auction:
			if lastAuction = v.ID; v.Seller < firstID || v.Seller > lastPerson {
				t.Fatalf("the seller does not exist: %+v", v)
			}
		case *bid:
			if min(v.Auction, v.Bidder) < firstID || v.Auction > lastAuction || v.Bidder > lastPerson {
				t.Fatalf("the auction or the bidder does not exist: %+v", v)
			}
			if v.Auction%hotEvery == 0 {
				hotAuctions++
			}
			if v.Bidder%hotEvery == 0 {
				hotBidders++
			}
		}
	}
	if want := map[string]int{people: 1000, auctions: 3000, bids: 46_000}; !maps.Equal(counts, want) {
		t.Errorf("got %v, want %v", counts, want)
	}
	if a, b := 100*hotAuctions/counts[bids], 100*hotBidders/counts[bids]; a < 48 || a > 53 || b < 73 || b > 78 {
		t.Errorf("%d%% of bids are for hot auctions and %d%% by hot bidders, not a half and three quarters", a, b)
	}
}

func TestEveryRunContinuesItsWarmUpAndHasResults(t *testing.T) {
	const warmUp, total = 100, 12_000
	for _, q := range Queries {
		input := func(n int) (all []string) {
			var now int64
			for topic, r := range q.Input(n, total) {
				if r.Time < now {
					t.Fatalf("%s: time goes back at record %d", q.Name, len(all))
				}
				if now = r.Time; len(all) < warmUp {
					topic = fmt.Sprint(topic, *r)
				}
				all = append(all, topic)
			}
			return all
		}
		if whole := input(total); len(whole) != total || !slices.Equal(whole[:warmUp], input(warmUp)) {
			t.Errorf("%s: a run of %d records does not begin with its warm-up, or is not %d long", q.Name, len(whole), total)
		}
		partitions := map[int32]bool{}
		for r := range q.Output(total) {
			partitions[record.Place(r.Key, Partitions)] = true
		}
		if len(partitions) < 2 {
			t.Errorf("%s has next to no output, so its check proves little", q.Name)
		}
	}
}
