package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
)

// A target is what Levada aims at in a figure of a workload.
type target struct {
	Workload string `json:"workload"`
	Label    string `json:"label"`
	// Measured is nil if an engine that it needs did not run.
	Measured *float64 `json:"measured"`
	AtLeast  float64  `json:"at_least,omitempty"`
	AtMost   float64  `json:"at_most,omitempty"`

	measure func([]table) float64
}

// targets is the summary. Most are Levada's median over that of Kafka Streams on RocksDB.
var targets = append([]target{
	{Workload: "count", Label: "Records a CPU-second, over RocksDB's", AtLeast: 10, measure: over(rateRow.label, streamsName)},
	{Workload: "count", Label: "Records a CPU-second, over the memory stores'", measure: over(rateRow.label, streamsMemoryName)},
	{Workload: "count", Label: "Peak memory, over RocksDB's", AtMost: 0.25, measure: over(memoryRow.label, streamsName)},
	withinBudget("count"),
	{Workload: "sum", Label: "Records a CPU-second, over RocksDB's", AtLeast: 8, measure: over(rateRow.label, streamsName)},
	{Workload: "sum", Label: "Records a CPU-second, over Flink's", AtLeast: 8, measure: over(rateRow.label, flinkName)},
	withinBudget("sum"),
	{Workload: "nexmark", Label: "Geometric mean of the rates, over RocksDB's", AtLeast: 4.5, measure: titled(rateRow.label, over("Geometric mean", streamsName))},
	{Workload: "nexmark", Label: "The worst query's rate, over the better store's", AtLeast: 2, measure: titled(rateRow.label, leastLead(bestStore))},
	{Workload: "nexmark", Label: "The worst query's peak memory, over the budget", AtMost: budgetTarget, measure: titled(budgetRow.label, greatest)},
	{Workload: "nexmark", Label: "Geometric mean of the broker's CPU, over RocksDB's", AtMost: 1, measure: titled(brokerRow.label, over("Geometric mean", streamsName))},
	{Workload: "nexmark-sql", Label: "Geometric mean of the rates, over RocksDB's", AtLeast: 6, measure: titled(rateRow.label, over("Geometric mean", streamsName))},
	{Workload: "nexmark-sql", Label: "Geometric mean of the rates, over Flink's", AtLeast: 5, measure: titled(rateRow.label, over("Geometric mean", flinkName))},
	{Workload: "nexmark-sql", Label: "The worst query's rate, over Flink's", AtLeast: 2, measure: titled(rateRow.label, leastLead(flinkName))},
	{Workload: "restore", Label: "Records a second, over RocksDB's", AtLeast: 5, measure: over(restoreRow.label, streamsName)},
	ownWithinBudget("restore"),
	{Workload: "peer", Label: "Records a second from a peer, over RocksDB's restore", AtLeast: 10, measure: over(restoreRow.label, streamsName)},
	{Workload: "latency", Label: "p99 with each one's default interval, over RocksDB's", AtMost: 0.4, measure: titled(usualInterval, over(p99Row.label, streamsName))},
	{Workload: "latency", Label: "Broker CPU, likewise", AtMost: 1, measure: titled(usualInterval, over(brokerCoresRow.label, streamsName))},
	{Workload: "latency", Label: "p99 with both at 10 ms, over RocksDB's", AtMost: 1, measure: titled(shortInterval, over(p99Row.label, streamsName))},
	{Workload: "latency", Label: "p99 with 200 tasks, over RocksDB's", AtMost: 1, measure: titled(manyTasks, over(p99Row.label, streamsName))},
	{Workload: "idle", Label: "Cores of node and broker with no input", AtMost: 0.03, measure: titled(noInput, own(bothCoresRow.label))},
	{Workload: "idle", Label: "Broker CPU on a trickle, over RocksDB's", AtMost: 1, measure: titled(trickle, over(brokerCoresRow.label, streamsName))},
	{Workload: "idle", Label: "MB a day that it writes beyond the records", AtMost: 100, measure: titled(trickle, own(controlRow.label))},
	{Workload: "uniform", Label: "Records a CPU-second, over RocksDB's", AtLeast: 1, measure: over(rateRow.label, streamsName)},
	ownWithinBudget("uniform"),
	{Workload: "wide", Label: "Records a CPU-second, over RocksDB's", AtLeast: 3, measure: over(rateRow.label, streamsName)},
	{Workload: "wide", Label: "Broker CPU, over RocksDB's", AtMost: 1.5, measure: over(brokerRow.label, streamsName)},
	withinBudget("wide"),
	{Workload: "tenfold", Label: tenfoldLabel, AtMost: 1.1, measure: own(tenfoldLabel)},
	{Workload: "growth", Label: "CPU of a joined record, with ten times the state over one", AtMost: 1.15, measure: joinGrowth},
	{Workload: "csv", Label: "CPU, over DuckDB's", AtMost: 3, measure: over(processRow.label, duckDBName)},
	{Workload: "cores", Label: "Records a second on two cores, over one", AtLeast: 1.8, measure: secondCoreGain},
	{Workload: "failover", Label: "Stall after kill -9, in seconds", AtMost: 2, measure: own(death.name)},
	{Workload: "failover", Label: "Stall after kill -9, over tuned Kafka Streams'", measure: over(death.name, streamsName+tunedFailover)},
}, slices.Concat(sqlTargets(), memoryTargets())...)

