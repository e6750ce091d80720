package expression

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/record"
)

var order = Scope{
	Key: "o/1", HasKey: true, Time: 86_400_000 + 3*3_600_000,
	Headers: []record.Header{{Key: "via", Value: []byte("old")}, {Key: "via", Value: []byte("web")}, {Key: "none"}},
	Value: `{"id":9007199254740993,"big":18446744073709551615,"max":9223372036854775807,"price":0.1,"n":3,"note":null,
		"long":12345678901234567890.12,"a.b":1,"@this":2,"*":3,"na\u006de":"Zo\u00eb \"Z\"","to":{"z":1,"city":"Faro"},
		"longs":[{"id":12345678901234567890.25},{"id":12345678901234567890.21}],"wide":10.3570199999999991234,
		"twice":{"a":1,"b":3,"a":2,"\u0062":4},"zip":"10001",
		"items":[{"cost":0.1,"n":1},{"cost":0.2,"n":3}]}`,
}

func TestResults(t *testing.T) {
	for text, want := range map[string]jsonval.Value{
		`true`:                 `true`,
		`value.id`:             `9007199254740993`,
		`map([value.long], #)`: `[12345678901234567890.12]`,
		`let l = value.longs; [l[0].id + 1, first(l).id, -l[0].id, abs(l[0].id) > 1e19]`:             `[12345678901234567891.25,12345678901234567890.25,-12345678901234567890.25,true]`,
		`filter(value.longs, .id > 12345678901234567890.0 + 1e9 || .id in [1])`:                      `[]`,
		`let ids = map(value.longs, .id); [max(ids), min(ids, 1e30), sort(ids, "asc")[0]]`:           `[12345678901234567890.25,12345678901234567890.21,12345678901234567890.21]`,
		`[toJSON(value.long), string(value.long), fromJSON("12345678901234567890.12")]`:              `["12345678901234567890.12","12345678901234567890.12",12345678901234567890.12]`,
		`[round(value.wide), value.wide ** 1 > 10, type(value.wide), len(sortBy(value.longs, .id))]`: `[10,true,"float",2]`,
		`[value.twice.a, value.twice.b, values(value.twice), get(value.twice, "a")]`:                 `[2,4,[2,4],2]`,
		`[value.zip == 10001, value.zip != 10001, value.zip in [1, 10001], value.name == 0]`:         `[true,false,true,false]`,
		`date("2024-07-01 10:00 PDT", "2006-01-02 15:04 MST", "America/Los_Angeles").Unix()`:         `1719853200`,
		`date("Mon, 01 Jul 2024 17:00:00 GMT").Unix() + date("1970-01-01T01:00:00+01:00").Unix()`:    `1719853200`,
		`value.id + 2`:                     `9007199254740995`,
		`value.id == 9007199254740992`:     `false`,
		`string(value.big)`:                `"18446744073709551615"`,
		`value.big > 5`:                    `true`,
		`value.big % 10`:                   `5`,
		`value.price + 0.2`:                `0.3`,
		`value.price * value.n`:            `0.3`,
		`value.price * 3 == 0.3`:           `true`,
		`abs(value.price * -3)`:            `0.3`,
		`0.3 / value.n`:                    `0.1`,
		`7 / 2`:                            `3.5`,
		`-value.long - 0.01`:               `-12345678901234567890.13`,
		`{z: value.long, a: value.to}`:     `{"z":12345678901234567890.12,"a":{"z":1,"city":"Faro"}}`,
		`value.n > 2 ? {b: 1, a: 2} : nil`: `{"b":1,"a":2}`,
		`[value["a.b"], value["@this"], value["*"], value["t*"], value[""]]`: `[1,2,3,null,null]`,
		`value.name + "!"`:                                      `"Zoë \"Z\"!"`,
		`value.gone`:                                            `null`,
		`value.note == null`:                                    `true`,
		`value.note ?? value.long`:                              `12345678901234567890.12`,
		`value.note?.a.b`:                                       `null`,
		`value.note?.a?.[0].b`:                                  `null`,
		`(value.n > 1) ?: false`:                                `true`,
		`value.note != nil && value.note.a > 1`:                 `false`,
		`value.to == {city: "Faro", z: 1}`:                      `true`,
		`[value.n, 1] == [3, 1]`:                                `true`,
		`value.n in [1, 3]`:                                     `true`,
		`1 < value.n < 4`:                                       `true`,
		`value.to.city matches "^F"`:                            `true`,
		`"city" in value.to`:                                    `true`,
		`value.items[1].cost`:                                   `0.2`,
		`sum(value.items, .cost * .n)`:                          `0.7`,
		`sum([0.1, nil, 0.2])`:                                  `0.3`,
		`map(value.items, ({n: .n, id: value.id}))`:             `[{"n":1,"id":9007199254740993},{"n":3,"id":9007199254740993}]`,
		`reduce(value.items, #acc + .cost, 0)`:                  `0.3`,
		`len(filter(value.items, .n >= value.n))`:               `1`,
		`let c = value.to; c.city`:                              `"Faro"`,
		`[keys(value.to), values(value.to), toPairs(value.to)]`: `[["city","z"],["Faro",1],[["city","Faro"],["z",1]]]`,
		`fromPairs(toPairs(value.to))`:                          `{"city":"Faro","z":1}`,
		`[key, time, headers.via, headers.none]`:                `["o/1",97200000,"web",null]`,
		`datetime(time).Hour()`:                                 `3`,
		`datetime(time) + duration("1h")`:                       `"1970-01-02T04:00:00Z"`,
		`date("2025-07-15", "2006-01-02", "America/Vancouver").UTC().Hour()`: `7`,
		`date("2025-07-15").In(timezone("America/Vancouver")).Hour()`:        `17`,
		`date(timezone("America/Vancouver"), "2025-07-15").UTC().Hour()`:     `7`,
		`(date("2020-01-02") - date("2020-01-01")).Hours()`:                  `24`,
	} {
		e, err := Compile(text, OfRecord...)
		if err != nil {
			t.Error(err)
			continue
		}
		if got, err := e.Eval(order); got != want || err != nil {
			t.Errorf("%s = %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestRecordErrors(t *testing.T) {
	for text, want := range map[string]string{
		`value.max + 1`: "overflow: 9223372036854775807 + 1",
		`date("2024-07-01 10:00 PDT", "2006-01-02 15:04 MST")`:                "the zone PDT",
		`date("Mon, 01 Jul 2024 17:00:00 GMT+3")`:                             "the zone GMT+3",
		`date("01 Jul 24 10:00 PDT", "02 Jan 06 15:04 MST", "Europe/Lisbon")`: "the zone PDT",
		`value.max * 2 > 0`:                     "overflow",
		`value.note > 1`:                        "one side of > is null or missing",
		`value.note.a`:                          "write value.note?.a",
		`value.n.a`:                             "value.n is 3, which has no field a",
		`value.name * 2`:                        "invalid operation: string * int",
		`value.n / 0`:                           "division by zero",
		`int(value.n / 0)`:                      "division by zero",
		`value.n / 0.0 > 100`:                   "division by zero",
		`(value.n - 3) / 0 <= 1`:                "division by zero",
		`int(value.n ** 9999)`:                  "** gives +Inf",
		`(-value.n) ** 0.5 > 1`:                 "** gives NaN",
		`float("NaN") > value.n`:                "float gives NaN",
		`value.n % 0`:                           "divide by zero",
		`sum([value.name])`:                     "sum needs numbers",
		`len(1..value.max)`:                     "memory budget",
		`let r = 1..2000; all(r, all(r, true))`: "more than 1000000 turns",
		`reduce(1..40, #acc + #acc, "x")`:       "larger than 64 MiB",
		`repeat("x", value.max)`:                "memory budget",
		`len(uniq(1..400000))`:                  "more than 256 MiB",
		`let r = 1..400000; count(r, 1 in r)`:   "more than 256 MiB",
		`let s = repeat("x", 400000); count(1..9999, s contains "y")`:  "more than 256 MiB",
		`string(reduce(1..60, [#acc, #acc], 1..9999))`:                 "more than 256 MiB",
		`let a = reduce(1..60, ({a: #acc, b: #acc}), 1..9999); a == a`: "more than 256 MiB",
		`reduce(1..300, [#acc], 0)`:                                    "nests more than 256",
	} {
		e, err := Compile(text, OfRecord...)
		if err != nil {
			t.Error(err)
			continue
		}
		if got, err := e.Eval(order); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s = %.60s, %v; want one line with %q", text, got, err, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		``:                                   "empty",
		`value.a >`:                          "unexpected token EOF",
		`valeu.a`:                            "did you mean value",
		`distance > 1`:                       "write value.distance",
		`now()`:                              "no clock",
		`1 | now()`:                          "no clock",
		`time > 0`:                           "sees only key, value",
		`1 + "a"`:                            "mismatched types",
		`$env.value`:                         "not available",
		`let value = 1; value`:               "cannot redeclare",
		`key matches "("`:                    "missing closing )",
		"1" + strings.Repeat("+1", MaxNodes): "exceeds maximum allowed nodes",
	} {
		if _, err := Compile(text, OfRow...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

func TestConcurrentRunsKeepTheirOwnRecords(t *testing.T) {
	e, err := Compile(`map(1..2, # * value.n)`, OfRow...)
	if err != nil {
		t.Fatal(err)
	}
	var tasks sync.WaitGroup
	for task := range 4 {
		tasks.Go(func() {
			for n := task; n < 2000; n += 4 {
				got, err := e.Eval(Scope{Value: jsonval.Value(fmt.Sprintf(`{"n":%d}`, n))})
				if want := fmt.Sprintf("[%d,%d]", n, 2*n); string(got) != want {
					t.Errorf("got %s, %v; want %s", got, err, want)
					return
				}
			}
		})
	}
	tasks.Wait()
}
