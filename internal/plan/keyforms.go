package plan

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/levada-streams/levada/internal/model/kv"
)

// Debezium writes the key 1 as {"id":1}. Joined with plain keys, such keys would never match, and only the data can tell.

const (
	objectStart, afterObjects = `{"`, `{#`
	// nowhere starts the key of a record that has no row to look for, but has to pass through a join.
	nowhere = "\x00"
)

func keysNeverMeet(a, b string) error {
	return fmt.Errorf("the key %.60q can never match the other side's, such as %.60q, since only one is an object: "+
		"give the source of that one a plain key, as in key_format: json, key: key.id", a, b)
}

// checkMisses is a graph.Store's Missed. It refuses an object where the table has none, and any other key where it has nothing else.
func checkMisses(rows kv.Reader) func(key []byte) error {
	passed := map[bool]bool{}
	first := func(from, to string) (key string, found bool, err error) {
		r := kv.Range{Segment: kv.Plain, From: []byte(from)}
		if to != "" {
			r.To = []byte(to)
		}
		err = rows.Scan(r, func(k, _ []byte) bool {
			key, found = string(k), true
			return false
		})
		return key, found, err
	}
	return func(key []byte) error {
		isObject := strings.HasPrefix(string(key), objectStart)
		if passed[isObject] || strings.HasPrefix(string(key), nowhere) {
			return nil
		}
		other, filled, err := first("", "")
		if !filled {
			return err
		}
		switch {
		case isObject:
			_, passed[isObject], err = first(objectStart, afterObjects)
		case strings.HasPrefix(other, objectStart):
			_, passed[isObject], err = first(afterObjects, "")
		default:
			passed[isObject] = true
		}
		if passed[isObject] || err != nil {
			return err
		}
		return keysNeverMeet(string(key), other)
	}
}

// keyForms is checkMisses for two streams. It has the first key that this node has seen of each side, in each form.
type keyForms [2]struct{ object, plain atomic.Pointer[string] }

// check returns one side of the join, with its keys checked.
func (f *keyForms) check(side int, s stream) stream {
	return s.FilterRecords(func(r event) (bool, error) {
		own, alike, unlike := &f[side].plain, &f[1-side].plain, &f[1-side].object
		if strings.HasPrefix(r.Key.Value, objectStart) {
			own, alike, unlike = &f[side].object, unlike, alike
		}
		if r.Key.OK && own.Load() == nil {
			own.Store(new(r.Key.Value))
		}
		if r.Key.OK && alike.Load() == nil && unlike.Load() != nil {
			return false, keysNeverMeet(r.Key.Value, *unlike.Load())
		}
		return true, nil
	})
}
