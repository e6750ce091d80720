package compiler

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/levada-streams/levada/tools/promise"
)

// The list is made from the schema, which another test holds to the loader.
func TestPromisedFields(t *testing.T) {
	var root schemaNode
	if err := json.Unmarshal([]byte(Schema), &root); err != nil {
		t.Fatal(err)
	}
	var lines []string
	var walk func(n *schemaNode, path string)
	walk = func(n *schemaNode, path string) {
		for _, form := range n.forms(&root) {
			if form != root.Definitions["boolean"].AnyOf[1] {
				for _, choice := range form.Enum {
					lines = append(lines, path+": "+choice)
				}
			}
			if word, ok := form.Const.(string); ok {
				lines = append(lines, path+": "+word)
			}
			for name, field := range form.Properties {
				at := strings.TrimPrefix(path+"."+name, ".")
				if walk(field, at); slices.Contains(form.Required, name) {
					at += " (required)"
				}
				lines = append(lines, at)
			}
			if entry := new(schemaNode); json.Unmarshal(form.AdditionalProperties, entry) == nil {
				walk(entry, path+".NAME")
			}
			if form.Items != nil {
				walk(form.Items, path+"[]")
			}
		}
	}
	walk(&root, "")
	// These fields take free text too, so the schema has no list for them. Each word in the code that reads them is tried.
	for field, dir := range map[string]string{"start": ".", "time_format": "../../internal/lang/eventtime"} {
		for _, word := range promise.Texts(t, dir, `^[a-z][a-z0-9_]*$`) {
			if p, _ := loadText(t, "{app: a, sources: {in: {time: value, "+field+": '"+word+"'}}}"); p != nil {
				lines = append(lines, "sources.NAME."+field+": "+word)
			}
		}
	}
	promise.Check(t, "pipeline.txt", lines)
}
