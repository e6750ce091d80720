package nexmark

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
)

// An event is a record before it is encoded. A value that is a pointer is valid until the next event.
type event struct {
	topic string
	key   any // an int64 or a string
	time  int64
	value any
}

// A round is 50 events, a millisecond apart: a person, then three auctions, then the bids.
const (
	round           = 50
	auctionsInRound = 3
	firstTime       = 1_700_000_000_000
	firstID         = 1000
)

const (
	activePeople = 1000 // only the latest people bid and sell
	openAuctions = 100  // only the latest auctions get bids
	hotEvery     = 100  // the latest id that is a multiple of this is hot
	sideRows     = 10_000
)

var (
	firstNames = []string{"Amara", "Bruno", "Chen", "Dalia", "Emil", "Farah", "Goran", "Hana", "Ines", "Jonas"}
	lastNames  = []string{"Adeyemi", "Brandt", "Costa", "Dubois", "Eriksen", "Fujita", "Garcia", "Horvat"}
	channels   = []string{"search", "social", "newsletter", "app"}
	places     = []struct{ city, state string }{
		{"Tucson", "AZ"}, {"Sacramento", "CA"}, {"Boise", "ID"}, {"Eugene", "OR"}, {"Spokane", "WA"}, {"Casper", "WY"},
	}
)

// A site makes the events of one topic. Each topic has its own, so its events do not depend on which others are read.
type site struct {
	*rand.Rand
	letters string
	now     int64
	// The latest ids.
	lastPerson, lastAuction int64

	person  person
	auction auction
	bid     bid
}

func newSite(seed uint64) *site {
	s := &site{Rand: rand.New(rand.NewPCG(seed, 2002))}
	letters := make([]byte, 1<<16)
	for i := range letters {
		letters[i] = byte('a' + s.IntN(26))
	}
	s.letters = string(letters)
	return s
}

// events yields the query's input without end. The side table comes first.
func (q Query) events(yield func(event) bool) {
	sites := map[string]*site{}
	for seed, topic := range []string{people, auctions, bids, side} {
		if slices.Contains(q.Inputs, topic) {
			sites[topic] = newSite(uint64(seed))
		}
	}
	for id := int64(0); id < sideRows && sites[side] != nil; id++ {
		if !yield(event{side, id, firstTime - 1, &sideRow{sites[side].text(20)}}) {
			return
		}
	}
	for i := int64(0); ; i++ {
		topic, rounds, place := bids, i/round, i%round
		if place == 0 {
			topic = people
		} else if place <= auctionsInRound {
			topic = auctions
		}
		s := sites[topic]
		if s == nil {
			continue
		}
		s.now, s.lastPerson = firstTime+i, firstID+rounds
		s.lastAuction = firstID + rounds*auctionsInRound + min(place, auctionsInRound) - 1
		if !yield(s.next(topic, q.byPerson)) {
			return
		}
	}
}

// next keys an auction or a bid by the auction's id, or else by who made it.
func (s *site) next(topic string, byPerson bool) event {
	var value any
	var key, by int64
	switch topic {
	case people:
		s.person = s.newPerson()
		value, key, by = &s.person, s.person.ID, s.person.ID
	case auctions:
		s.auction = s.newAuction()
		value, key, by = &s.auction, s.auction.ID, s.auction.Seller
	default:
		s.bid = s.newBid()
		value, key, by = &s.bid, s.bid.Auction, s.bid.Bidder
	}
	if byPerson {
		key = by
	}
	return event{topic, key, s.now, value}
}

func (s *site) newPerson() person {
	place := places[s.IntN(len(places))]
	return person{
		ID:         s.lastPerson,
		Name:       s.oneOf(firstNames) + " " + s.oneOf(lastNames),
		Email:      s.text(8) + "@" + s.text(6) + ".example",
		CreditCard: fmt.Sprintf("%04d %04d %04d %04d", s.IntN(1e4), s.IntN(1e4), s.IntN(1e4), s.IntN(1e4)),
		City:       place.city,
		State:      place.state,
		Time:       s.now,
		Extra:      s.text(120),
	}
}

func (s *site) newAuction() auction {
	initial := s.price()
	return auction{
		ID:          s.lastAuction,
		Item:        s.text(20),
		Description: s.text(100),
		InitialBid:  initial,
		Reserve:     initial + s.price(),
		Time:        s.now,
		Expires:     s.now + 1 + s.Int64N(2*openAuctions*round/auctionsInRound),
		Seller:      s.pick(s.lastPerson, activePeople, 0.75),
		Category:    10 + s.Int64N(5),
		Extra:       s.text(320),
	}
}

func (s *site) newBid() bid {
	id := s.pick(s.lastAuction, openAuctions, 0.5)
	return bid{
		Auction: id,
		Bidder:  s.pick(s.lastPerson, activePeople, 0.75),
		Price:   s.price(),
		Channel: s.oneOf(channels),
		URL:     "https://auctions.example/" + s.text(12) + "?item=" + strconv.FormatInt(id, 10),
		Time:    s.now,
		Extra:   s.text(60),
	}
}

// pick returns the hot id with the given chance, and otherwise any of the latest. It is always one that exists.
func (s *site) pick(last, latest int64, hot float64) int64 {
	if s.Float64() < hot {
		return last - last%hotEvery
	}
	return last - s.Int64N(min(latest, last-firstID+1))
}

// price is from a dollar to a million, with each power of ten as likely as the next.
func (s *site) price() int64 { return int64(100 * math.Pow(10, 6*s.Float64())) }

func (s *site) oneOf(words []string) string { return words[s.IntN(len(words))] }

// text returns the given number of letters, give or take a fifth.
func (s *site) text(about int) string {
	n := about - about/5 + s.IntN(2*(about/5)+1)
	from := s.IntN(len(s.letters) - n)
	return s.letters[from : from+n]
}
