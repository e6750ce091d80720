package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"time"
)

const duckDBName = "DuckDB"

const csvQuery = "SELECT customer, count(*) AS orders, sum(cents) AS total FROM orders GROUP BY customer ORDER BY customer"

var processRow = row{"CPU, s", 2, func(m measurement) float64 { return m.cpu.Seconds() }}

// onCSV sets the command levada sql beside DuckDB's, each from its start to its exit. It uses no broker.
var onCSV = benchmark{
	size:      size{Records: 2_400_000, Repeats: 3},
	workloads: just(workload{name: "csv"}),

	run: func(ctx context.Context, s session, _ []workload) error {
		levada, path := filepath.Join(s.dir, "levada"), filepath.Join(s.dir, "orders.csv")
		if out, err := exec.CommandContext(ctx, "go", "build", "-o", levada, "github.com/levada-streams/levada/cmd/levada").CombinedOutput(); err != nil {
			return fmt.Errorf("building levada, which needs Go and this module's folder: %w\n%s", err, out)
		}
		var answer bytes.Buffer
		if err := writeFile(path, func(file io.Writer) error { return writeOrders(file, &answer, s.Records) }); err != nil {
			return err
		}
		entrants := []entrant{{title: levadaName}}
		if _, err := exec.LookPath("duckdb"); err == nil {
			entrants = append(entrants, entrant{title: duckDBName})
		} else {
			fmt.Fprintln(s.progress, "duckdb is not installed, so only Levada can run")
		}
		commands := map[string][]string{
			levadaName: {levada, "sql", csvQuery, "--input", "orders=" + path, "--output", "csv"},
			duckDBName: {"duckdb", "-csv", "-c", fmt.Sprintf("WITH orders AS (FROM '%s') %s", path, csvQuery)},
		}
		columns, err := s.takeTurns(entrants, processRow, func(e entrant) (measurement, error) {
			return measureCommand(ctx, commands[e.title], s.Records, answer.Bytes())
		})
		if err != nil {
			return err
		}
		s.heading("Count and sum by customer, of a CSV file: 10,000 customers", fmt.Sprintf("%d rows; median (range) of %d", s.Records, s.Repeats))
		return report(s.out, []row{processRow, rateRow, wallRow}, columns)
	},
}

// writeOrders writes a file of n orders, and the right answer to csvQuery.
func writeOrders(file, answer io.Writer, n int) error {
	var customers [10_000]struct{ orders, total int }
	cities := []string{"Braga", "Coimbra", "Faro", "Funchal", "Lisboa", "Porto"}
	random, w := rand.New(rand.NewPCG(1, 2)), bufio.NewWriter(file)
	fmt.Fprintln(w, "id,customer,city,page,cents,at")
	for i := range n {
		customer, cents := random.IntN(len(customers)), 1000+random.IntN(9000)
		customers[customer].orders++
		customers[customer].total += cents
		fmt.Fprintf(w, "%d,%d,%s,/shop/products/%05d,%d,%s\n", i, customer, cities[random.IntN(len(cities))],
			random.IntN(100_000), cents, time.Unix(firstTime/1000+int64(i), 0).UTC().Format(time.RFC3339))
	}
	fmt.Fprintln(answer, "customer,orders,total")
	for id, c := range customers {
		if c.orders > 0 {
			fmt.Fprintf(answer, "%d,%d,%d\n", id, c.orders, c.total)
		}
	}
	return w.Flush()
}

// measureCommand runs a command to its end, and checks what it prints.
func measureCommand(ctx context.Context, command []string, records int, want []byte) (measurement, error) {
	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stderr = &log
	start := time.Now()
	got, err := cmd.Output()
	wall := time.Since(start)
	if err != nil {
		return measurement{}, fmt.Errorf("%w\n%s", err, &log)
	}
	if !bytes.Equal(bytes.ReplaceAll(got, []byte("\r\n"), []byte("\n")), want) {
		return measurement{}, fmt.Errorf("wrong output: it begins %.80q, and should begin %.80q", got, want)
	}
	return measurement{records: records, wall: wall, cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}, nil
}
