package schemaregistry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/sr"
)

// Subject is the keys or the values of one topic. It first asks the registry when a record needs that.
//
// A key's bytes hold its schema's id, and Kafka places and compacts by those bytes. So keys are only ever written
// with the subject's oldest version: any other would split each key in two.
type Subject struct {
	Client *Client
	Format *Format
	Topic  string
	Key    bool
	// Own is the schema to write with, and Source its text. If it is nil, the registry's is used.
	Own    Schema
	Source Source

	writing, oldest atomic.Pointer[version]
}

type version struct {
	id     int
	schema Schema // nil if the subject has none
}

func (s *Subject) name() string { return subjectOf(s.Topic, s.Key) }

// Header appends what goes before a payload, and returns the schema to write that with.
func (s *Subject) Header(dst []byte) ([]byte, Schema, error) {
	v := s.writing.Load()
	if v == nil {
		err := s.Client.ask("subject "+s.name(), func(ctx context.Context) (err error) {
			if s.Own != nil {
				v, err = s.register(ctx)
			} else if v, err = s.registered(ctx); err == nil && v.schema == nil {
				err = refusal{errors.New("it has no schema: register one, or name a schema file")}
			}
			return err
		})
		if err != nil {
			return nil, nil, err
		}
		s.writing.Store(v)
	}
	return appendHeader(dst, v.id), v.schema, nil
}

// Current asks for the schema that Header would take if Own were nil. It returns nil if the subject has none.
func (s *Subject) Current() (schema Schema, err error) {
	err = s.Client.ask("subject "+s.name(), func(ctx context.Context) error {
		v, err := s.registered(ctx)
		if err == nil {
			schema = v.schema
		}
		return err
	})
	return schema, err
}

// Encode appends a value in the wire format.
func (s *Subject) Encode(dst, value []byte) ([]byte, error) {
	dst, schema, err := s.Header(dst)
	if err != nil {
		return nil, err
	}
	return schema.Write(dst, value)
}

// Decode returns a record's value: as Own sees it, or else as it was written.
func (s *Subject) Decode(data []byte) ([]byte, error) { return s.DecodeFrom(s.Topic, data) }

// DecodeFrom is Decode for any of several topics that are read alike.
func (s *Subject) DecodeFrom(topic string, data []byte) ([]byte, error) {
	writer, payload, err := s.Client.Open(topic, s.Key, data, s.Format)
	if err != nil {
		return nil, err
	}
	if s.Own != nil {
		return s.Own.Read(writer, payload)
	}
	value, err := writer.Read(writer, payload)
	if err == nil && s.Key {
		id, _, _ := split(data)
		err = s.checkKey(id, writer, payload, value)
	}
	return value, err
}

// checkKey refuses a key that would not equal the same key in the subject's oldest schema.
func (s *Subject) checkKey(id int, writer Schema, payload, key []byte) error {
	v := s.oldest.Load()
	if v == nil {
		err := s.Client.ask("subject "+s.name(), func(ctx context.Context) (err error) {
			v, err = s.registered(ctx)
			return err
		})
		if err != nil {
			return err
		}
		s.oldest.Store(v)
	}
	if v.schema == nil || v.id == id {
		return nil
	}
	if old, err := v.schema.Read(writer, payload); err != nil || !bytes.Equal(old, key) {
		return fmt.Errorf("schema %d spells keys otherwise than %d, the oldest of %s, which would split them: "+
			"name the one to read them all with as key_schema", id, v.id, s.name())
	}
	return nil
}

// current returns the latest version for values, and the oldest for keys.
func (s *Subject) current(ctx context.Context) (found sr.SubjectSchema, exists bool, err error) {
	number := -1
	if s.Key {
		numbers, err := s.Client.api.SubjectVersions(ctx, s.name())
		if notFound(err) {
			return found, false, nil
		} else if err != nil || len(numbers) == 0 {
			return found, false, err
		}
		number = slices.Min(numbers)
	}
	if found, err = s.Client.api.SchemaByVersion(ctx, s.name(), number); notFound(err) {
		return found, false, nil
	}
	return found, err == nil, err
}

