package plan

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/internal/schemaregistry/avroschema"
	"github.com/levada-streams/levada/internal/schemaregistry/jsonschema"
	"github.com/levada-streams/levada/internal/schemaregistry/protoschema"
	"github.com/levada-streams/levada/serde"
)

// schemaFormats are those that need a registry.
var schemaFormats = []*schemaregistry.Format{avroschema.Format, protoschema.Format, jsonschema.Format}

// Registered is the keys or the values of a topic in one of schemaFormats.
type Registered struct {
	subject *schemaregistry.Subject
	typed   schemaregistry.Typed // nil if no schema is known before the start
	serde   serde.Serde[jsonval.Value]
	Where   string
}

// NewRegistered returns nil for a format that has no schema. path and message may be empty.
func NewRegistered(format, topic string, key bool, path, message string) (*Registered, error) {
	s := &schemaregistry.Subject{Topic: topic, Key: key, Source: schemaregistry.Source{Message: message, Key: key}}
	for _, f := range schemaFormats {
		if f.Name == format {
			s.Format = f
		}
	}
	switch {
	case message != "" && s.Format != protoschema.Format:
		return nil, errors.New("a message goes with the format protobuf")
	case s.Format == nil && path != "":
		return nil, fmt.Errorf("a schema goes with avro, protobuf or json_schema, and the format here is %s", format)
	case s.Format == nil:
		return nil, nil
	case path != "":
		text, err := yamlfile.ReadText(path)
		if err != nil {
			return nil, err
		}
		s.Source.Text = text
		if s.Own, err = s.Format.Compile(s.Source); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	onTopic := func(topic string) serde.Serde[jsonval.Value] {
		return serde.New(format,
			func(dst []byte, v jsonval.Value) ([]byte, error) { return s.Encode(dst, []byte(v)) },
			func(data []byte) (jsonval.Value, error) {
				value, err := s.DecodeFrom(topic, data)
				if err != nil {
					return "", err
				}
				return jsonval.Parse(value)
			})
	}
	// A source may read several topics, whose ids are looked up under their own subjects.
	typed, _ := s.Own.(schemaregistry.Typed)
	return &Registered{subject: s, typed: typed, serde: onTopic(topic).WithTopicForm(func(topic string, _ bool) (serde.Serde[jsonval.Value], error) {
		return onTopic(topic), nil
	})}, nil
}

// KeepJSON does without a registry: the topic holds JSON, which goes through the schema and back if there is a file.
func (r *Registered) KeepJSON(sink bool) {
	fit := func(data []byte) (_ jsonval.Value, err error) {
		if own := r.subject.Own; own != nil {
			if data, err = own.Write(nil, data); err == nil {
				data, err = own.Read(own, data)
			}
		}
		if err != nil {
			return "", err
		}
		return jsonval.Parse(data)
	}
	if !sink {
		r.serde = serde.New(r.serde.Format(), jsonValues.Encode, fit)
		return
	}
	r.serde = serde.New(r.serde.Format(), func(dst []byte, v jsonval.Value) ([]byte, error) {
		v, err := fit([]byte(v))
		return append(dst, v...), err
	}, jsonval.Parse)
}

// same reports whether two steps would write a topic alike. Either may be nil.
func (r *Registered) same(other *Registered) bool {
	if r == nil || other == nil {
		return r == other
	}
	a, b := r.subject.Source, other.subject.Source
	return a.Text == b.Text && a.Message == b.Message
}

// hasFile says whether the job has a schema of its own. r may be nil.
func (r *Registered) hasFile() bool { return r != nil && r.subject.Own != nil }

// digest stands for the job's own schema, whatever the spaces in it.
func (r *Registered) digest() string {
	source := r.subject.Source
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(source.Message+strings.Join(strings.Fields(source.Text), ""))))
}

// Columns returns those of the job's own schema, if it has one. r may be nil.
func (r *Registered) Columns() []schemaregistry.Column {
	if r != nil {
		if own, ok := r.subject.Own.(schemaregistry.Tabular); ok {
			return own.Columns()
		}
	}
	return nil
}

// UseRegistry must come before a run on Kafka. With nil, it reports a format that needs a registry.
func (p *Plan) UseRegistry(client *schemaregistry.Client) error {
	for _, r := range p.Registered {
		if r.subject.Client = client; client == nil {
			return fmt.Errorf("%s: %s needs a schema registry", r.Where, r.serde.Format())
		}
	}
	return nil
}

// ShowRegistered returns as JSON a key or a value of a topic, in any format that has a schema.
func ShowRegistered(client *schemaregistry.Client, topic string, key bool, data []byte) (json.RawMessage, error) {
	writer, payload, err := client.Open(topic, key, data, schemaFormats...)
	if err != nil {
		return nil, err
	}
	return writer.Read(writer, payload)
}
