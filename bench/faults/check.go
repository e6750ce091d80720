//go:build unix

package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/model/record"
)

// checkInput makes sure that the topics hold just what was sent, so that a fault of the writer is not taken for the job's.
func checkInput(sent, held logs) error {
	for _, p := range partitionsOf(inputTopics...) {
		if !slices.EqualFunc(sent[p], held[p], func(a, b record.Record) bool {
			return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && a.Time == b.Time
		}) {
			return fmt.Errorf("the input %v holds %d records, which are not the %d that were sent", p, len(held[p]), len(sent[p]))
		}
	}
	return nil
}

// check compares the history with a plain computation, and gives the first fault of each part.
func (h history) check() error {
	if err := h.checkBalances(); err != nil {
		return errors.Join(err, h.checkCounts(), h.checkBills()) // Answers are judged by the balances.
	}
	return errors.Join(h.checkCounts(), h.checkBills(), h.checkAnswers())
}

// checkBalances lets an account's legs from different partitions interleave in any way, and nothing else vary.
func (h history) checkBalances() error {
	type path struct {
		account string
		from    int32
	}
	due, source := map[path][]leg{}, map[int]int32{}
	for _, e := range h.transfers {
		t := e.value
		source[t.ID] = e.partition
		for _, l := range []leg{{t.ID, e.key, -t.Cents}, {t.ID, t.To, t.Cents}} {
			due[path{l.Account, e.partition}] = append(due[path{l.Account, e.partition}], l)
		}
	}
	latest := map[string]balance{}
	for _, e := range h.balances {
		if e.value == nil {
			return fmt.Errorf("the balance of %s was deleted", e.key)
		}
		got, before := *e.value, latest[e.key]
		p := path{e.key, source[got.Last]}
		if len(due[p]) == 0 || got.Last < due[p][0].Transfer {
			return fmt.Errorf("transfer %d reached %s twice, or was not meant for it: %+v follows %+v", got.Last, e.key, got, before)
		}
		next := due[p][0]
		if got.Last != next.Transfer {
			return fmt.Errorf("transfer %d to or from %s was lost, or overtaken by transfer %d", next.Transfer, e.key, got.Last)
		}
		if want := (balance{before.Cents + next.Cents, before.Legs + 1, next.Transfer}); got != want {
			return fmt.Errorf("the balance of %s is %+v, not %+v", e.key, got, want)
		}
		latest[e.key], due[p] = got, due[p][1:]
	}
	var total int64
	for _, b := range latest {
		total += b.Cents
	}
	// Once every leg has been applied exactly, money is conserved.
	for p, legs := range due {
		if len(legs) > 0 {
			return fmt.Errorf("transfer %d never reached %s, and all accounts add up to %d cents", legs[0].Transfer, p.account, total)
		}
	}
	return nil
}

type window struct {
	account string
	start   int64
}

// key is the account, then the window's end and start.
func (w window) key() string {
	end := w.start + windowSize.Milliseconds()
	return string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte(w.account), uint64(end)), uint64(w.start)))
}

// checkCounts wants each window that the slowest partition has passed once. A task emits them in order.
func (h history) checkCounts() error {
	var reached [partitions]int64
	for _, e := range h.transfers {
		reached[e.partition] = max(reached[e.partition], e.time)
	}
	size := windowSize.Milliseconds()
	due, windows := map[string]int64{}, map[string]window{}
	for _, e := range h.transfers {
		for _, account := range []string{e.key, e.value.To} {
			if w := (window{account, e.time - e.time%size}); w.start+size <= slices.Min(reached[:]) {
				due[w.key()]++
				windows[w.key()] = w
			}
		}
	}
	var latest [partitions]map[string]int64 // A sink spreads an account's windows over the partitions.
	for i := range latest {
		latest[i] = map[string]int64{}
	}
	for _, e := range h.counts {
		switch w, known := windows[e.key]; {
		case !known || e.value == nil:
			return fmt.Errorf("window %q is empty, still open or deleted, but came out", e.key)
		case due[e.key] == 0:
			return fmt.Errorf("window %v came out twice", w)
		case due[e.key] != *e.value:
			return fmt.Errorf("window %v counts %d, not %d", w, *e.value, due[e.key])
		case w.start < latest[e.partition][w.account]:
			return fmt.Errorf("window %v came out after a later one", w)
		default:
			latest[e.partition][w.account] = w.start
			delete(due, e.key)
		}
	}
	for key := range due {
		return fmt.Errorf("window %v never came out", windows[key])
	}
	return nil
}

