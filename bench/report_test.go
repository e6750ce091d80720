package main

import (
	"encoding/json"
	"encoding/xml"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

// reported is a count on three engines, of which Levada took 6, 1 and 2 seconds, on a cluster whose CPU is unknown.
func reported(t *testing.T) (*results, *strings.Builder) {
	t.Helper()
	took := func(s, budget int64) measurement {
		return measurement{records: 160, cpu: time.Duration(s) * time.Second, broker: brokerCost{cpu: math.NaN()}, peakMemory: footprint{all: s * 1e7}, budget: budget}
	}
	var out strings.Builder
	r := newResults(&out, "")
	r.workload, r.title = "count", `<a> & "b"`
	err := report(r, []row{rateRow, memoryRow, budgetRow, brokerRow}, []column{
		{levadaName, []measurement{took(6, 1e7), took(1, 1e7), took(2, 1e7)}},
		{streamsName, []measurement{took(16, 0)}},
		{streamsMemoryName, []measurement{took(4, 0)}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return r, &out
}

// squeezed leaves one space between words.
func squeezed(out *strings.Builder) (text string) {
	for line := range strings.Lines(strings.TrimSpace(out.String())) {
		text += "\n" + strings.Join(strings.Fields(line), " ")
	}
	return text
}

func TestTheReportGivesMediansAndRatios(t *testing.T) {
	_, out := reported(t)
	const want = "\nLevada " + streamsName + ` Ratio Kafka Streams, in memory Ratio
Records a CPU-second 80 (27-160) 10 8.00 40 2.00
Peak memory, MB 20 (10-60) 160 0.12 40 0.50
Peak memory over budget 2.00 (1.00-6.00) - - - -
Broker CPU, s unknown unknown - unknown -`
	if got := squeezed(out); got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
}

func TestTheSummarySetsRatiosBesideTargets(t *testing.T) {
	r, out := reported(t)
	r.workload = "sum" // It gave a table, and then failed.
	r.record(r.Tables[0])
	r.workload, r.title = "nexmark", rateRow.label
	rates := table{Columns: []string{levadaName, streamsName, "Its best store"}}
	rates.addSingles("a", 0, 800, 100, 500)
	rates.addSingles("Geometric mean", 0, 700, 100, 200)
	r.record(rates)
	r.title = budgetRow.label
	peaks := table{Columns: []string{levadaName}}
	peaks.addSingles("a", 2, 1.5)
	peaks.addSingles("Geometric mean", 2, 1.1)
	r.record(peaks)
	r.title = brokerRow.label
	costs := table{Columns: []string{levadaName, streamsName}}
	costs.addSingles("Geometric mean", 2, 3, 4)
	r.record(costs)
	r.workload, r.title = "nexmark-sql", rateRow.label
	rates = table{Columns: []string{levadaName, streamsName, flinkName}}
	rates.addSingles("a", 0, 300, 300, 200)
	rates.addSingles("Geometric mean", 0, 600, 120, 100)
	r.record(rates)
	r.workload = "growth"
	costs = table{Columns: []string{"Join, 10 h", "Join, 1 h"}}
	costs.addSingles(eachRow.label, 2, 5.5, 5)
	r.record(costs)
	r.judge("count", true)
	r.judge("sum", false)
	r.judge("nexmark", true)
	r.judge("nexmark-sql", true)
	r.judge("growth", true)
	out.Reset()
	if err := r.summarize(); err != nil {
		t.Fatal(err)
	}
	const want = `
Summary Levada Target Verdict
count Records a CPU-second, over RocksDB's 8.00 at least 10 missed
count Records a CPU-second, over the memory stores' 2.00 - -
count Peak memory, over RocksDB's 0.12 at most 0.25 met
count Peak memory, over the budget 2.00 at most 1.25 missed
sum Records a CPU-second, over RocksDB's - at least 8 not measured
sum Records a CPU-second, over Flink's - at least 8 not measured
sum Peak memory, over the budget - at most 1.25 not measured
nexmark Geometric mean of the rates, over RocksDB's 7.00 at least 4.5 met
nexmark The worst query's rate, over the better store's 1.60 at least 2 missed
nexmark The worst query's peak memory, over the budget 1.50 at most 1.25 missed
nexmark Geometric mean of the broker's CPU, over RocksDB's 0.75 at most 1 met
nexmark-sql Geometric mean of the rates, over RocksDB's 5.00 at least 6 missed
nexmark-sql Geometric mean of the rates, over Flink's 6.00 at least 5 met
nexmark-sql The worst query's rate, over Flink's 1.50 at least 2 missed
growth CPU of a joined record, with ten times the state over one 1.10 at most 1.15 met`
	if got := squeezed(out); got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
}

func TestTheJSONHasEveryRun(t *testing.T) {
	r, _ := reported(t)
	var text strings.Builder
	var saved results
	if err := r.writeJSON(&text); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(text.String()), &saved); err != nil {
		t.Fatal(err)
	}
	memory := saved.Tables[0].Figures[1].Cells
	if !slices.Equal(memory[0].Runs, []float64{60, 10, 20}) || *memory[2].Ratio != 0.5 || saved.Machine.Cores == 0 {
		t.Errorf("it saved %s", &text)
	}
}

func TestTheChartScalesBarsAndEscapesText(t *testing.T) {
	r, _ := reported(t)
	var text strings.Builder
	var svg struct {
		Texts []string `xml:"text"`
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := r.writeChart(&text); err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal([]byte(text.String()), &svg); err != nil {
		t.Fatal(err)
	}
	if svg.Texts[0] != r.title || svg.Rects[1].Width != "150" || svg.Rects[3].Width != "75" {
		t.Errorf("it drew %s", &text)
	}
}
