package nexmark

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"
)

// results takes a plain computation's output. The computations rely on the input being in time
// order, and share no logic with the jobs. A result has the time of the last event that it covers.
type results func(key any, time int64, value any)

func startOf(t int64, size time.Duration) int64 { return t - t%size.Milliseconds() }

func plainQ0(in iter.Seq[event], out results) {
	for e := range in {
		out(e.key, e.time, e.value)
	}
}

func plainQ1(in iter.Seq[event], out results) {
	for e := range in {
		inEuros := *e.value.(*bid)
		inEuros.Price = inEuros.Price * 908 / 1000
		out(e.key, e.time, inEuros)
	}
}

func plainQ2(in iter.Seq[event], out results) {
	for e := range in {
		if b := e.value.(*bid); b.Auction%123 == 0 {
			out(b.Auction, e.time, priced{b.Auction, b.Price})
		}
	}
}

func plainQ3(in iter.Seq[event], out results) {
	sellers := map[int64]seller{}
	for e := range in {
		switch v := e.value.(type) {
		case *person:
			sellers[v.ID] = seller{v.Name, v.City, v.State}
		case *auction:
			if s := sellers[v.Seller]; v.Category == 10 && slices.Contains([]string{"OR", "ID", "CA"}, s.State) {
				out(v.ID, e.time, listing{v.ID, s})
			}
		}
	}
}

func plainQ5(in iter.Seq[event], out results) {
	counts, last := map[int64]map[int64]int64{}, map[int64]int64{}
	for e := range in {
		for start := startOf(e.time, hop); start+window.Milliseconds() > e.time; start -= hop.Milliseconds() {
			if counts[start] == nil {
				counts[start] = map[int64]int64{}
			}
			counts[start][e.value.(*bid).Auction]++
			last[start] = e.time
		}
	}
	for start, byAuction := range counts {
		var hottest heat
		for _, id := range slices.Sorted(maps.Keys(byAuction)) {
			if byAuction[id] > hottest.Bids {
				hottest = heat{id, byAuction[id]}
			}
		}
		out(start, last[start], hottest)
	}
}

func plainQ7(in iter.Seq[event], out results) {
	highest, last := map[int64]offer{}, map[int64]int64{}
	for e := range in {
		b, start := e.value.(*bid), startOf(e.time, window)
		if last[start] = e.time; b.Price > highest[start].Price {
			highest[start] = offer{b.Auction, b.Bidder, b.Price, b.Time}
		}
	}
	for start, o := range highest {
		out(start, last[start], o)
	}
}

func plainQ8(in iter.Seq[event], out results) {
	type member struct {
		newcomer
		joined, lastSold int64
	}
	members := map[int64]*member{}
	for e := range in {
		switch v := e.value.(type) {
		case *person:
			members[v.ID] = &member{newcomer: newcomer{Name: v.Name}, joined: e.time}
		case *auction:
			if m := members[v.Seller]; startOf(m.joined, window) == startOf(e.time, window) {
				m.Auctions, m.lastSold = m.Auctions+1, e.time
			}
		}
	}
	for id, m := range members {
		if m.Auctions > 0 {
			out(id, m.lastSold, m.newcomer)
		}
	}
}

func plainQ11(in iter.Seq[event], out results) {
	latest := map[int64]visit{}
	for e := range in {
		bidder := e.value.(*bid).Bidder
		v, known := latest[bidder]
		if e.time-v.End > window.Milliseconds() {
			if known {
				out(bidder, v.End, v)
			}
			v = visit{Start: e.time}
		}
		latest[bidder] = visit{v.Bids + 1, v.Start, e.time}
	}
	for bidder, v := range latest {
		out(bidder, v.End, v)
	}
}

func plainQ13(in iter.Seq[event], out results) {
	labels := map[int64]string{}
	for e := range in {
		switch v := e.value.(type) {
		case *sideRow:
			labels[e.key.(int64)] = v.Label
		case *bid:
			out(v.Auction, e.time, labelled{*v, labels[v.Auction%sideRows]})
		}
	}
}

// auctionDay is the key of q17.
type auctionDay struct {
	Auction int64 `json:"auction"`
	Day     int64 `json:"day"`
}

func (d auctionDay) String() string { return fmt.Sprintf("%d/%d", d.Auction, d.Day) }

func plainQ17(in iter.Seq[event], out results) {
	prices, last := map[auctionDay][]int64{}, map[auctionDay]int64{}
	for e := range in {
		b := e.value.(*bid)
		g := auctionDay{b.Auction, startOf(e.time, day)}
		prices[g], last[g] = append(prices[g], b.Price), e.time
	}
	for g, all := range prices {
		slices.Sort(all)
		low, _ := slices.BinarySearch(all, 10_000)
		notHigh, _ := slices.BinarySearch(all, 1_000_000)
		n, sum := int64(len(all)), int64(0)
		for _, price := range all {
			sum += price
		}
		out(g, last[g], statistics{
			Bids: n, Low: int64(low), Middle: int64(notHigh - low), High: n - int64(notHigh), Min: all[0], Max: all[n-1], Sum: sum, Average: sum / n,
		})
	}
}
