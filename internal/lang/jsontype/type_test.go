package jsontype_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/lang/jsontype"
)

func typeOf(values ...string) jsontype.Type {
	var s jsontype.Survey
	for _, v := range values {
		s.Add([]byte(v))
	}
	return s.Type()
}

func TestASurveyAndAUnionAgree(t *testing.T) {
	for want, values := range map[string][]string{
		"null":                               {"null"},
		"bool|number|text":                   {"1", `"a"`, "true", "null"},
		"[number|[text]]":                    {"[]", "[1]", `[["a"]]`},
		"{a: number|text, b: null, c: bool}": {`{"a":1,"b":null}`, `{"c":true,"\u0061":"x"}`},
		"number|[bool]|{a: {b: number}}":     {`{"a":{}}`, "[true]", "2", `{"a":{"b":1}}`},
	} {
		var each []jsontype.Type
		for _, v := range values {
			each = append(each, typeOf(v))
		}
		if surveyed, united := typeOf(values...).String(), jsontype.Union(each...).String(); surveyed != want || united != want {
			t.Errorf("%s: the survey gives %s and the union %s, want %s", values, surveyed, united, want)
		}
	}
}

func TestLargeTypesKnowLess(t *testing.T) {
	var s jsontype.Survey
	for i := range 5000 {
		s.Add(fmt.Appendf(nil, `{"u%d":1}`, i))
	}
	if f, _ := s.Type().Field("u4999"); s.Type().Rest() != jsontype.Open || f.Type.Kinds() != jsontype.All {
		t.Errorf("a field that was not looked at is %v in %v", f.Type, s.Type())
	}
	a, b := jsontype.Of(jsontype.Number), jsontype.Of(jsontype.Text)
	for range 100 { // without a limit, their union would have 2^100 parts
		for _, side := range []*jsontype.Type{&a, &b} {
			*side = jsontype.ObjectOf(jsontype.Closed, jsontype.Field{Name: "l", Type: *side}, jsontype.Field{Name: "r", Type: *side})
		}
	}
	if got := strings.Join(jsontype.Union(a, b).Names(), " "); got != "l r" {
		t.Errorf("their union has the fields %s", got)
	}
}

func TestMisfits(t *testing.T) {
	to := jsontype.ObjectOf(jsontype.Closed,
		jsontype.Field{Name: "total", Type: jsontype.Of(jsontype.Number), Always: true},
		jsontype.Field{Name: "tags", Type: jsontype.ArrayOf(jsontype.Of(jsontype.Text))})
	for values, want := range map[string]string{
		`{"total":null,"$type":"R"}`:           "",
		`{"total":1,"x":1} {"total":"a"} true`: "", // a filter may leave only those that fit
		`7`:                                    "value is a number, but it takes an object",
		`{"totl":1}`:                           `value has the field "totl", which it lacks: did you mean "total"?`,
		`{"tags":[1]}`:                         `value.tags[] is a number, but it takes text; value lacks the field "total", which it needs`,
	} {
		if got := strings.Join(typeOf(strings.Fields(values)...).Misfits(to, "value", "it"), "; "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", values, got, want)
		}
	}
}
