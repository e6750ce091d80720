package compiler

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

type schemaNode struct {
	Ref                  string `json:"$ref"`
	AllOf, AnyOf         []*schemaNode
	Enum, Required       []string
	Const                any
	Properties           map[string]*schemaNode
	Definitions          map[string]*schemaNode
	AdditionalProperties json.RawMessage
	Items                *schemaNode
}

// forms returns the shapes that a node allows.
func (n *schemaNode) forms(root *schemaNode) []*schemaNode {
	if n.Ref != "" {
		return root.Definitions[strings.TrimPrefix(n.Ref, "#/definitions/")].forms(root)
	}
	forms := []*schemaNode{n}
	for _, other := range slices.Concat(n.AllOf, n.AnyOf) {
		forms = append(forms, other.forms(root)...)
	}
	return forms
}

// fileWith returns a pipeline that has value at path, with what else it takes for the loader to look there.
func fileWith(path []string, value any) string {
	for i, name := range slices.Backward(path) {
		fields, _ := value.(map[string]any)
		beside := func(name string, value any) {
			if _, given := fields[name]; fields != nil && !given {
				fields[name] = value
			}
		}
		switch {
		case name == "join":
			beside("with", "other")
		case name == "sources":
			beside("other", nil)
		case i == 1 && path[0] == "sources":
			beside("as", "table")
		case i == 1 && path[0] == "steps" && len(path) > 2:
			beside("from", "other")
			if slices.Contains(stepKinds["aggregate"].beside, path[2]) {
				beside("aggregate", map[string]any{"n": map[string]any{"count": true}})
			}
		}
		if name == "[]" {
			value = []any{value}
		} else {
			value = map[string]any{name: value}
		}
	}
	if top, _ := value.(map[string]any); top["sources"] == nil {
		top["sources"] = map[string]any{"other": nil}
	}
	text, _ := json.Marshal(value)
	return string(text)
}

// The loader lists what it takes when it meets a name that is far from all of them. So each place
// that the schema describes is given such a field and such a value, and the lists are compared.
func TestTheSchemaAndTheLoaderAgreeOnEveryField(t *testing.T) {
	const strange = "zzzzzzzzzz"
	var root schemaNode
	if err := json.Unmarshal([]byte(Schema), &root); err != nil {
		t.Fatal(err)
	}
	agree := func(path []string, value any, complaint string, want []string) {
		_, mistakes := loadText(t, fileWith(path, value))
		var got []string
		for _, m := range mistakes {
			if _, list, ok := strings.Cut(m, fmt.Sprintf("%s %q: choose from ", complaint, strange)); ok {
				got = strings.Split(list, ", ")
			}
		}
		if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
			t.Errorf("%s (-schema +loader):\n%s", strings.Join(path, "."), diff)
		}
	}
	var walk func(n *schemaNode, path ...string)
	walk = func(n *schemaNode, path ...string) {
		var fields, choices []string
		for _, form := range n.forms(&root) {
			fields = slices.AppendSeq(fields, maps.Keys(form.Properties))
			if form != root.Definitions["boolean"].AnyOf[1] {
				choices = append(choices, form.Enum...)
			}
			for name, field := range form.Properties {
				walk(field, append(slices.Clone(path), name)...)
			}
			if entry := new(schemaNode); json.Unmarshal(form.AdditionalProperties, entry) == nil {
				walk(entry, append(slices.Clone(path), "any")...)
			}
			if form.Items != nil {
				walk(form.Items, append(slices.Clone(path), "[]")...)
			}
		}
		agree(path, map[string]any{strange: 1}, "has no field", fields)
		if len(path) > 0 {
			agree(path, strange, "cannot be", choices)
		}
	}
	walk(&root)
}

func TestTheSchemaPassesTheExamplesAndRefusesSlips(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(Schema))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("mem:pipeline", document); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("mem:pipeline")
	validate := func(text string) error {
		var file any
		if err := yaml.Unmarshal([]byte(text), &file); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(file)
	}
	paths, _ := filepath.Glob("../../examples/*/*.yaml")
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, ".test.yaml") })
	if len(paths) == 0 {
		t.Error("found no example")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err == nil {
			err = validate(string(text))
		}
		if err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for more, valid := range map[string]bool{
		"idle_after: 1d12h": true, "idle_after: ${IDLE:1m}": true, "idle_after: 1 week": false,
		"steps: [{too: out}]": false, "steps: [{join: {kind: left}}]": false, "steps: [{latest: }]": true,
	} {
		if err := validate("app: a\nsources: {s: }\n" + more); (err == nil) != valid {
			t.Errorf("%s: got %v", more, err)
		}
	}
}
