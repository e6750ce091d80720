package jsonschema

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/levada-streams/levada/internal/schemaregistry/connect"
)

// ConnectType implements connect.Typed. Connect's converter gives the name of a logical type as the title.
func (s *schema) ConnectType() *connect.Type {
	root := gjson.Parse(s.text)
	return connectType(root, root, map[string]*connect.Type{})
}

// connectType notes in seen each definition that is referred to, since one may be used many times, or within itself.
func connectType(s, root gjson.Result, seen map[string]*connect.Type) (t *connect.Type) {
	members := s.Map()
	if name, ok := strings.CutPrefix(members["$ref"].Str, "#/definitions/"); ok {
		if _, ok := seen[name]; !ok {
			seen[name] = nil
			seen[name] = connectType(root.Get("definitions").Map()[name], root, seen)
		}
		return seen[name]
	}
	if t = connect.Logical(members["title"].Str, int(members["connect.parameters"].Get("scale").Int())); t != nil {
		return t
	}
	if branches := members["oneOf"].Array(); len(branches) == 2 {
		for i, branch := range branches {
			if branch.Get("type").Str == "null" {
				return connectType(branches[1-i], root, seen)
			}
		}
	}
	if items := members["items"]; items.IsObject() {
		return connect.ArrayOf(connectType(items, root, seen))
	}
	for name, property := range members["properties"].Map() {
		t = t.With(name, connectType(property, root, seen))
	}
	return t
}
