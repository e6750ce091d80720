package main

import (
	"fmt"
	"math"
	"slices"
)

// A queryLine is one query's runs. All lines have the same engines, and all engines as many runs.
type queryLine struct {
	label   string
	columns []column
}

const bestStore = "Its best store"

// withBest adds Kafka Streams' runs on whichever store gave it the higher rate, if it ran on both.
func (l queryLine) withBest() queryLine {
	i := slices.IndexFunc(l.columns, func(c column) bool { return c.title == streamsMemoryName })
	if i < 0 {
		return l
	}
	if rateRow.cell(l.columns[i-1]).Median >= rateRow.cell(l.columns[i]).Median {
		i--
	}
	return queryLine{l.label, append(slices.Clone(l.columns), column{bestStore, l.columns[i].runs})}
}

// reportQueries prints and records a table for each cost, with a line for each query.
func reportQueries(out *results, lines []queryLine) error {
	var rates []queryLine
	for _, l := range lines {
		rates = append(rates, l.withBest())
	}
	about := out.title
	for _, cost := range []row{rateRow, wallRow, memoryRow, budgetRow, brokerRow, writtenRow} {
		shown := lines
		if cost.label == rateRow.label {
			shown = rates
		}
		out.title = about + ". " + cost.label
		fmt.Fprintln(out, cost.label)
		if err := out.show(queryTable(cost, shown)); err != nil {
			return err
		}
	}
	return nil
}

// queryTable ends with the geometric mean, which is taken over the queries' first runs, then their second, and so on.
func queryTable(cost row, lines []queryLine) table {
	t := comparisonOf(lines[0].columns)
	var means [][]float64
	for _, c := range lines[0].columns {
		means = append(means, slices.Repeat([]float64{1}, len(c.runs)))
	}
	for _, l := range lines {
		values := cost.values(l.columns)
		t.add(l.label, cost.decimals, values...)
		for i, runs := range values {
			for run, v := range runs {
				means[i][run] *= math.Pow(v, 1/float64(len(lines)))
			}
		}
	}
	t.add("Geometric mean", cost.decimals, means...)
	return t
}
