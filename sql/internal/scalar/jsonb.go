package scalar

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

var jsonTypeNames = map[jsonval.Kind]string{
	jsonval.KindNull: "null", jsonval.KindBool: "boolean", jsonval.KindNumber: "number",
	jsonval.KindText: "string", jsonval.KindArray: "array", jsonval.KindObject: "object",
}

func jsonbFunctions() subject {
	s := subject{
		"@>(jsonb, jsonb) bool":  binary(func(a, b Value) Value { return Bool(containsJSON(a.json(), b.json())) }),
		"<@(jsonb, jsonb) bool":  binary(func(a, b Value) Value { return Bool(containsJSON(b.json(), a.json())) }),
		"||(jsonb, jsonb) jsonb": tryBinary(concatJSON),
		"?(jsonb, text) bool":    binary(func(j, key Value) Value { return Bool(hasKey(j, key)) }),
		"?|(jsonb, text[]) bool": binary(func(j, keys Value) Value {
			return Bool(slices.ContainsFunc(elements(Text, keys), func(key Value) bool { return !key.IsNull() && hasKey(j, key) }))
		}),
		"?&(jsonb, text[]) bool": binary(func(j, keys Value) Value {
			return Bool(all(elements(Text, keys), func(key Value) bool { return key.IsNull() || hasKey(j, key) }))
		}),
		"jsonb_typeof(jsonb) text": unary(func(j Value) Value { return String(jsonTypeNames[j.json().Kind()]) }),
		"jsonb_array_length(jsonb) int4": tryUnary(func(j Value) (Value, error) {
			if j.json().Kind() != jsonval.KindArray {
				return Value{}, fmt.Errorf("cannot get array length of %s", j.json().Brief())
			}
			return Int(int64(len(jsonElements(j.json())))), nil
		}),
		"to_jsonb(any) jsonb": typed(func(call *Expr) body {
			return tryUnary(func(v Value) (Value, error) { return builtJSON(Output.Append(nil, call.Args[0].Type, v)) })
		}),
		"jsonb_build_array(any?...) jsonb":  building("[]"),
		"jsonb_build_object(any?...) jsonb": building("{}"),
	}
	// Each way to go into a jsonb gives either a jsonb or text.
	for i, result := range []func(jsonval.Value) Value{foundJSON, foundText} {
		arrow, suffix, gives := strings.Repeat(">", i+1), [...]string{"", "_text"}[i], [...]string{"jsonb", "text"}[i]
		s["-"+arrow+"(jsonb, text) "+gives] = binary(func(j, name Value) Value { return result(jsonField(j.json(), name.s)) })
		s["-"+arrow+"(jsonb, int4) "+gives] = binary(func(j, index Value) Value {
			if kind := j.json().Kind(); kind != jsonval.KindArray && kind != jsonval.KindObject {
				j.s = "[" + j.s + "]" // which is how PostgreSQL holds it, and here that shows
			}
			return result(jsonElement(j.json(), int(index.n)))
		})
		s["#"+arrow+"(jsonb, text[]) "+gives] = binary(func(j, path Value) Value { return result(follow(j.json(), elements(Text, path))) })
		s["jsonb_extract_path"+suffix+"(jsonb, text...) "+gives] = try(func(v []Value) (Value, error) {
			return result(follow(v[0].json(), v[1:])), nil
		}).neverFailing()
	}
	return s
}

func foundJSON(j jsonval.Value) Value {
	if j == "" {
		return Value{}
	}
	return String(string(j))
}

func foundText(j jsonval.Value) Value {
	switch {
	case j == "" || j == jsonval.Null:
		return Value{}
	case j.Kind() == jsonval.KindText:
		return String(j.Text())
	}
	return String(string(appendJSON(nil, j, " ")))
}

// jsonField is empty if there is none, as are jsonElement and follow.
func jsonField(j jsonval.Value, name string) jsonval.Value {
	var found [1]jsonval.Value
	j.Pick([]string{name}, false, found[:])
	return found[0]
}

