package scalar

import (
	"fmt"
	"testing"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

func TestASourcesJSONIsReadByItsDeclaredType(t *testing.T) {
	for _, c := range []struct{ declared, json, want string }{
		{"int", `"12"`, `12`},
		{"int", `-0`, `0`},
		{"int", `7.0`, `7`},
		{"text", `"\u0061"`, `"a"`},
		{"int", `1.0e3`, `1000`},
		{"int", `1.5`, `invalid input syntax for type integer: "1.5"`},
		{"int", `3000000000`, `integer out of range`},
		{"numeric", `"1.50"`, `1.50`},
		{"numeric(4,2)", `1.005`, `1.01`},
		{"numeric(4,2)", `100`, `numeric field overflow: 100.00 does not fit numeric(4,2)`},
		{"real", `"NaN"`, `"NaN"`},
		{"bool", `1`, `true`},
		{"text", `{"a": 1}`, `"{\"a\":1}"`},
		{"char(3)", `"a"`, `"a  "`},
		{"varchar(2)", `"abc"`, `value too long for type character varying(2)`},
		{"timestamptz", `1772442000123`, `"2026-03-02T09:00:00.123+00:00"`},
		{"timestamptz", `"2026-03-02T10:00:00.123456789+01:00"`, `"2026-03-02T09:00:00.123457+00:00"`},
		{"timestamptz", `"Mon, 2 Mar 2026 10:00:00 +0100"`, `"2026-03-02T09:00:00+00:00"`},
		{"timestamp", `"2026-03-02T10:00:00+01:00"`, `"2026-03-02T10:00:00"`},
		{"timestamp", `"03/02/2026"`, `"03/02/2026" is not a timestamp in a clear spelling: declare text, and read it with to_timestamp and a pattern`},
		{"timestamp", `1772442000123456`, `1772442000123456 is not within the years 1 to 9999 as milliseconds since 1970: ` + otherUnits},
		{"timestamp", `1772442000`, `1772442000 would be 1970-01-21 as milliseconds since 1970: ` + otherUnits},
		{"timestamp", `5000`, `"1970-01-01T00:00:05"`},
		{"date", `"2026-02-30"`, `date/time field value out of range: "2026-02-30"`},
		{"date", `"2 March 2026"`, `"2026-03-02"`},
		{"date", `20514`, `the number 20514 could be a date in several ways: declare a number, and work the date out from it`},
		{"interval", `"PT90M"`, `"01:30:00"`},
		{"interval", `90`, `the number 90 has no unit: declare a number, and multiply an interval by it`},
		{"bytea", `"AP8="`, `"\\x00ff"`},
		{"jsonb", `{"bb": 1e1, "a": null}`, `{"a":null,"bb":10}`},
		{"jsonb", `["\u0000"]`, `a jsonb cannot hold \u0000`},
		{"jsonb", `[1e999]`, `a number of more than 400 digits in a jsonb is not supported`},
		{"numeric(3,1)[]", `[1, "2.25", null]`, `[1.0,2.3,null]`},
		{"int[]", `[[1]]`, `invalid input syntax for type integer: "[1]"`},
	} {
		columns := newTable(t, "x "+c.declared)
		at := Layout{0: {Variable: expression.Value, Field: "x", AnyCase: true}}
		got, err := Compile(at, Output, columns[0]).Eval(expression.Scope{Value: jsonval.Value(`{"X": ` + c.json + `}`)})
		if string(got) != c.want && fmt.Sprint(err) != "the column x: "+c.want {
			t.Errorf("%s as %s: got %s, %v, want %s", c.json, c.declared, got, err, c.want)
		}
	}
}

func TestColumnsAreFoundInTheirPlaces(t *testing.T) {
	columns := newTable(t, "l int", "r int", "missing int", "at timestamptz")
	p := CompileArray(Layout{
		0: {Variable: expression.Left, Field: "id", AnyCase: true},
		1: {Variable: expression.Right, Field: "id"},
		2: {Variable: expression.Right, Field: "other"},
		3: {Variable: expression.Time},
	}, Stored, columns)
	for _, c := range []struct {
		left, right jsonval.Value
		want        string
	}{
		{`{"ID":0,"id":1,"Id":0}`, `{"id":0, "x":{"other":1}, "i\u0064":2, "OTHER":3}`, `[1,2,null,"1970-01-03T07:33:20+00:00"]`},
		{`{"ID":1}`, ``, `[1,null,null,"1970-01-03T07:33:20+00:00"]`},
		{`[1]`, `{}`, `the row [1] is not a JSON object, so it has no column id`},
	} {
		if got, err := p.Eval(expression.Scope{Left: c.left, Right: c.right, Time: 2e8}); string(got) != c.want && fmt.Sprint(err) != c.want {
			t.Errorf("%s and %s: got %s, %v, want %s", c.left, c.right, got, err, c.want)
		}
	}
}

func TestAFailingConditionCountsOnlyIfNoOtherDecides(t *testing.T) {
	columns := someColumns(t)
	for text, want := range map[string]string{
		"1 / a > 0 AND a <> 0": "false <nil>",
		"1 / a > 0 AND b > 0":  "false <nil>",
		"1 / a > 0 OR a = 0":   "true <nil>",
		"1 / a > 0 AND a = 0":  "false division by zero",
	} {
		holds, err := Compile(columns.layout(), Stored, columns.mustBind(t, text)).Test(expression.Scope{Value: `{"a":0}`})
		if got := fmt.Sprint(holds, err); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestRoundPowersAndLogarithmsAreExact(t *testing.T) {
	for n := -300; n <= 300; n++ {
		ten, _ := Double.Parse(fmt.Sprint("1e", n))
		// 10^23 lies just between two floats.
		if got := raise(10, float64(n)); got != ten.Float() && n != 23 || decimalLog(ten.Float()) != float64(n) {
			t.Errorf("10^%d is %v, and its logarithm %v", n, got, decimalLog(ten.Float()))
		}
	}
}

const bid = `{"auction":1107,"bidder":2001,"price":73134520,"channel":"Google","url":"https://www.nexmark.com/a/b/item.htm?query=1",` +
	`"date_time":"2026-03-02T09:00:00.123Z","extra":"tjegpemlelrhcglaovelrtxwcwcintpbbwsjpoh"}`

func bidColumns(t testing.TB) table {
	return newTable(t, "auction bigint", "bidder bigint", "price bigint", "channel text", "date_time timestamptz")
}

func TestAConditionDoesNotAllocate(t *testing.T) {
	columns := bidColumns(t)
	p := Compile(columns.layout(), Stored, columns.mustBind(t,
		"auction % 123 = 0 AND 0.908 * price / 7000000 > 1.5 AND channel IN ('Google', 'Apple') AND channel LIKE 'G%' AND extract(hour FROM date_time) = 9"))
	scope := &expression.Scope{Value: bid}
	if n := testing.AllocsPerRun(100, func() {
		if holds, err := p.Test(*scope); !holds || err != nil {
			t.Fatal(holds, err)
		}
	}); n > 0 {
		t.Errorf("it allocates %v times", n)
	}
}

// BenchmarkBid has the same work in SQL and in the expressions of pipeline files.
func BenchmarkBid(b *testing.B) {
	columns, scope := bidColumns(b), &expression.Scope{Value: bid}
	own := func(text string) *expression.Expression {
		e, err := expression.Compile(text, expression.OfRecord...)
		check(b, err)
		return e
	}
	for name, e := range map[string]interface {
		Test(expression.Scope) (bool, error)
	}{
		"filter/sql":      Compile(columns.layout(), Stored, columns.mustBind(b, "auction % 123 = 0")),
		"filter/pipeline": own("value.auction % 123 == 0"),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = e.Test(*scope)
			}
		})
	}
	for name, e := range map[string]interface {
		Eval(expression.Scope) (jsonval.Value, error)
	}{
		"key/sql":      Compile(columns.layout(), Key, columns[0]),
		"key/pipeline": own("value.auction"),
		"project/sql": CompileObject(columns.layout(), Stored, []string{"auction", "bidder", "price", "at"},
			[]*Expr{columns[0], columns[1], columns.mustBind(b, "0.908 * price"), columns[4]}),
		"project/pipeline": own("{auction: value.auction, bidder: value.bidder, price: 0.908 * value.price, at: value.date_time}"),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = e.Eval(*scope)
			}
		})
	}
}
