package plan

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/internal/schemaregistry/changes"
	"github.com/levada-streams/levada/internal/schemaregistry/connect"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
)

// Envelope is how a source reads Debezium's change events.
type Envelope struct {
	// KeyPaths are those that the source's key names.
	KeyPaths []expression.Path
	// Zoned says that the source has a zone for times that name none, so a timestamp is not taken to be in UTC.
	Zoned   bool
	OnFiles bool
	// Uncast says that nothing casts the columns to declared types, which would show up a decimal that is left in base64.
	Uncast bool

	used  *fieldUse       // set once the whole job is known
	files *changes.Reader // made for the first row of a file
}

// placeOnly starts the key that an event from a file is given, which only keeps a row's events in one partition.
var placeOnly = []byte{0xff}

func (s *Source) eventReader(topic string) *changes.Reader {
	r := &changes.Reader{
		Keys:     decoderOf(s.Encoding.keys(), s.Encoding.KeySchema, topic),
		Values:   decoderOf(s.Encoding.values(), s.Encoding.ValueSchema, topic),
		Zoneless: connect.Zoneless(s.Envelope.Zoned),
	}
	if s.Envelope.Uncast {
		r.IsText = func(column string) bool {
			f, listed := s.Values.Field(column)
			return listed && f.Type.Kinds()&(jsontype.Text|jsontype.Object) != 0
		}
		r.IsUnused = func(column string) bool { return s.Envelope.used != nil && !s.Envelope.used.has(column) }
	}
	return r
}

// decoderOf takes the keys or the values of a topic. r is nil if they have no schema.
func decoderOf(format serde.Serde[jsonval.Value], r *Registered, topic string) connect.Decoder {
	if format.Format() == jsonValues.Format() {
		return connect.JSON()
	}
	format, _ = format.OnTopic(topic, false) // which cannot fail, and is alike for keys
	return connect.Registered(func(data []byte) (v jsonval.Value, writer schemaregistry.Schema, err error) {
		if v, err = format.Decode(data); err != nil || r == nil {
			return v, nil, err
		}
		// Only the writer's schema knows a timestamp's unit. The rows of a file have none but the job's.
		if s := r.subject; s.Client != nil {
			writer, _, err = s.Client.Open(topic, s.Key, data, s.Format)
			return v, writer, err
		}
		return v, r.subject.Own, nil
	})
}

// rowsIn returns the type of the rows in change events that have r's schema, given that of the events. r may be nil.
func (r *Registered) rowsIn(events jsontype.Type) jsontype.Type {
	after, _ := events.Field("after")
	if after.Type.Kinds() != jsontype.Object {
		return jsontype.Type{}
	}
	var logical *connect.Type
	if typed, ok := r.typed.(connect.Typed); ok {
		logical = typed.ConnectType().Field("after")
	}
	if logical == nil && r.hasFile() { // which may leave out the logical types that the writer's schema names
		return ColumnsOfChanges(events)
	}
	return logical.Gives(after.Type)
}

// unwrapper returns a topic's Unwrap. deletes says that the job keeps the rows by their keys.
func (s *Source) unwrapper(topic string, deletes bool) unwrap {
	events := s.eventReader(topic)
	return func(r streams.Record[[]byte, []byte]) (key streams.Maybe[Key], row streams.Maybe[jsonval.Value], err error) {
		if s.Envelope.OnFiles && bytes.HasPrefix(r.Key, placeOnly) {
			r.Key = nil
		}
		e, err := events.Read(r.Key, r.Value)
		if err != nil {
			return key, row, err
		}
		k, err := s.eventKey(&e, expression.Scope{Time: r.Time.UnixMilli(), Headers: r.Headers}, deletes)
		return streams.Maybe[Key]{Value: k, OK: k.OK}, streams.Maybe[jsonval.Value]{Value: e.After, OK: e.After != jsonval.Null}, err
	}
}

