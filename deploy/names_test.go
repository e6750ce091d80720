// Package deploy_test holds the alerts and the dashboard to the metrics that a node has, and has promtool run them.
package deploy_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// A query is an expression in PromQL, and a template that is filled with the labels of its results.
type query struct{ expr, template string }

// queriesOf finds every query in a file of YAML or JSON, however deep it lies.
func queriesOf(t *testing.T, path string) (queries []query) {
	var document any
	must(t, yaml.Unmarshal([]byte(read(t, path)), &document))
	var walk func(node any)
	walk = func(node any) {
		switch node := node.(type) {
		case []any:
			for _, child := range node {
				walk(child)
			}
		case map[string]any:
			for key, child := range node {
				text, isText := child.(string)
				if isText && (key == "expr" || key == "series" || key == "query" && node["type"] == "query") {
					queries = append(queries, query{text, fmt.Sprint(node["legendFormat"], node["annotations"])})
				}
				walk(child)
			}
		}
	}
	if walk(document); len(queries) == 0 {
		t.Fatalf("%s has no query", path)
	}
	return queries
}

// metrics has the labels of each metric.
type metrics map[string][]string

// realMetrics reads the list that another test makes from the code.
func realMetrics(t *testing.T) metrics {
	// Prometheus adds the first, and its Go client the others.
	m := metrics{"up": nil, "process_resident_memory_bytes": nil, "process_cpu_seconds_total": nil}
	for _, line := range regexp.MustCompile(`(?m)^(\w+)\{(.*)\}$`).FindAllStringSubmatch(read(t, "../api/metrics.txt"), -1) {
		if name, labels := line[1], strings.Split(line[2], ","); strings.HasSuffix(name, "_duration_seconds") { // a histogram
			m[name+"_bucket"], m[name+"_sum"], m[name+"_count"] = append(labels, "le"), labels, labels
		} else {
			m[name] = labels
		}
	}
	return m
}

// These find the names in a query. Prometheus' own parser would bring hundreds of modules with it.
var (
	nameless  = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]`) // text and ranges
	grouping  = regexp.MustCompile(`\b(?:by|without|on|ignoring)\s*\(([^)]*)\)`)
	variable  = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)            // Grafana's own
	selector  = regexp.MustCompile(`\b([a-zA-Z_]\w*)\s*(?:(\()|\{([^}]*)\})?`) // or a call, or a keyword
	templated = regexp.MustCompile(`\{\{\s*(?:\$labels\.)?(\w+)\s*\}\}`)
	word      = regexp.MustCompile(`\w+`)
	keywords  = []string{"and", "or", "unless", "offset", "bool"}
)

// unknown lists the metrics of a query that do not exist, and the labels that its metrics lack.
func (m metrics) unknown(q query) (names []string) {
	expr := variable.ReplaceAllString(nameless.ReplaceAllString(q.expr, ""), "group by ($2) ($1)")
	var shared []string // the labels that all of its metrics must have
	for _, found := range slices.Concat(grouping.FindAllStringSubmatch(expr, -1), templated.FindAllStringSubmatch(q.template, -1)) {
		shared = append(shared, word.FindAllString(found[1], -1)...)
	}
	for _, found := range selector.FindAllStringSubmatch(grouping.ReplaceAllString(expr, "()"), -1) {
		name, isCall, matchers := found[1], found[2] != "", found[3]
		if isCall || slices.Contains(keywords, name) {
			continue
		}
		labels, exists := m[name]
		if !exists {
			names = append(names, name)
			continue
		}
		for _, label := range slices.Concat(shared, word.FindAllString(matchers, -1)) {
			if !slices.Contains(labels, label) && label != "job" && label != "instance" { // a scrape adds those
				names = append(names, name+"{"+label+"}")
			}
		}
	}
	return names
}

func TestQueriesNameOnlyRealMetricsAndLabels(t *testing.T) {
	m := realMetrics(t)
	for _, path := range []string{"prometheus/alerts.yaml", "prometheus/alerts.test.yaml", "grafana/levada.json"} {
		for _, q := range queriesOf(t, path) {
			if names := m.unknown(q); len(names) > 0 {
				t.Errorf("%s: a node has no %s, in %s", path, strings.Join(names, " or "), q.expr)
			}
		}
	}
}

func TestAWrongNameIsFound(t *testing.T) {
	m := realMetrics(t)
	for q, want := range map[query]string{
		{expr: `rate(levada_record_late_total[5m]) > 0`}:               "levada_record_late_total",
		{expr: `levada_ready and levada_nodes{stage="a"}`}:             "levada_nodes{stage}",
		{expr: `sum by (app, task) (levada_tasks offset 5m)`}:          "levada_tasks{task}",
		{expr: `sum by (le) (levada_commit_duration_seconds_count)`}:   "levada_commit_duration_seconds_count{le}",
		{expr: `label_values(levada_ready, name)`}:                     "levada_ready{name}",
		{expr: `levada_ready`, template: "{{node}}"}:                   "levada_ready{node}",
		{expr: `levada_ready`, template: "It is {{ $labels.store }}."}: "levada_ready{store}",
	} {
		if got := strings.Join(m.unknown(q), " "); got != want {
			t.Errorf("%v: got %q, want %q", q, got, want)
		}
	}
}

func TestEveryAlertFiresInATest(t *testing.T) {
	tests := read(t, "prometheus/alerts.test.yaml")
	for _, alert := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(read(t, "prometheus/alerts.yaml"), -1) {
		if !regexp.MustCompile(`alertname: ` + alert[1] + `\s+eval_time: \w+\s+exp_alerts:`).MatchString(tests) {
			t.Errorf("no test expects %s", alert[1])
		}
	}
}
