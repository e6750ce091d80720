package jsonval

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestNestingLimit(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for text, fits := range map[string]bool{
		nested(MaxDepth):                          true,
		nested(MaxDepth + 1):                      false,
		nested(5_000_000):                         false,
		`"\"` + nested(1000) + `"`:                true,
		"[" + strings.Repeat("[],", 1000) + "[]]": true,
	} {
		if _, err := ParseText(text); (err == nil) != fits {
			t.Errorf("%.20s of %d bytes: %v", text, len(text), err)
		}
	}
}

func TestEqualValuesAreOneKey(t *testing.T) {
	for text, want := range map[Value]string{
		`"a\u00e9"`: "aé", `7`: "7", `7.0`: "7", `0.70e1`: "7", `-0`: "0", `true`: "true",
		`18446744073709551616`:              "18446744073709551616",
		`{ "b": [2.50, 1], "a": "\u0041" }`: `{"a":"A","b":[2.5,1]}`,
	} {
		if got, err := text.Key(); got != want || err != nil {
			t.Errorf("%s gives %s, %v; want %s", text, got, err, want)
		}
	}
}

// FuzzValue holds the lazy reading against encoding/json, and against decoding the whole.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{`{"a":1,"a":2,"b.c":{"d":[1e3,"\ud83d\ude00"]},"#":0,"@this":1,"a\\b":2,"0":3,"[":4,"a|b":5,"é":6}`, `{ "x\"" : "}\\" , "n\u0061" : [ {"]":"["} ] , "z" : -1 }`, ` 1 `, `{"a":}`, ``, "\"\xff\"", `01`, `nul`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		Value(text).Field("a") // A key that a query gives may be any text, and must not cause a panic.
		v, err := ParseText(text)
		if valid := json.Valid([]byte(text)) && utf8.ValidString(text) && !tooDeep(text); valid != (err == nil) {
			t.Fatalf("%q: valid is %t, but got %v", text, valid, err)
		}
		if err != nil {
			return
		}
		object, _ := v.Decode().(map[string]any)
		for name, field := range object {
			want, err := Encode(field)
			if err != nil {
				continue
			}
			if got, _ := Encode(v.Field(name).Decode()); got != want || !json.Valid([]byte(got)) {
				t.Fatalf("field %q of %s is %s, want %s", name, v, got, want)
			}
			// The index that WithAll leaves must be what a scan of its text gives.
			more := v.With("$", v)
			for _, of := range []Value{more, more[:len(more)-1] + " }"} {
				if got := of.Field(name); name != "$" && got != v.Field(name) || of.Field("$") != v {
					t.Fatalf("field %q of %s is %s", name, of, got)
				}
			}
		}
	})
}

func TestFlatObjectsAreJudgedAsTheLibraryDoes(t *testing.T) {
	const whole, spoilers = `{"id": 10,"longer than a word":"a text of some length", "p":-0.25,"t":true,"f":false,"n":null,"":0}`, "\"\\{}[],: \t\x00\x1f\x7f\x80\xff0129-+.eEnx"
	if !isFlat(whole) {
		t.Fatal("it is not taken for flat")
	}
	for at := range len(whole) {
		for i := range len(spoilers) + 1 {
			for _, dropped := range []int{0, 1, len(whole) - 1 - at} {
				text := whole[:at] + spoilers[i:min(i+1, len(spoilers))] + whole[at+dropped:]
				if !isFlat(text) {
					continue
				}
				var want map[string]json.RawMessage
				if err := json.Unmarshal([]byte(text), &want); err != nil || !utf8.ValidString(text) {
					t.Fatalf("%q is taken for JSON: %v", text, err)
				}
				for name, field := range want {
					if got := Value(text).Field(name); got != Value(field) {
						t.Fatalf("field %q of %s is %s", name, text, got)
					}
				}
			}
		}
	}
}

func TestAFieldIsFoundAmongAnyNumber(t *testing.T) {
	for _, fields := range []int{1, 70, 255, 256, 300} {
		text, bounds, names := []byte{'{'}, []uint32{}, []string{}
		for i := range fields {
			names = append(names, fmt.Sprint("f", i%200))
			text = fmt.Appendf(text, `"f%d":`, i%200)
			bounds = append(bounds, uint32(len(text)), uint32(len(text)+3))
			text = fmt.Appendf(text, `%d,`, 100+i)
		}
		for _, last := range []string{"z", `"z"`} {
			whole := fmt.Appendf(text, `%s:0}`, Quote(last))
			var want map[string]json.RawMessage
			built, err := NamesOf(append(names, last)).Built(whole, append(bounds, uint32(len(whole)-2), uint32(len(whole)-1)))
			if err := errors.Join(err, json.Unmarshal(whole, &want)); err != nil {
				t.Fatal(err)
			}
			want["missing"] = json.RawMessage(Null)
			for _, object := range []Value{built, "{ " + built[1:], Value(strings.Replace(string(built), "z", `\u007a`, 1))} {
				for name, field := range want {
					if got := object.Field(name); got != Value(field) {
						t.Fatalf("field %s of %d is %s, and not %s", name, fields, got, field)
					}
				}
			}
		}
	}
}
