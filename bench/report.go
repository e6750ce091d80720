package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
)

// A column is the runs of one workload on one engine.
type column struct {
	title string
	runs  []measurement
}

// A row is one figure of a report.
type row struct {
	label    string
	decimals int
	value    func(measurement) float64
}

func counterRow(label, counter string) row {
	return row{label, 0, func(m measurement) float64 { return float64(m.counters[counter]) }}
}

var (
	rateRow      = row{"Records a CPU-second", 0, measurement.perCPUSecond}
	eachRow      = row{"CPU a record, µs", 2, func(m measurement) float64 { return 1e6 / m.perCPUSecond() }}
	wallRow      = row{"Wall time, s", 2, func(m measurement) float64 { return m.wall.Seconds() }}
	memoryRow    = row{"Peak memory, MB", 0, func(m measurement) float64 { return float64(m.peakMemory.all) / 1e6 }}
	budgetRow    = row{"Peak memory over budget", 2, func(m measurement) float64 { return float64(m.peakMemory.all) / float64(m.budget) }}
	unmappedRow  = row{"Peak memory less mapped files, MB", 0, func(m measurement) float64 { return float64(m.peakMemory.unmapped) / 1e6 }}
	ownBudgetRow = row{"Peak memory less mapped files, over budget", 2, func(m measurement) float64 { return float64(m.peakMemory.unmapped) / float64(m.budget) }}
	brokerRow    = row{"Broker CPU, s", 2, func(m measurement) float64 { return m.broker.cpu }}
	writtenRow   = row{"Written to the broker, MB", 1, func(m measurement) float64 { return m.broker.written / 1e6 }}
	diskRow      = row{"State on disk, MB", 1, func(m measurement) float64 { return float64(m.disk) / 1e6 }}

	engineCoresRow = row{"Engine CPU, cores", 3, func(m measurement) float64 { return m.cpu.Seconds() / m.wall.Seconds() }}
	brokerCoresRow = row{"Broker CPU, cores", 3, func(m measurement) float64 { return m.broker.cpu / m.wall.Seconds() }}

	costRows = []row{
		rateRow, wallRow, memoryRow, budgetRow, unmappedRow, ownBudgetRow, brokerRow, writtenRow,
		{"First committed output, s", 2, func(m measurement) float64 { return m.firstOutput.Seconds() }},
	}
)

// values returns the figure of each run of each column.
func (r row) values(columns []column) [][]float64 {
	values := make([][]float64, len(columns))
	for i, c := range columns {
		for _, m := range c.runs {
			values[i] = append(values[i], r.value(m))
		}
	}
	return values
}

func (r row) cell(c column) *cell { return cellOf(r.values([]column{c})[0]) }

// report prints and records each column's medians and ranges, and the first column's medians over each other's.
func report(out *results, rows []row, columns []column) error {
	t := comparisonOf(columns)
	for _, r := range rows {
		t.add(r.label, r.decimals, r.values(columns)...)
	}
	return out.show(t)
}

func comparisonOf(columns []column) table {
	var t table
	for _, c := range columns {
		t.Columns = append(t.Columns, c.title)
	}
	return t
}

// A table is a report as it is printed, saved and drawn.
type table struct {
	Workload string   `json:"workload"`
	Title    string   `json:"title"`
	Amount   string   `json:"amount"`
	Columns  []string `json:"columns"`
	Figures  []figure `json:"figures"`

	plain bool // the first column is not set against the others
}

// A figure is a row of a table. It has a nil cell where a column has no value.
type figure struct {
	Label    string  `json:"label"`
	Cells    []*cell `json:"cells"`
	decimals int
	unknown  bool // a value was NaN, which stands for what cannot be measured
}

type cell struct {
	Runs   []float64 `json:"runs"`
	Median float64   `json:"median"`
	Least  float64   `json:"least"`
	Most   float64   `json:"most"`
	// Ratio is the first column's median over this one's.
	Ratio *float64 `json:"ratio,omitempty"`
}

// cellOf returns nil for no values, or for any that is unknown.
func cellOf(values []float64) *cell {
	n, sorted := len(values), slices.Sorted(slices.Values(values))
	if n == 0 || slices.ContainsFunc(values, isUnknown) {
		return nil
	}
	return &cell{Runs: values, Median: (sorted[(n-1)/2] + sorted[n/2]) / 2, Least: sorted[0], Most: sorted[n-1]}
}

// add appends a figure, given its runs in each column.
func (t *table) add(label string, decimals int, columns ...[]float64) {
	f := figure{Label: label, decimals: decimals}
	for i, values := range columns {
		c := cellOf(values)
		if !t.plain && i > 0 && f.Cells[0] != nil && c != nil && c.Median != 0 {
			c.Ratio = new(f.Cells[0].Median / c.Median)
		}
		f.Cells, f.unknown = append(f.Cells, c), f.unknown || slices.ContainsFunc(values, math.IsNaN)
	}
	t.Figures = append(t.Figures, f)
}

// addSingles is add for one run in each column.
func (t *table) addSingles(label string, decimals int, values ...float64) {
	t.add(label, decimals, slices.Collect(slices.Chunk(values, 1))...)
}

func (f figure) text(c *cell) string {
	switch {
	case c == nil && f.unknown:
		return "unknown"
	case c == nil:
		return "-"
	case len(c.Runs) == 1:
		return fmt.Sprintf("%.*f", f.decimals, c.Median)
	}
	return fmt.Sprintf("%.*f (%.*f-%.*f)", f.decimals, c.Median, f.decimals, c.Least, f.decimals, c.Most)
}

func (t *table) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for i, title := range t.Columns {
		if fmt.Fprintf(w, "\t%s", title); !t.plain && i > 0 {
			fmt.Fprint(w, "\tRatio")
		}
	}
	for _, f := range t.Figures {
		fmt.Fprintf(w, "\n%s", f.Label)
		for i, c := range f.Cells {
			switch fmt.Fprintf(w, "\t%s", f.text(c)); {
			case c != nil && c.Ratio != nil:
				fmt.Fprintf(w, "\t%.2f", *c.Ratio)
			case !t.plain && i > 0:
				fmt.Fprint(w, "\t-")
			}
		}
	}
	fmt.Fprintln(w)
	return w.Flush()
}