// eventRecord is Record for a change event.
func (s *Source) eventRecord(row []byte) (r record.Record, err error) {
	if r.Time = record.NoTime; !bytes.Equal(row, []byte(jsonval.Null)) {
		r.Value = bytes.Clone(row)
	}
	if s.Envelope.files == nil {
		s.Envelope.files = s.eventReader(s.Topics[0])
	}
	e, err := s.Envelope.files.Read(nil, r.Value)
	if err != nil {
		return r, err
	}
	key, err := s.eventKey(&e, expression.Scope{}, true)
	if key.OK {
		r.Key = append(slices.Clip(placeOnly), key.Value...)
	}
	if err != nil && s.Table {
		return r, err
	}
	if s.Timed && !s.Time.Reads(expression.Time) && e.After != jsonval.Null {
		if e.After, err = s.rowOfFile(e.After); err == nil {
			r.Time, err = s.findTime(&expression.Scope{Key: key.Value, HasKey: key.OK, JSONKey: compound(s.Key), Value: e.After})
		}
		return r, err
	}
	return r, nil
}

var errNoEventKey = errors.New("the change event has no key: name the columns that tell its rows apart, as in key: value.id, or read it with as: stream")

// eventKey returns the key of the row that an event is about, or none if the event is to be dropped.
func (s *Source) eventKey(e *changes.Event, scope expression.Scope, deletes bool) (key Key, err error) {
	switch {
	case e.Op == changes.Nothing || !deletes && e.After == jsonval.Null:
		return Key{}, nil
	case s.Keyed:
		return s.computedKey(e, scope, deletes)
	}
	if plain := e.PlainKey(); plain != jsonval.Null {
		key.Value, err = plain.Key()
		key.OK = err == nil
	} else if deletes && e.Op != changes.Tombstone {
		err = errNoEventKey
	}
	return key, err
}

// computedKey runs the source's key. Unless that names only the primary key, it needs the old row to know which row changes.
func (s *Source) computedKey(e *changes.Event, scope expression.Scope, deletes bool) (Key, error) {
	primary, other := e.PlainKey(), ""
	for _, p := range s.Envelope.KeyPaths {
		switch {
		case p.Root == expression.Key && len(p.Fields) > 0:
			primary = e.Key // for key.id
		case p.Root == expression.Value && len(p.Fields) == 0:
			other = "value"
		case p.Root == expression.Value && !e.KeyHas(p.Fields[0].Name):
			other = "value." + p.Fields[0].Name
		}
	}
	scope.Key, scope.HasKey, scope.JSONKey = string(primary), primary != jsonval.Null, true
	keyIn := func(row jsonval.Value) (Key, error) {
		scope.Value = row
		key, err := keyOf(s.Key, &scope)
		if err != nil {
			return key, fmt.Errorf("key: %w", err)
		}
		return key, nil
	}
	hasColumns := e.Key.Kind() == jsonval.KindObject
	switch {
	case !deletes:
		return keyIn(e.After)
	case e.Op == changes.Tombstone && (other != "" || !scope.HasKey):
		return Key{}, nil // the deletion before it had the old row
	case other != "" && hasColumns && e.Op != changes.Insert && !e.HasOldValues():
		return Key{}, fmt.Errorf("key: %s is not in the primary key %s, and the event does not say what it was before: "+
			"leave key out and use the column in on or group_by, or have the database log old rows (REPLICA IDENTITY FULL)", other, e.Key.Brief())
	}
	row := e.After
	if row == jsonval.Null {
		row = e.OldRow()
	}
	key, err := keyIn(row)
	switch {
	case err != nil:
		return key, err
	case !key.OK || key.Value == "" && e.Op == changes.Delete && !hasColumns:
		return Key{}, fmt.Errorf("key: `%s` finds no key in the row %s: name the table's primary key", s.Key, row.Brief())
	case e.Op == changes.Update && other != "" && e.HasOldValues():
		// With no primary key to go by, what looks like no value is not taken for an old one.
		if old, _ := keyIn(e.OldRow()); old != key && (hasColumns || old.OK && old.Value != "" && old.Value != "0") {
			return key, changes.KeyChanged(old.Value, key.Value)
		}
	}
	return key, nil
}
