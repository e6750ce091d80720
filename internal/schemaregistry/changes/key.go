package changes

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// PlainKey returns the value of a key that has one column, and any other key as it is.
func (e *Event) PlainKey() jsonval.Value {
	plain, n := e.Key, 0
	for _, value := range e.Key.Members() {
		plain, n = value, n+1
	}
	if n > 1 {
		return e.Key
	}
	return plain
}

// KeyHas reports whether a column is one of the primary key's.
func (e *Event) KeyHas(column string) bool {
	for name := range e.Key.Members() {
		if name == column {
			return true
		}
	}
	return false
}

// OldRow returns all that is known of the row before the event: Before, with the columns of the record's key.
func (e *Event) OldRow() jsonval.Value {
	switch {
	case e.Key.Kind() != jsonval.KindObject || blank(e.Key):
		return e.Before
	case e.Before == jsonval.Null || blank(e.Before):
		return e.Key
	}
	return e.Before[:len(e.Before)-1] + "," + e.Key[1:] // of two fields with one name, the last counts
}

// HasOldValues reports whether Before has more than the primary key.
func (e *Event) HasOldValues() bool {
	for name, value := range e.Before.Members() {
		if !standsIn(value) && !e.KeyHas(name) {
			return true
		}
	}
	return false
}

// standIns are what Debezium puts in a column that cannot be null, when the database has not told it the value.
var standIns = []jsonval.Value{jsonval.Null, jsonval.False, `""`, "[]", "{}", `"AA=="`}

func standsIn(v jsonval.Value) bool {
	if v.Kind() == jsonval.KindNumber {
		return gjson.Parse(string(v)).Num == 0
	}
	const epoch = `"1970-01-01`
	return slices.Contains(standIns, v) || len(v) > len(epoch) && v[:len(epoch)] == epoch
}

func blank(object jsonval.Value) bool {
	for range object.Members() {
		return false
	}
	return true
}

// checkKey refuses an update that would leave the row behind under its old key. Debezium itself sends a deletion and an insertion.
func (e *Event) checkKey() error {
	if e.Op != Update || e.Before == jsonval.Null {
		return nil
	}
	for name := range e.Key.Members() {
		if was, is := e.Before.Field(name), e.After.Field(name); was != is && !standsIn(was) && !same(was, is) {
			return KeyChanged(was.Brief(), is.Brief())
		}
	}
	return nil
}

// same reports whether two values are one key.
func same(a, b jsonval.Value) bool {
	x, _ := a.Key()
	y, _ := b.Key()
	return x == y
}

// KeyChanged is the error for an update that moves a row.
func KeyChanged(was, is string) error {
	return fmt.Errorf("an update changes the row's key from %.60s to %.60s, which only a deletion and an insertion can do: "+
		"key the table by its primary key", was, is)
}
