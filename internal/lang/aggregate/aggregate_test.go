package aggregate

import (
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// fieldsOf takes "name:function", each applied to the whole value.
func fieldsOf(t *testing.T, specs ...string) (fields Fields) {
	t.Helper()
	for _, spec := range specs {
		name, function, _ := strings.Cut(spec, ":")
		fields = append(fields, Field{Name: name, Function: Named(function)})
	}
	return fields
}

// fold adds values to a stored state, which it stores again after each.
func fold(fields Fields, stored []byte, values ...jsonval.Value) (_ []byte, result jsonval.Value, err error) {
	for _, v := range values {
		var state, one State
		if stored != nil {
			if state, err = Decode(stored); err != nil {
				return nil, "", err
			}
		}
		one = fields.Empty()
		for i := range fields {
			if err = fields.Start(one, i, Input{Value: v, By: v, Time: 5}); err != nil {
				return nil, "", err
			}
		}
		if state, err = fields.Merge(state, one); err != nil {
			return nil, "", err
		}
		if result, err = fields.Finish(state); err != nil {
			return nil, "", err
		}
		if stored, err = Encode(nil, state); err != nil {
			return nil, "", err
		}
	}
	return stored, result, nil
}

func TestFunctions(t *testing.T) {
	const most = "9223372036854775807"
	for _, c := range []struct{ function, values, want, fails string }{
		{"count", "true null true", "2", ""},
		{"stddev", "2 4 4 4 5 5 7 9", "2.138089935299395", ""},
		{"stddev", "1000000000000.1 1000000000000.2 1000000000000.3", "0.1", ""},
		{"stddev", "1 null", "null", ""},
		{"median", `"1"`, "", "needs a number"},
		{"max_by", `9 10 -3 9.5`, "10", ""},
		{"min_by", `1 "a"`, "", "cannot be compared"},
		{"min_by", `{}`, "", "not by {}"},
		{"collect", `3 null "a" [1]`, `[3,"a",[1]]`, ""},
		{"collect", `null`, `[]`, ""},
		{"collect", strings.Repeat(`"`+strings.Repeat("x", 100_000)+`" `, 10), "", "more than 900000 bytes"},
		{"count_distinct", "null", "0", ""},
		{"sum", "0.1 null 0.2", "0.3", ""},
		{"sum", "1.50 1.50", "3", ""},
		{"sum", "null", "null", ""},
		{"sum", "9007199254740993 2", "9007199254740995", ""},
		{"sum", "1e15 1e-15 -1e15", "0.000000000000001", ""},
		{"sum", most + " -1 1", most, ""},
		{"sum", most + " 1", "", "overflow"},
		{"sum", "-" + most + " -1.5", "", "overflow"},
		{"sum", `"1"`, "", "needs a number"},
		{"avg", "0.1 null 0.2 0.3", "0.2", ""},
		{"avg", most + " " + most + " -" + most + " -" + most, "0", ""},
		{"min", "10 9 null 9.5", "9", ""},
		{"max", "9007199254740992 9007199254740993", "9007199254740993", ""},
		{"max", `"b" "\u0063" "a"`, `"\u0063"`, ""},
		{"min", `1 "a"`, "", "cannot be compared"},
		{"min", `[1]`, "", "needs a number or text"},
		{"first", `null {"a":1} 2`, `{"a":1}`, ""},
		{"last", `1 [2] null`, `[2]`, ""},
	} {
		var values []jsonval.Value
		for v := range strings.FieldsSeq(c.values) {
			values = append(values, jsonval.Value(v))
		}
		_, got, err := fold(fieldsOf(t, "x:"+c.function), nil, values...)
		if c.fails == "" && string(got) != `{"x":`+c.want+`}` || c.fails != "" && (err == nil || !strings.Contains(err.Error(), c.fails)) {
			t.Errorf("%s of %s: got %s, %v; want %s%s", c.function, c.values, got, err, c.want, c.fails)
		}
	}
}

func TestStateOutlivesAChangeOfFields(t *testing.T) {
	stored, _, err := fold(fieldsOf(t, "total:sum", "gone:min", "top:max"), nil, "5", "7")
	if err != nil {
		t.Fatal(err)
	}
	_, got, err := fold(fieldsOf(t, "top:max", "fresh:sum", "total:sum"), stored, "1")
	if want := `{"top":7,"fresh":1,"total":13}`; string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if _, _, err = fold(fieldsOf(t, "total:avg"), stored, "1"); err == nil || !strings.Contains(err.Error(), "total is stored as sum but is now avg") {
		t.Errorf("a changed function gave %v", err)
	}
}

const storedByVersion1 = "\x01\x02" + "\x01s\x01\x02\x00\x030.3" + "\x01l\x06\x02\x05\x030.2"

func TestStoredFormat(t *testing.T) {
	if got, _, err := fold(fieldsOf(t, "s:sum", "l:last"), nil, "0.1", "0.2"); string(got) != storedByVersion1 {
		t.Errorf("got %q, %v", got, err)
	}
	for size := range len(storedByVersion1) {
		if _, err := Decode([]byte(storedByVersion1[:size])); err == nil {
			t.Errorf("the first %d bytes were taken for a state", size)
		}
	}
	if _, err := Decode([]byte{version + 1, 0}); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer format gave %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(storedByVersion1))
	f.Fuzz(func(t *testing.T, data []byte) {
		state, err := Decode(data)
		if err != nil {
			return
		}
		if text, err := state.appendJSON(nil); err == nil {
			if _, err := jsonval.Parse(text); err != nil {
				t.Fatalf("%q finishes as %s: %v", data, text, err)
			}
		}
	})
}
