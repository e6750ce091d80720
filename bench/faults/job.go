//go:build unix

package main

import (
	"time"

	"github.com/levada-streams/levada/streams"
)

const (
	appID      = "bank"
	partitions = 3
	windowSize = 2 * time.Second

	transfersTopic, ordersTopic, customersTopic = "transfers", "orders", "customers"
	balancesTopic, countsTopic, billsTopic      = "balances", "counts", "bills"
)

var (
	inputTopics  = []string{transfersTopic, ordersTopic, customersTopic}
	outputTopics = []string{balancesTopic, countsTopic, billsTopic}

	compactedTopics = []string{
		appID + "-control", appID + "-balances-changelog", appID + "-counts-changelog", appID + "-orders-changelog",
		appID + "-customers-changelog", appID + "-bills-changelog", appID + "-bills-subscriptions-changelog",
	}
)

// A transfer is keyed by the account that pays.
type transfer struct {
	ID    int
	To    string
	Cents int64
}

// A leg is the debit or the credit of a transfer.
type leg struct {
	Transfer int
	Account  string
	Cents    int64
}

// A balance names the leg that made it, so that the output shows the order in which legs were applied.
type balance struct {
	Cents      int64
	Legs, Last int
}

// An order refers to a customer, whose value is just a version. Versions grow, and none is used twice.
type order struct {
	Version  int64
	Customer string
}

type bill struct {
	Order           order
	CustomerVersion int64
}

// The serdes of windowed keys and of numbers are the defaults, which the history decodes by itself.
func newTopology() (*streams.Topology, streams.Table[string, balance]) {
	t := streams.NewTopology()
	// A partition that is taken for idle may make records late, and the counts would then depend on the faults.
	t.ConfigureTime(streams.TimeOptions{IdleAfter: time.Hour})

	transfers := streams.ReadStream(t, streams.Topic[string, transfer]{Name: transfersTopic})
	legs := streams.FlatMapValues(transfers, func(from string, t transfer) ([]leg, error) {
		return []leg{{t.ID, from, -t.Cents}, {t.ID, t.To, t.Cents}}, nil
	})
	byAccount := streams.KeyBy(legs, func(_ string, l leg) string { return l.Account }).Repartition("legs", partitions)
	balances := streams.Aggregate(byAccount, "balances", func(_ string, b balance, l leg) (balance, error) {
		return balance{b.Cents + l.Cents, b.Legs + 1, l.Transfer}, nil
	})
	balances.To(streams.Topic[string, balance]{Name: balancesTopic})

	streams.CountWindows(byAccount, "counts", streams.Tumbling(windowSize).Grace(0).Final()).
		To(streams.Topic[streams.Windowed[string], int64]{Name: countsTopic})

	orders := streams.ReadTable(t, "orders", streams.Topic[string, order]{Name: ordersTopic})
	customers := streams.ReadTable(t, "customers", streams.Topic[string, int64]{Name: customersTopic})
	streams.JoinForeignKey(orders, customers, "bills",
		func(_ string, o order) (string, bool) { return o.Customer, true },
		streams.Inner(func(o order, version int64) (bill, error) { return bill{o, version}, nil }),
	).To(streams.Topic[string, bill]{Name: billsTopic})
	return t, balances
}
