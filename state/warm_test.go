package state

import (
	"strconv"
	"testing"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// touchy counts how often it is warmed.
type touchy struct {
	text
	touches int
}

func (d *touchy) Touch() int64 {
	d.touches++
	return 0
}

func TestWarmReadsTheComingKeysOfALargeStoreAndChangesNothing(t *testing.T) {
	f := newFixture(t, kv.Spec{Engine: Opener(Memory)})
	var values []*touchy
	grow := func(size int) {
		for i := len(values); i < size; i++ {
			values = append(values, &touchy{text: text{"v"}})
			cell, err := f.Cell(kv.Plain, []byte(strconv.Itoa(i)))
			must(t, err)
			must(t, cell.Defer(values[i]))
			f.Keep()
		}
	}
	var coming record.Batch
	coming.Append(&record.Record{Key: []byte("absent"), Headers: []record.Header{{Key: "h", Value: []byte("1")}}})
	coming.Append(&record.Record{})
	for i := range 2 * warmKeys {
		coming.Append(&record.Record{Key: []byte(strconv.Itoa(i)), Value: []byte("v")})
	}

	grow(coldEntries - 1)
	f.Warm(coming.Cursor())
	equal(t, values[0].touches, 0)

	grow(coldEntries)
	equal(t, f.Warm(coming.Cursor()), warmKeys)
	for i, value := range values {
		if ahead := i < warmKeys-2; ahead != (value.touches == 1) {
			t.Errorf("key %d was touched %d times", i, value.touches)
		}
	}
	log, _ := f.commit()
	equal(t, log.Len(), coldEntries)
	equal(t, len(dump(t, f, kv.Plain)), coldEntries)
}
