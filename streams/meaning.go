package streams

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/graph"
)

// JSON reads a field that has been renamed as zero, in silence. So the fields of each type that is stored as JSON
// are part of its store's fingerprint.

// Keep says that what is stored under these names still means the same, although the job has changed in a way that it
// would otherwise refuse. Fields that their values no longer have are then dropped from each row that is written.
// The job's own name says that it is to go on from the offsets of one with other topics, or from state that another version has rebuilt.
// A sink's name lets it start empty, and has a rebuild leave the rows there that another program may have written.
//
// Remove the call once the change has run, or the next one passes unnoticed.
func (t *Topology) Keep(names ...string) { t.graph.Kept = append(t.graph.Kept, names...) }

func meaningOf(keys, values *codec) graph.Meaning {
	m := graph.Meaning{}
	keys.describeKey(m, "key")
	values.describe(m, "value")
	return m
}

// describe adds the fields of c's values to m, as a part.
func (c *codec) describe(m graph.Meaning, part string) {
	eachField(c.format, c.rtype, func(path, kind string) { m.Add(part, path, kind) })
}

// describeKey is describe for keys, whose bytes change even with the order of the fields.
func (c *codec) describeKey(m graph.Meaning, part string) {
	var fields []string
	eachField(c.format, c.rtype, func(path, kind string) { fields = append(fields, strings.TrimSpace(path+" "+kind)) })
	if fields != nil {
		m.Add(part, "", strings.Join(fields, ", "))
	}
	if sample := c.sampleKey(); sample != "" {
		m.Add("serde's output for a made-up "+part, "", sample)
	}
}

// eachField visits the leaves of a type, if the format is JSON. A path has [] for the elements of a list or a map.
func eachField(format string, t reflect.Type, visit func(path, kind string)) {
	if strings.Contains(format, "json") {
		walkType(t, "", nil, visit)
	}
}

func walkType(t reflect.Type, path string, outer []reflect.Type, visit func(path, kind string)) {
	if slices.Contains(outer, t) {
		return
	}
	switch kind, inner := t.Kind(), append(outer, t); {
	case kind == reflect.Pointer:
		walkType(t.Elem(), path, inner, visit)
	case isWrapper(t):
		walkType(t.Field(0).Type, path, inner, visit)
	case marshalsItself(t):
		visit(path, t.Name())
	case kind == reflect.Struct:
		for field := range t.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			switch own := strings.TrimPrefix(path+"."+cmp.Or(name, field.Name), "."); {
			case field.Tag.Get("json") == "-":
			case field.Anonymous && name == "" && (field.Type.Kind() == reflect.Struct || field.Type.Kind() == reflect.Pointer):
				walkType(field.Type, path, inner, visit)
			case field.IsExported() && strings.Contains(options, "string"):
				visit(own, fmt.Sprintf("%v as text", field.Type.Kind()))
			case field.IsExported():
				walkType(field.Type, own, inner, visit)
			}
		}
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		visit(path, "bytes")
	case kind == reflect.Slice || kind == reflect.Array:
		walkType(t.Elem(), path+"[]", inner, visit)
	case kind == reflect.Map:
		walkType(t.Elem(), path+"[]", inner, func(path, kind string) { visit(path, kind+" in a map") })
	case kind == reflect.Int:
		visit(path, reflect.Int64.String())
	default:
		visit(path, kind.String())
	}
}

// isWrapper reports whether t is a Maybe or a Windowed, whose serde is that of its first field.
func isWrapper(t reflect.Type) bool {
	return t.PkgPath() == reflect.TypeFor[Topology]().PkgPath() && reflect.PointerTo(t).Implements(reflect.TypeFor[composite]())
}

func marshalsItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// keepDropped copies the fields at some paths from a stored value into the one that replaces it, which is dst from start on.
// Another version of the job has them, and may run again.
func keepDropped(dst []byte, start int, old []byte, paths [][]string) []byte {
	at, from := bytes.IndexByte(dst[start:], '{'), bytes.IndexByte(old, '{') // a Maybe has a flag first
	if at < 0 || from < 0 {
		return dst
	}
	value := dst[start+at:]
	for _, path := range paths {
		value = withField(value, old[from:], path)
	}
	return append(dst[:start+at], value...)
}

func withField(object, old []byte, path []string) []byte {
	var fields, had map[string]json.RawMessage
	if !bytes.Contains(old, []byte(path[len(path)-1])) || json.Unmarshal(old, &had) != nil || had[path[0]] == nil ||
		json.Unmarshal(object, &fields) != nil || fields == nil {
		return object
	}
	if len(path) == 1 {
		fields[path[0]] = had[path[0]]
	} else if inner := fields[path[0]]; inner != nil {
		fields[path[0]] = withField(inner, had[path[0]], path[1:])
	}
	object, _ = json.Marshal(fields) // each part has just been read as JSON
	return object
}

// derivation lists the filters and maps between a table and its store. What their functions do cannot be seen.
func (t *table) derivation() string {
	var ops []string
	for n := t.flow.out.Node; n != nil && len(n.Stores) == 0 && len(n.Parents) == 1; n = n.Parents[0].Node {
		if n.Op == "Filter" || n.Op == "MapTable" {
			ops = slices.Insert(ops, 0, n.Op)
		}
	}
	return cmp.Or(strings.Join(ops, ", "), "none")
}
