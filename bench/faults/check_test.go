//go:build unix

package main

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/model/record"
)

func put[V any](key string, v V) event[V] { return event[V]{key: key, value: &v} }

func goodHistory() history {
	pay := func(id int, from, to string, cents, at int64, partition int32) event[transfer] {
		return event[transfer]{from, &transfer{id, to, cents}, at, partition}
	}
	return history{
		transfers: []event[transfer]{
			pay(1, "a", "b", 10, 0, 0), pay(2, "a", "b", 20, 2000, 0), pay(3, "a", "b", 5, 4000, 0),
			pay(4, "b", "a", 7, 4000, 1), pay(5, "c", "a", 1, 4000, 2),
		},
		balances: []event[balance]{
			put("a", balance{-10, 1, 1}), put("a", balance{-30, 2, 2}), put("a", balance{-23, 3, 4}), put("a", balance{-28, 4, 3}), put("a", balance{-27, 5, 5}),
			put("b", balance{10, 1, 1}), put("b", balance{30, 2, 2}), put("b", balance{35, 3, 3}), put("b", balance{28, 4, 4}),
			put("c", balance{-1, 1, 5}),
		},
		counts: []event[int64]{
			put(window{"a", 0}.key(), int64(1)), put(window{"a", 2000}.key(), int64(1)),
			put(window{"b", 0}.key(), int64(1)), put(window{"b", 2000}.key(), int64(1)),
		},
		orders:    []event[order]{put("o", order{1, "x"}), put("o", order{4, "y"}), put("p", order{5, "x"}), {key: "p"}},
		customers: []event[int64]{put("x", int64(1)), put("x", int64(2)), put("y", int64(3))},
		bills: []event[bill]{
			put("o", bill{order{1, "x"}, 1}), put("o", bill{order{1, "x"}, 2}), put("o", bill{order{4, "y"}, 3}),
			put("p", bill{order{5, "x"}, 2}), {key: "p"},
		},
		answers: []answer{
			{"one", "a", false, 10, 20, balance{-30, 2, 2}},
			{"two", "a", false, 15, 30, balance{-10, 1, 1}}, // It overlaps the first.
			{"two", "a", true, 40, 50, balance{}},
			{"one", "a", false, 60, 70, balance{-30, 2, 2}},
		},
	}
}

func lose[E any](s *[]E, i int)   { *s = slices.Delete(*s, i, i+1) }
func double[E any](s *[]E, i int) { *s = slices.Insert(*s, i, (*s)[i]) }
func swap[E any](s []E, i int)    { s[i], s[i+1] = s[i+1], s[i] }

func TestEachBadHistoryIsRefused(t *testing.T) {
	if err := goodHistory().check(); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		says  string
		spoil func(h *history)
	}{
		{"transfer 2 to or from b was lost", func(h *history) { lose(&h.balances, 6) }},
		{"transfer 5 never reached c, and all accounts add up to 1 cents", func(h *history) { lose(&h.balances, 9) }},
		{"transfer 2 reached a twice", func(h *history) { double(&h.balances, 1) }},
		{"transfer 5 reached c twice", func(h *history) { h.balances = append(h.balances, put("c", balance{-2, 2, 5})) }},
		{"overtaken by transfer 2", func(h *history) {
			h.balances[5], h.balances[6] = put("b", balance{20, 1, 2}), put("b", balance{30, 2, 1})
		}},
		{"the balance of b is", func(h *history) { h.balances[8].value.Cents++ }},
		{"the balance of c was deleted", func(h *history) { h.balances[9].value = nil }},

		{"window {a 2000} never came out", func(h *history) { lose(&h.counts, 1) }},
		{"window {a 2000} came out twice", func(h *history) { double(&h.counts, 1) }},
		{"window {a 0} came out after a later one", func(h *history) { swap(h.counts, 0) }},
		{"counts 2, not 1", func(h *history) { *h.counts[0].value++ }},
		{"still open", func(h *history) { h.counts = append(h.counts, put(window{"c", 4000}.key(), int64(1))) }},

		{"the bill of o ends as", func(h *history) { lose(&h.bills, 2) }},
		{"the bill of p ends as", func(h *history) { lose(&h.bills, 4) }},
		{"more often than its changes explain", func(h *history) { double(&h.bills, 1) }},
		{"deleted when there was none", func(h *history) { double(&h.bills, 4) }},
		{"is older than", func(h *history) { swap(h.bills, 0) }},
		{"is older than", func(h *history) { swap(h.bills, 1) }},
		{"never existed", func(h *history) { h.bills[0].value.CustomerVersion = 3 }},
		{"never existed", func(h *history) { h.bills[0].key = "q" }},

		{"back in time", func(h *history) { h.answers[1].asked = 21 }},
		{"back in time", func(h *history) { h.answers[2].stale = false }},
		{"never committed", func(h *history) { h.answers[2].balance = balance{-20, 1, 2} }},
		{"never committed", func(h *history) { h.answers[3].balance.Legs = 6 }},
	} {
		h := goodHistory()
		c.spoil(&h)
		if err := h.check(); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want an error that says %q", err, c.says)
		}
	}
}

func TestTheAnswerToADeletionMayRepeatALaterBill(t *testing.T) {
	h := history{
		orders:    []event[order]{put("o", order{1, "x"}), {key: "o"}, put("o", order{3, "x"})},
		customers: []event[int64]{put("x", int64(1))},
		bills:     slices.Repeat([]event[bill]{put("o", bill{order{3, "x"}, 1})}, 3),
	}
	if err := h.checkBills(); err != nil {
		t.Error(err)
	}
	if double(&h.bills, 0); h.checkBills() == nil {
		t.Error("three changes explained four bills")
	}
}

func TestInputThatDiffersFromWhatWasSentIsRefused(t *testing.T) {
	input := func() logs { return newGenerator(1, 40, 200).next(0) }
	if err := checkInput(input(), input()); err != nil {
		t.Fatal(err)
	}
	for name, spoil := range map[string]func(*[]record.Record){
		"lost":      func(s *[]record.Record) { lose(s, 0) },
		"doubled":   func(s *[]record.Record) { double(s, 0) },
		"reordered": func(s *[]record.Record) { swap(*s, 0) },
	} {
		held, p := input(), record.Partition{Topic: transfersTopic}
		records := held[p]
		spoil(&records)
		if held[p] = records; checkInput(input(), held) == nil {
			t.Errorf("a %s record passed", name)
		}
	}
}

func TestALeakIsNotTakenForALevel(t *testing.T) {
	const visits = 30
	soaked := func(leak usage, n int64) error {
		var samples []usage
		for i := range n {
			warm := min(i, visits/3) // Growth in the first third is allowed.
			samples = append(samples, usage{warm<<20 + i*leak.Heap, 100 + i%2 + i*leak.Goroutines, 40 + i*leak.Files, warm<<20 + i*leak.Disk})
		}
		return checkLevels(io.Discard, [][]usage{samples})
	}
	if err := soaked(usage{}, visits); err != nil {
		t.Fatal(err)
	}
	if soaked(usage{}, 8) == nil {
		t.Error("8 samples passed")
	}
	for name, leak := range map[string]usage{"Live heap": {Heap: 200 << 10}, "Goroutines": {Goroutines: 1}, "Open files": {Files: 1}, "Disk": {Disk: 200 << 10}} {
		if err := soaked(leak, visits); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want an error that names %q", err, name)
		}
	}
}