func jsonElement(j jsonval.Value, i int) jsonval.Value {
	if j.Kind() != jsonval.KindArray {
		return ""
	}
	list := jsonElements(j)
	if i < 0 {
		i += len(list)
	}
	if i < 0 || i >= len(list) {
		return ""
	}
	return list[i]
}

func follow(j jsonval.Value, path []Value) jsonval.Value {
	for _, step := range path {
		if j == "" || step.IsNull() {
			return ""
		}
		if i, err := strconv.Atoi(strings.TrimLeft(step.s, spaces)); err == nil && j.Kind() == jsonval.KindArray {
			j = jsonElement(j, i)
		} else {
			j = jsonField(j, step.s)
		}
	}
	return j
}

func hasKey(j, key Value) bool {
	if j.json().Kind() == jsonval.KindObject {
		return jsonField(j.json(), key.s) != ""
	}
	return containsJSON(j.json(), jsonval.Quote(key.s))
}

// containsJSON also finds a bare value in an array, but only at the top.
func containsJSON(whole, part jsonval.Value) bool {
	if whole.Kind() == jsonval.KindArray && part.Kind() != jsonval.KindArray && part.Kind() != jsonval.KindObject {
		part = "[" + part + "]"
	}
	return within(whole, part)
}

func within(whole, part jsonval.Value) bool {
	switch {
	case whole == "" || whole.Kind() != part.Kind():
		return false
	case part.Kind() == jsonval.KindObject:
		return all(jsonMembers(part), func(m member) bool { return within(jsonField(whole, m.name), m.value) })
	case part.Kind() == jsonval.KindArray:
		list := jsonElements(whole)
		return all(jsonElements(part), func(wanted jsonval.Value) bool {
			return slices.ContainsFunc(list, func(element jsonval.Value) bool { return within(element, wanted) })
		})
	}
	return whole == part || bytes.Equal(appendJSONOrder(nil, whole), appendJSONOrder(nil, part))
}

// concatJSON merges two objects, and else takes each side for an array.
func concatJSON(a, b Value) (Value, error) {
	brackets := "[]"
	if a.s[0] == '{' && b.s[0] == '{' {
		brackets = "{}"
	}
	var contents []string
	for _, s := range []string{a.s, b.s} {
		if s[0] == brackets[0] {
			s = strings.Trim(s[1:len(s)-1], spaces)
		}
		if s != "" {
			contents = append(contents, s)
		}
	}
	return builtJSON([]byte(brackets[:1] + strings.Join(contents, ",") + brackets[1:]))
}

func builtJSON(json []byte) (Value, error) {
	if len(json) > jsonval.MaxSize {
		return Value{}, jsonval.ErrTooLarge
	}
	j, err := jsonval.Built(json)
	if err != nil {
		return Value{}, err
	}
	return checkJSONB(j)
}

// building makes an array of the arguments, or an object of names and values in turn.
func building(brackets string) body {
	return typed(func(call *Expr) body {
		object := brackets == "{}"
		return withNulls(func(args []Value) (Value, error) {
			if object && len(args)%2 != 0 {
				return Value{}, errors.New("jsonb_build_object takes names and values in pairs")
			}
			json := []byte(brackets[:1])
			for i, v := range args {
				t := call.Args[i].Type
				if i > 0 && json[len(json)-1] != ':' {
					json = append(json, ',')
				}
				switch {
				case !object || i%2 == 1:
					json = Output.Append(json, t, v)
				case v.IsNull() || t.IsArray() || t == JSONB:
					return Value{}, errors.New("a name in jsonb_build_object cannot be null, an array or a jsonb")
				case t.IsFloat():
					json = append(jsonval.AppendQuote(json, t.Format(v)), ':')
				default:
					json = append(jsonval.AppendQuote(json, jsonval.Value(Output.Append(nil, t, v)).Text()), ':')
				}
			}
			return builtJSON(append(json, brackets[1]))
		})
	})
}
