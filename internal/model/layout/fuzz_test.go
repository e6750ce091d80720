package layout

import (
	"bytes"
	"reflect"
	"testing"
)

// survives checks that whatever parse accepts is written in a form that it reads as the same.
func survives[T any](t *testing.T, stored []byte, parse func([]byte) (T, error), write func(T, []byte) []byte) {
	first, err := parse(stored)
	if err != nil {
		return
	}
	if second, err := parse(write(first, nil)); err != nil || !reflect.DeepEqual(first, second) {
		t.Errorf("%q was read as %+v, and then as %+v, error %v", stored, first, second, err)
	}
}

func FuzzValues(f *testing.F) {
	f.Add(Waiting{Key: []byte("k"), From: 3}.Append(nil))
	f.Add(Reference{[]byte("k"), []byte{}}.Append(nil))
	f.Add(Group{Rows: 300}.Append(nil))
	f.Fuzz(func(t *testing.T, stored []byte) {
		survives(t, stored, ParseWaiting, Waiting.Append)
		survives(t, stored, ParseReference, Reference.Append)
		survives(t, stored, ParseGroup, Group.Append)
		survives(t, stored, ParseRow, func(r Row, dst []byte) []byte { return append(AppendRowHead(dst, r.Time, r.From), r.Value...) })
	})
}

func FuzzKeys(f *testing.F) {
	f.Add(AppendWindow(AppendKey(nil, []byte("a\x00b")), Window{Start: -1, End: 5}))
	f.Add([]byte("a\x00"))
	f.Fuzz(func(t *testing.T, stored []byte) {
		row, failed := parseWindowRow(append([]byte{'w'}, stored...), AppendRowHead(nil, 0, 0))
		key, rest, err := CutKey(nil, stored)
		var w Window
		if err == nil {
			w, rest, err = CutWindow(rest)
		}
		if err != nil {
			if failed == nil {
				t.Errorf("%q is no window's key, but was read as %+v", stored, row)
			}
			return
		}
		if again := append(AppendWindow(AppendKey(nil, key), w), rest...); !bytes.Equal(again, stored) {
			t.Errorf("%q came back as %q", stored, again)
		}
	})
}
