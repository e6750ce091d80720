// Package sqlgen makes seeded tables and queries, to compare Levada's answers with PostgreSQL's.
//
// Each query has one right answer. Whatever takes the first of some rows orders them by all that it shows, floats are
// small multiples of a quarter so that their sums are exact, and nothing can fail but the outermost SELECT.
package sqlgen

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
)

// Kind is a type, as far as the generator cares.
type Kind int

// The kinds.
const (
	Whole Kind = iota
	Text
	// Money is a numeric with two places.
	Money
	// Ratio is a numeric with any number. Which of 1.0 and 1.00 stands for both is chance, so only its value counts.
	Ratio
	Float
	Bool
	Time
	// List is an array of bigint.
	List
)

var typeNames = [...]string{"bigint", "text", "numeric(14,2)", "numeric", "float8", "boolean", "timestamp", "bigint[]"}

// Table is a source or a table.
type Table struct {
	Name    string
	columns []field
	// key counts the first columns, which are the PRIMARY KEY. A table with none is only added to.
	key int
	// timed says that its column ts has a WATERMARK.
	timed bool
	// disorder is how many seconds a record of such a table may be behind. The WATERMARK allows for that, since it is a cut-off.
	disorder int
}

type field struct {
	name, typeName string
	kind           Kind
}

var (
	usual = []field{
		{"i", "int", Whole}, {"j", "bigint", Whole}, {"t", "text", Text}, {"m", "numeric(6,2)", Money}, {"n", "numeric", Ratio},
		{"f", "float8", Float}, {"b", "boolean", Bool}, {"ts", "timestamp", Time},
	}
	id, code = field{"id", "int", Whole}, field{"code", "varchar(8)", Text}

	// versions is only joined as of a time, so PostgreSQL gets every version of its rows.
	versions = &Table{Name: "versions", columns: slices.Concat([]field{id}, usual), key: 1, timed: true}
	events   = []*Table{{Name: "e", columns: usual, timed: true}, {Name: "g", columns: usual, timed: true, disorder: 4}}
	readable = append([]*Table{
		{Name: "a", columns: slices.Concat([]field{id}, usual), key: 1},
		{Name: "c", columns: slices.Concat([]field{id}, usual), key: 1},
		{Name: "k", columns: slices.Concat([]field{id, code}, usual), key: 2},
		{Name: "s", columns: usual},
		{Name: "r", columns: usual},
	}, events...)

	// Tables are all that queries may read.
	Tables = append([]*Table{versions}, readable...)
)

func (t *Table) definitions() (all []string) {
	for _, c := range t.columns {
		all = append(all, c.name+" "+c.typeName)
	}
	return all
}

// Schema returns PostgreSQL's statements for the tables. They have no keys, which only Levada needs.
func Schema() string {
	var b strings.Builder
	for _, t := range Tables {
		fmt.Fprintf(&b, "CREATE TEMPORARY TABLE %s (%s);\n", t.Name, strings.Join(t.definitions(), ", "))
	}
	return b.String()
}

// create returns Levada's statement.
func (t *Table) create(random *rand.Rand) string {
	parts, what := t.definitions(), "SOURCE"
	if t.key > 0 {
		parts, what = append(parts, "PRIMARY KEY ("+strings.Join([]string{id.name, code.name}[:t.key], ", ")+")"), "TABLE"
	}
	if t.timed {
		parts = append(parts, fmt.Sprintf("WATERMARK FOR ts AS ts - INTERVAL '%d seconds'", t.disorder+random.IntN(2)*3))
	}
	return fmt.Sprintf("CREATE %s %s (%s);\n", what, t.Name, strings.Join(parts, ", "))
}

// Record is one of a table's topic. An empty Key is null, and an empty Value a deletion.
type Record struct{ Key, Value string }

// Data is what happens to each table.
type Data struct {
	Records map[*Table][]Record
	// Load gives PostgreSQL's tables the rows that are left in the end.
	Load string
}

