package control

import (
	"reflect"
	"testing"

	"github.com/levada-streams/levada/internal/model/record"
)

func FuzzControlRecord(f *testing.F) {
	for key, body := range map[string]string{
		"node/a":         `{"node":"a","folder":"f","since":3}`,
		"claim/s-0/1/a":  `{"stage":"s","partition":0,"number":1,"by":"a"}`,
		"assignment/1/a": `{"number":1,"seats":[{"node":"a"}],"stages":{"s":[[1,0,1]]},"run":{"ends":{"t":[4]}}}`,
		"manifest/1/x":   `{"number":1,"manifest":{"stores":{"n":{"kind":"table","stage":"s","tasks":1}}}}`,
		"started/t/0":    `{"task":"x"}`,
	} {
		f.Add(key, []byte(`{"levada":1,"body":`+body+`}`))
	}
	f.Fuzz(func(t *testing.T, key string, value []byte) {
		e, err := parseEntry(&record.Record{Key: []byte(key), Value: value})
		if err != nil {
			return
		}
		if !aboutMembership(key) {
			l := &Log{entries: map[string]Entry{}}
			l.apply(e)
			if edition, err := l.Manifest(); err == nil && edition.Number < 0 {
				t.Errorf("edition %d is in force", edition.Number)
			}
			_, _ = l.Marks([]record.Partition{{Topic: "t"}})
			return
		}
		r, err := decodeRecord(e)
		if err != nil || r.Assignment == nil {
			return
		}
		if again, err := encodeAssignment(r.Assignment).decode(); err != nil || !reflect.DeepEqual(again, r.Assignment) {
			t.Errorf("%+v came back as %+v, error %v", r.Assignment, again, err)
		}
	})
}
