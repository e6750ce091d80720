package query

import "testing"

func TestAggregatesThatPostgreSQLLacks(t *testing.T) {
	for _, kind := range []string{"stream", "table"} {
		f := newFixture(t, kind+" a: id int, k int, name text, n numeric")
		f.view("v", "SELECT min_by(name, n), arg_max(id, name), max_by(name, id), median(n), approx_count_distinct(n), any_value(name) FROM a GROUP BY k")
		f.start(2)
		f.put("a", "1", `{"id":1,"name":"b","n":10}`)
		f.put("a", "2", `{"id":2,"name":"c","n":9.0}`)
		f.put("a", "3", `{"id":3,"name":"a","n":10.0}`)
		f.put("a", "4", `{"id":4,"name":"b"}`)
		f.put("a", "5", `{"id":5,"n":9.5}`)
		f.must(f.run.Finish(false))
		f.expect("v", "c|2|null|9.75|3|a")
	}
}

func TestASpellingLeavesWithItsRow(t *testing.T) {
	for leaves, stays := range map[string]string{"1": "1.00|1.00|1.00|1.00", "2": "1|1|1|1"} {
		f := newFixture(t, "table a: id int, n numeric")
		f.view("v", "SELECT n, min(n), max(n), sum(n) FROM a GROUP BY n")
		f.start(1)
		f.put("a", "1", `{"id":1,"n":1}`)
		f.put("a", "2", `{"id":2,"n":1.00}`)
		f.must(f.run.Finish(false))
		f.put("a", leaves, "")
		f.must(f.run.Finish(false))
		f.expect("v", stays)
	}
}

func TestNaNIsTheGreatestUntilItLeaves(t *testing.T) {
	f := newFixture(t, "table a: id int, x float8")
	f.view("v", "SELECT min(x), max(x) FROM a")
	f.start(2)
	for _, step := range []struct{ key, row, want string }{
		{"1", `{"id":1,"x":"NaN"}`, "NaN|NaN"},
		{"2", `{"id":2,"x":"Infinity"}`, "+Inf|NaN"},
		{"3", `{"id":3,"x":-1}`, "-1|NaN"},
		{"1", "", "-1|+Inf"},
	} {
		f.put("a", step.key, step.row)
		f.must(f.run.Finish(false))
		f.expect("v", step.want)
	}
}
