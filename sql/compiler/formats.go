package compiler

import (
	"path/filepath"
	"strings"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// encoding reads ENCODE and KEY ENCODE. keys is the encoding of keys if that is not stated.
func (c *compiler) encoding(k syntax.Connector, topic, keys string, sink bool) (e plan.Encoding) {
	keyAt := k.KeyEncode
	if keyAt.Text == "" {
		keyAt = syntax.Name{At: k.Encode.At, Text: keys}
	}
	e.Value = formatOf(c.word("ENCODE", k.Encode, "json", "avro", "protobuf", "json_schema", "text"))
	e.Key = formatOf(c.word("KEY ENCODE", keyAt, "text", "long", "json", "avro", "protobuf", "json_schema"))
	e.ValueSchema = c.registered(k.Encode, k.EncodeWith, e.Value, topic, false, sink)
	e.KeySchema = c.registered(keyAt, k.KeyEncodeWith, e.Key, topic, true, sink)
	return e
}

// formatOf returns the plan's name for an encoding.
func formatOf(encoding string) string {
	if encoding == "text" {
		return "string"
	}
	return encoding
}

// registered takes the path of a schema from the folder of the job's file.
func (c *compiler) registered(at syntax.Name, list []syntax.Option, format, topic string, key, sink bool) *plan.Registered {
	with := c.options(list, "schema.location", "message")
	var path, message string
	if o := with["message"]; o != nil {
		message = o.Value
	}
	if o := with["schema.location"]; o != nil {
		if path = strings.TrimPrefix(o.Value, "file://"); strings.Contains(path, "://") {
			c.mistake(o.Name.Pos, "schema.location must be the path of a file")
			return nil
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(c.file.Path), path)
		}
	}
	r, err := plan.NewRegistered(format, topic, key, path, message)
	switch {
	case c.failed(at.Pos, err) || r == nil:
	case c.onFiles:
		r.KeepJSON(sink)
	default:
		r.Where = c.file.Where(at.Pos)
	}
	return r
}
