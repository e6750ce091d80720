package nexmark

import (
	"strconv"

	"github.com/levada-streams/levada/streams"
)

// A job builds the queries on Levada. Queries.java has the same plans. Values have the default serde, which is serde.JSON.
type job struct {
	*streams.Topology
	id string
}

func read[V any](j job, name string) streams.Stream[int64, V] {
	return streams.ReadStream(j.Topology, streams.Topic[int64, V]{Name: j.id + "-" + name})
}

func write[K, V any](j job, s streams.Stream[K, V]) { s.To(streams.Topic[K, V]{Name: j.id + "-out"}) }

type windowed = streams.Windowed[int64]

func (j job) q0() { write(j, read[bid](j, bids)) }

func (j job) q1() {
	write(j, streams.MapValues(read[bid](j, bids), func(_ int64, b bid) (bid, error) {
		b.Price = b.Price * 908 / 1000
		return b, nil
	}))
}

func (j job) q2() {
	watched := read[bid](j, bids).Filter(func(_ int64, b bid) bool { return b.Auction%123 == 0 })
	write(j, streams.MapValues(watched, func(_ int64, b bid) (priced, error) { return priced{b.Auction, b.Price}, nil }))
}

func (j job) q3() {
	local := read[person](j, people).Filter(func(_ int64, p person) bool { return p.State == "OR" || p.State == "ID" || p.State == "CA" })
	sellers := streams.MapValues(local, func(_ int64, p person) (seller, error) { return seller{p.Name, p.City, p.State}, nil })
	wanted := read[auction](j, auctions).Filter(func(_ int64, a auction) bool { return a.Category == 10 })
	bySeller := streams.Map(wanted, func(_ int64, a auction) (int64, int64, error) { return a.Seller, a.ID, nil })
	listings := streams.Join(bySeller, sellers.Latest("sellers"), "listings",
		streams.Inner(func(id int64, s seller) (listing, error) { return listing{id, s}, nil }))
	write(j, streams.KeyBy(listings, func(_ int64, l listing) int64 { return l.Auction }))
}

func (j job) q5() {
	counts := streams.CountWindows(read[bid](j, bids), "counts", streams.Hopping(window, hop).Grace(0).Final())
	byWindow := streams.Map(counts.Updates(), func(w windowed, n int64) (int64, heat, error) { return w.Start.UnixMilli(), heat{w.Key, n}, nil })
	write(j, byWindow.Reduce("hottest", hotter).Coalesce().Updates())
}

func hotter(a, b heat) (heat, error) {
	if b.Bids > a.Bids || b.Bids == a.Bids && b.Auction < a.Auction {
		return b, nil
	}
	return a, nil
}

func (j job) q7() {
	offers := streams.MapValues(read[bid](j, bids), func(_ int64, b bid) (offer, error) { return offer{b.Auction, b.Bidder, b.Price, b.Time}, nil })
	best := streams.ReduceWindows(offers, "best", streams.Tumbling(window).Grace(0).Final(), higher)
	byWindow := streams.KeyBy(best.Updates(), func(w windowed, _ offer) int64 { return w.Start.UnixMilli() })
	write(j, byWindow.Reduce("highest", higher).Coalesce().Updates())
}

func higher(a, b offer) (offer, error) {
	if b.Price > a.Price || b.Price == a.Price && b.Time < a.Time {
		return b, nil
	}
	return a, nil
}

func (j job) q8() {
	joined := streams.PartOf(read[person](j, people), people, func(_ int64, n newcomer, p person) (newcomer, error) {
		return newcomer{p.Name, n.Auctions}, nil
	})
	sold := streams.PartOf(read[auction](j, auctions), auctions, func(_ int64, n newcomer, _ auction) (newcomer, error) {
		return newcomer{n.Name, n.Auctions + 1}, nil
	})
	both := streams.CogroupWindows("newcomers", streams.Tumbling(window).Grace(0).Final(), joined, sold).Updates().
		Filter(func(_ windowed, n newcomer) bool { return n.Name != "" && n.Auctions > 0 })
	write(j, streams.KeyBy(both, func(w windowed, _ newcomer) int64 { return w.Key }))
}

func (j job) q11() {
	counts := streams.CountWindows(read[bid](j, bids), "sessions", streams.Sessions(window).Grace(0).Final())
	write(j, streams.Map(counts.Updates(), func(w windowed, n int64) (int64, visit, error) {
		return w.Key, visit{n, w.Start.UnixMilli(), w.End.UnixMilli()}, nil
	}))
}

func (j job) q13() {
	rows := streams.ReadGlobalTable(j.Topology, side, streams.Topic[int64, sideRow]{Name: j.id + "-" + side})
	write(j, streams.JoinGlobal(read[bid](j, bids), rows,
		func(_ int64, b bid) (int64, bool) { return b.Auction % sideRows, true },
		streams.Inner(func(b bid, r sideRow) (labelled, error) { return labelled{b, r.Label}, nil })))
}

func (j job) q17() {
	daily := streams.AggregateWindows(read[bid](j, bids), "statistics", streams.Tumbling(day).Grace(0), addBid)
	write(j, streams.KeyBy(daily.Coalesce().Updates(), func(w windowed, _ statistics) string {
		return strconv.FormatInt(w.Key, 10) + "/" + strconv.FormatInt(w.Start.UnixMilli(), 10)
	}))
}

func addBid(_ int64, s statistics, b bid) (statistics, error) {
	if s.Bids++; s.Bids == 1 {
		s.Min = b.Price
	}
	switch {
	case b.Price < 10_000:
		s.Low++
	case b.Price < 1_000_000:
		s.Middle++
	default:
		s.High++
	}
	s.Min, s.Max, s.Sum = min(s.Min, b.Price), max(s.Max, b.Price), s.Sum+b.Price
	s.Average = s.Sum / s.Bids
	return s, nil
}