// checkBills lets the join pass over versions, as its two sides race. What it emits must be made of
// rows that existed, must go forward, and must end as the join of the last rows.
func (h history) checkBills() error {
	orders, customers, bills := byKey(h.orders), byKey(h.customers), byKey(h.bills)
	for key, results := range bills {
		var before bill
		exists, told := false, map[order]int{}
		for _, e := range results {
			if e.value == nil {
				if !exists {
					return fmt.Errorf("the bill of %s was deleted when there was none", key)
				}
				exists = false
				continue
			}
			got := *e.value
			if !everHeld(orders[key], got.Order) || !everHeld(customers[got.Order.Customer], got.CustomerVersion) {
				return fmt.Errorf("the bill %+v of %s joins rows that never existed", got, key)
			}
			if cmp.Or(cmp.Compare(got.Order.Version, before.Order.Version), cmp.Compare(got.CustomerVersion, before.CustomerVersion)) < 0 {
				return fmt.Errorf("the bill %+v of %s is older than %+v, which came before it", got, key, before)
			}
			customer := order{got.CustomerVersion, got.Order.Customer}
			if told[customer]++; told[customer] > timesAsked(orders[key], got.Order) {
				return fmt.Errorf("the bill %+v of %s came out more often than its changes explain", got, key)
			}
			before, exists = got, true
		}
	}
	for key, changes := range orders {
		var want bill
		if o := last(changes); o != (order{}) && last(customers[o.Customer]) != 0 {
			want = bill{o, last(customers[o.Customer])}
		}
		if got := last(bills[key]); got != want {
			return fmt.Errorf("the bill of %s ends as %+v, not %+v", key, got, want)
		}
	}
	return nil
}

// timesAsked counts an order's changes, up to o, that refer to o's customer or delete a row that did. Each is answered
// with the customer's row, which is joined to the order as that is by then, so two may give the same bill.
func timesAsked(changes []event[order], o order) (n int) {
	referred := false
	for _, e := range changes {
		refers := e.value != nil && e.value.Customer == o.Customer
		if refers || referred && e.value == nil {
			n++
		}
		if referred = refers; e.value != nil && *e.value == o {
			break
		}
	}
	return n
}

func everHeld[V comparable](changes []event[V], v V) bool {
	return slices.ContainsFunc(changes, func(e event[V]) bool { return e.value != nil && *e.value == v })
}

// last returns the zero value for a row that does not exist.
func last[V any](changes []event[V]) (v V) {
	if n := len(changes); n > 0 && changes[n-1].value != nil {
		return *changes[n-1].value
	}
	return v
}

// checkAnswers wants every answer to be a balance that was committed. One that did not allow
// staleness must be no older than any such answer that had been given when it was asked for.
func (h history) checkAnswers() error {
	updates := byKey(h.balances)
	var current []answer
	for _, a := range h.answers {
		n, all := a.balance.Legs, updates[a.account]
		if n < 0 || n > len(all) || a.balance != last(all[:n]) {
			return fmt.Errorf("%s answered for %s with %+v, which was never committed", a.node, a.account, a.balance)
		}
		if !a.stale {
			current = append(current, a)
		}
	}
	given := slices.SortedFunc(slices.Values(current), func(a, b answer) int { return cmp.Compare(a.answered, b.answered) })
	slices.SortFunc(current, func(a, b answer) int { return cmp.Compare(a.asked, b.asked) })
	newest := map[string]answer{}
	for _, a := range current {
		for ; len(given) > 0 && given[0].answered < a.asked; given = given[1:] {
			if g := given[0]; g.balance.Legs > newest[g.account].balance.Legs {
				newest[g.account] = g
			}
		}
		if n := newest[a.account]; a.balance.Legs < n.balance.Legs {
			return fmt.Errorf("a query went back in time: %s answered for %s with %+v at %v, and %s with %+v when asked at %v",
				n.node, a.account, n.balance, n.answered, a.node, a.balance, a.asked)
		}
	}
	return nil
}