func (s *Subject) registered(ctx context.Context) (*version, error) {
	found, exists, err := s.current(ctx)
	if !exists {
		return &version{}, err
	}
	if found.Type != s.Format.Type {
		return nil, refusal{wrongFormat(found.ID, found.Type, s.Format)}
	}
	source, err := s.Client.source(ctx, found)
	if err != nil {
		return nil, err
	}
	source.Message, source.Key = s.Source.Message, s.Key
	schema, err := s.Format.Compile(source)
	if err != nil {
		return nil, refusal{err}
	}
	return &version{found.ID, schema}, nil
}

func (s *Subject) register(ctx context.Context) (*version, error) {
	found, exists, err := s.withoutBuiltIns(ctx)
	if err == nil && !exists {
		found, err = s.place(ctx, s.Source.Imports, s.Client.ensure)
	}
	if err != nil {
		return nil, err
	}
	v := &version{found.ID, s.Own}
	if s.Format.AsRegistered != nil && found.Schema.Schema != "" {
		if v.schema, err = s.Format.AsRegistered(s.Own, found.Schema.Schema); err != nil {
			return nil, refusal{fmt.Errorf("its schema %d: %w", found.ID, err)}
		}
	}
	return v, nil
}

// withoutBuiltIns looks for the schema as Confluent's serializers register it, with no references to the imports that
// their registry has built in. A new schema does get those references, since another registry may need them.
func (s *Subject) withoutBuiltIns(ctx context.Context) (found sr.SubjectSchema, exists bool, err error) {
	others := slices.DeleteFunc(slices.Clone(s.Source.Imports), func(i Import) bool { return i.BuiltIn })
	if len(others) == len(s.Source.Imports) {
		return found, false, nil
	}
	found, err = s.place(ctx, others, s.Client.api.LookupSchema)
	// A registry that lacks those imports may refuse the question in any way.
	if errors.As(err, new(*sr.ResponseError)) || errors.As(err, new(refusal)) {
		return found, false, nil
	}
	return found, err == nil, err
}

// place finds or registers the schema. Each import has a subject of its own name, as with Confluent's serializers.
func (s *Subject) place(
	ctx context.Context, imports []Import, put func(context.Context, string, sr.Schema) (sr.SubjectSchema, error),
) (sr.SubjectSchema, error) {
	own, references := sr.Schema{Schema: s.Source.Text, Type: s.Format.Type}, map[string]sr.SchemaReference{}
	for _, imported := range imports {
		schema := sr.Schema{Schema: imported.Text, Type: s.Format.Type}
		for _, name := range imported.Needs {
			if reference, ok := references[name]; ok {
				schema.References = append(schema.References, reference)
			}
		}
		found, err := put(ctx, imported.Name, schema)
		if err != nil {
			return found, fmt.Errorf("its import %s: %w", imported.Name, err)
		}
		references[imported.Name] = sr.SchemaReference{Name: imported.Name, Subject: imported.Name, Version: found.Version}
		if imported.Direct {
			own.References = append(own.References, references[imported.Name])
		}
	}
	if s.Key {
		if err := s.checkOldest(ctx, own); err != nil {
			return sr.SubjectSchema{}, err
		}
	}
	return put(ctx, s.name(), own)
}

func (s *Subject) checkOldest(ctx context.Context, own sr.Schema) error {
	oldest, exists, err := s.current(ctx)
	if !exists {
		return err
	}
	found, err := s.Client.api.LookupSchema(ctx, s.name(), own)
	if notFound(err) || err == nil && found.ID != oldest.ID {
		return refusal{fmt.Errorf("the topic's keys have schema %d, and another id would put equal keys in different partitions: "+
			"write with that schema, or to a new topic", oldest.ID)}
	}
	return err
}

// ensure looks before it registers, so that a job whose schemas are there needs no permission to write.
func (c *Client) ensure(ctx context.Context, subject string, s sr.Schema) (sr.SubjectSchema, error) {
	found, err := c.api.LookupSchema(ctx, subject, s)
	if !notFound(err) {
		return found, err
	}
	if _, err := c.api.RegisterSchema(ctx, subject, s, -1, -1); err != nil {
		return found, err
	}
	return c.api.LookupSchema(ctx, subject, s)
}
