package compiler

import (
	"fmt"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
)

func TestRowsBecomeRecords(t *testing.T) {
	for _, c := range []struct{ source, row, want string }{
		{`{}`, ` {"id": 7} `, `nil "{\"id\": 7}" untimed`},
		{`{}`, `null`, `nil nil untimed`},
		{`{key: value.id, time: value.at}`, `{"id":7.0,"at":"1970-01-02"}`, `"7" "{\"id\":7.0,\"at\":\"1970-01-02\"}" 86400000`},
		{`{key: value}`, `""`, `"" "\"\"" untimed`},
		{`{key: value.id}`, `{}`, `nil "{}" untimed`},
		{`{format: string, key: upper(value)}`, `"a\"b"`, `"A\"B" "a\"b" untimed`},
		{`{format: string}`, `""`, `nil "" untimed`},
		{`{key: 'key ?? value', time: value}`, `5`, `"5" "5" 5`},
		// The job would apply these a second time.
		{`{key: '(key ?? "") + "x"', time: time + 1}`, `5`, `nil "5" untimed`},
		{`{key: value.id}`, `null`, "a tombstone has no value"},
		{`{time: value.at}`, `{"at":"soon"}`, `the event time "soon" is not a date`},
		{`{}`, `{"id":`, "is not JSON"},
	} {
		r, err := mustLoad(t, "app: a\nsources:\n  in: "+c.source).Sources[0].Record([]byte(c.row))
		if got := describe(r); err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s on %s: got %s, %v; want %s", c.source, c.row, got, err, c.want)
		}
	}
}

func describe(r record.Record) string {
	quote := func(b []byte) string {
		if b == nil {
			return "nil"
		}
		return fmt.Sprintf("%q", b)
	}
	if r.Time == record.NoTime {
		return quote(r.Key) + " " + quote(r.Value) + " untimed"
	}
	return fmt.Sprint(quote(r.Key), " ", quote(r.Value), " ", r.Time)
}

func TestSourceWithoutAFile(t *testing.T) {
	s, err := plan.NewSource("in", "value[0]", "value[1]", "day_first", "+01:00")
	if err != nil {
		t.Fatal(err)
	}
	r, err := s.Record([]byte(`[1,"02/01/1970"]`))
	if got, want := describe(r), `"1" "[1,\"02/01/1970\"]" 82800000`; got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if _, err = plan.NewSource("in", "id", "value.", "", "Nowhere"); err == nil || strings.Count(err.Error(), "\n") != 2 {
		t.Errorf("want three mistakes, got %v", err)
	}
}

func TestSinkRecordsShowAsJSON(t *testing.T) {
	for _, c := range []struct {
		sink       string
		key, value []byte
		want       string
	}{
		{`out`, []byte("a\"\xff"), []byte("{\n\"a b\": 1.50}"), `"a\"�" {"a b":1.50}`},
		{`out`, nil, nil, `null null`},
		{`{topic: out, format: string}`, []byte{}, []byte{}, `"" ""`},
		{`{topic: out, key_format: long}`, []byte("\x00\x00\x00\x00\x00\x00\x01\x00"), []byte("1"), `256 1`},
		{`{topic: out, key_format: json}`, []byte("[1, 2]"), []byte("1"), `[1,2] 1`},
	} {
		sink := mustLoad(t, "app: a\nsources: {in: {}}\nsteps:\n- to: "+c.sink).Sinks[0]
		key, value, err := sink.Show(&record.Record{Key: c.key, Value: c.value})
		if got := fmt.Sprintf("%s %s", key, value); got != c.want {
			t.Errorf("%s: got %s, %v; want %s", c.sink, got, err, c.want)
		}
	}
}
