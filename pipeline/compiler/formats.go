package compiler

import (
	"path/filepath"

	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
)

func (c *compiler) readEncoding(fields yamlfile.Fields, topic string, sink bool) (e plan.Encoding) {
	key, value := fields.Get("key_format"), fields.Get("format")
	e.Key, _ = key.Choice(plan.KeyFormats...)
	e.Value, _ = value.Choice(plan.ValueFormats...)
	if !key.Exists() && fields.Get("envelope").Exists() { // one converter usually writes both
		key, e.Key = value, e.Value
	}
	e.KeySchema = c.readRegistered(key, fields.Get("key_schema"), yamlfile.Node{}, e.Key, topic, true, sink)
	e.ValueSchema = c.readRegistered(value, fields.Get("schema"), fields.Get("message"), e.Value, topic, false, sink)
	return e
}

// readRegistered takes the path of a schema from the pipeline file's folder.
func (c *compiler) readRegistered(format, schema, message yamlfile.Node, name, topic string, key, sink bool) *plan.Registered {
	path, _ := schema.Text()
	if path != "" && !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(schema.Where()), path)
	}
	chosen, _ := message.Text()
	r, err := plan.NewRegistered(name, topic, key, path, chosen)
	switch {
	case err != nil && schema.Exists():
		schema.Mistake("%v", err)
	case err != nil:
		message.Mistake("%v", err)
	case r != nil && c.onFiles:
		r.KeepJSON(sink)
	case r != nil:
		r.Where, c.plan.Registered = format.Where(), append(c.plan.Registered, r)
		if c.evidence.Registry != nil && c.registryErr == nil {
			c.registryErr = r.Learn(c.evidence.Registry)
		}
	}
	return r
}