const budgetTarget = 1.25

func withinBudget(workload string) target {
	return target{Workload: workload, Label: "Peak memory, over the budget", AtMost: budgetTarget, measure: own(budgetRow.label)}
}

// ownWithinBudget is for jobs with large state files, whose mapped pages the system can take back.
func ownWithinBudget(workload string) target {
	return target{Workload: workload, Label: "Peak memory less mapped files, over the budget", AtMost: budgetTarget, measure: own(ownBudgetRow.label)}
}

// median returns a column's figure in the first table that has it, or NaN.
func median(tables []table, label, column string) float64 {
	for _, t := range tables {
		c, f := slices.Index(t.Columns, column), slices.IndexFunc(t.Figures, func(f figure) bool { return f.Label == label })
		if c >= 0 && f >= 0 && t.Figures[f].Cells[c] != nil {
			return t.Figures[f].Cells[c].Median
		}
	}
	return math.NaN()
}

func own(label string) func([]table) float64 {
	return func(tables []table) float64 { return median(tables, label, levadaName) }
}

func over(label, column string) func([]table) float64 {
	return func(tables []table) float64 { return own(label)(tables) / median(tables, label, column) }
}

func titled(end string, measure func([]table) float64) func([]table) float64 {
	return func(tables []table) float64 {
		return measure(slices.DeleteFunc(slices.Clone(tables), func(t table) bool { return !strings.HasSuffix(t.Title, end) }))
	}
}

// leastLead is the least of Levada's figures over those of a column.
func leastLead(column string) func([]table) float64 {
	return func(tables []table) float64 {
		least := math.Inf(1)
		for _, t := range tables {
			for _, f := range t.Figures {
				least = min(least, over(f.Label, column)(tables))
			}
		}
		return least
	}
}

// greatest is Levada's greatest figure.
func greatest(tables []table) float64 {
	most := math.Inf(-1)
	for _, t := range tables {
		for _, f := range t.Figures {
			if c := f.Cells[0]; c != nil && t.Columns[0] == levadaName {
				most = max(most, c.Median)
			}
		}
	}
	return most
}

// judge measures a workload's targets. One that has failed, or was run in part, has no verdict.
func (r *results) judge(workload string, whole bool) {
	tables := slices.DeleteFunc(slices.Clone(r.Tables), func(t table) bool { return !whole || t.Workload != workload })
	for _, t := range targets {
		if t.Workload == workload {
			if v := t.measure(tables); !isUnknown(v) {
				t.Measured = &v
			}
			r.Targets = append(r.Targets, t)
		}
	}
}

func (r *results) summarize() error {
	if len(r.Targets) == 0 {
		return nil
	}
	w := tabwriter.NewWriter(r, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, "Summary\t\tLevada\tTarget\tVerdict")
	for _, t := range r.Targets {
		aim, measured, verdict := "-", "-", "-"
		switch {
		case t.AtLeast > 0:
			aim = fmt.Sprint("at least ", t.AtLeast)
		case t.AtMost > 0:
			aim = fmt.Sprint("at most ", t.AtMost)
		}
		if t.Measured != nil {
			measured = fmt.Sprintf("%.2f", *t.Measured)
		}
		switch {
		case t.Measured == nil:
			verdict = "not measured"
		case *t.Measured < t.AtLeast || t.AtMost > 0 && *t.Measured > t.AtMost:
			verdict = "missed"
		case aim != "-":
			verdict = "met"
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", t.Workload, t.Label, measured, aim, verdict)
	}
	return w.Flush()
}
