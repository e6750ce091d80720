package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/schemaregistry"
)

// Formats are the fields of a sink, for writing a topic without a pipeline.
type Formats struct{ Format, Schema, Message, KeyFormat, KeySchema string }

// Recoder returns a function that gives those formats to a record with a text key and a JSON value.
// The client may be nil if they need no registry. Schemas are settled at once, before there is a row to blame.
func (f Formats) Recoder(topic string, client *schemaregistry.Client) (func(*record.Record) error, error) {
	if !slices.Contains(ValueFormats, f.Format) {
		return nil, fmt.Errorf("the format cannot be %q: choose from %s", f.Format, strings.Join(ValueFormats, ", "))
	} else if !slices.Contains(KeyFormats, f.KeyFormat) {
		return nil, fmt.Errorf("the key format cannot be %q: choose from %s", f.KeyFormat, strings.Join(KeyFormats, ", "))
	}
	keySchema, keyErr := NewRegistered(f.KeyFormat, topic, true, f.KeySchema, "")
	valueSchema, valueErr := NewRegistered(f.Format, topic, false, f.Schema, f.Message)
	if err := errors.Join(keyErr, valueErr); err != nil {
		return nil, err
	}
	for _, r := range []*Registered{keySchema, valueSchema} {
		if r == nil {
			continue
		}
		if r.subject.Client = client; client == nil {
			return nil, fmt.Errorf("%s needs a schema registry: give --registry URL", r.serde.Format())
		}
		if _, _, err := r.subject.Header(nil); err != nil {
			return nil, err
		}
	}
	sink := Sink{Encoding: Encoding{f.KeyFormat, f.Format, keySchema, valueSchema}}
	keys, values := sink.keys(false), sink.Encoding.values()
	return func(r *record.Record) (err error) {
		if r.Key != nil && !sink.Encoding.textKey() {
			if r.Key, err = keys.Encode(nil, Key{Value: string(r.Key), OK: true}); err != nil {
				return fmt.Errorf("key: %w", err)
			}
		}
		if r.Value != nil && f.Format != DefaultEncoding.Value {
			r.Value, err = values.Encode(nil, jsonval.Value(r.Value))
		}
		return err
	}, nil
}