// NewData returns inserts, updates and deletes of few distinct values, so that nulls, duplicates and partners are common.
func NewData(seed uint64) Data {
	random, d := rand.New(rand.NewPCG(seed, 1)), Data{Records: map[*Table][]Record{}}
	for _, t := range Tables {
		records, rows := t.history(random)
		d.Records[t] = records
		d.Load += fmt.Sprintf("DELETE FROM %[1]s; INSERT INTO %[1]s SELECT * FROM json_populate_recordset(NULL::%[1]s, '[%s]');\n", t.Name, strings.Join(rows, ","))
	}
	return d
}

// GoesFirst says that a job must not run until it has all of the table's records, or it would join others with an older version.
func (t *Table) GoesFirst() bool { return t == versions }

// Shuffled yields the records of some tables in a seeded order that keeps each table's own.
func (d Data) Shuffled(random *rand.Rand, tables []*Table) iter.Seq2[*Table, Record] {
	var first, turns []*Table
	for _, t := range tables {
		if all := slices.Repeat([]*Table{t}, len(d.Records[t])); t.GoesFirst() {
			first = all
		} else {
			turns = append(turns, all...)
		}
	}
	random.Shuffle(len(turns), func(i, j int) { turns[i], turns[j] = turns[j], turns[i] })
	return func(yield func(*Table, Record) bool) {
		given := map[*Table]int{}
		for _, t := range slices.Concat(first, turns) {
			if given[t]++; !yield(t, d.Records[t][given[t]-1]) {
				return
			}
		}
	}
}

func (t *Table) history(random *rand.Rand) (records []Record, rows []string) {
	count := min(random.IntN(20), 6+random.IntN(5))
	if t.key > 0 {
		count *= 2
	}
	var keys []string // of the rows
	var values []string
	latest := 0
	for n := range count {
		values = t.nextRow(random, values)
		if latest += random.IntN(4); t == versions {
			values[len(values)-1] = `"ts":` + timestamp(n)
		} else if t.timed {
			values[len(values)-1] = `"ts":` + timestamp(max(latest-random.IntN(t.disorder+1), 0))
		}
		r := Record{Value: "{" + strings.Join(values, ",") + "}"}
		if t.key > 0 {
			r.Key = "{" + strings.Join(values[:t.key], ",") + "}"
		}
		changes := t.key > 0 && t != versions
		if i := slices.Index(keys, r.Key); i >= 0 && changes {
			keys, rows = slices.Delete(keys, i, i+1), slices.Delete(rows, i, i+1)
		}
		if changes && random.IntN(5) == 0 {
			r.Value = ""
		} else {
			keys, rows = append(keys, r.Key), append(rows, r.Value)
		}
		records = append(records, r)
	}
	return records, rows
}

// nextRow returns a row's members. Often it has all or most of the last one's.
func (t *Table) nextRow(random *rand.Rand, last []string) (members []string) {
	kept := []int{0, 0, 0, 7, 10}[random.IntN(5)]
	for i, c := range t.columns {
		value := sample(random, c.kind)
		switch {
		case last != nil && i >= t.key && random.IntN(10) < kept:
			members = append(members, last[i])
			continue
		case c == id:
			value = fmt.Sprint(random.IntN(10 / t.key))
		case c == code:
			value = []string{`"a"`, `"b"`}[random.IntN(2)]
		case random.IntN(6) == 0 && (!t.timed || c.kind != Time):
			value = "null"
		}
		members = append(members, fmt.Sprintf("%q:%s", c.name, value))
	}
	return members
}

var samples = [...][]string{
	Whole: {"0", "1", "1", "2", "2", "3", "4", "-1", "7"},
	Text:  {`"a"`, `"a"`, `"b"`, `"B"`, `"ab"`, `""`, `"é"`, `"1"`, `"null"`},
	Money: {"0.00", "1.00", "1.50", "2.00", "-0.25", "10.10"},
	Ratio: {"1", "1.0", "1.00", "2", "0.5", "-3.125", "100000000000000000000"},
	Float: {"0", "1", "0.5", "2", "-1.25", "3.75"},
	Bool:  {"true", "false"},
}

// sample returns a value as JSON.
func sample(random *rand.Rand, k Kind) string {
	if k == Time {
		return timestamp(random.IntN(16))
	}
	return samples[k][random.IntN(len(samples[k]))]
}

func timestamp(second int) string { return fmt.Sprintf(`"2024-05-01T10:00:%02d"`, second) }
