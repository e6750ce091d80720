package serde_test

import (
	"testing"

	"github.com/levada-streams/levada/serde"
)

func TestJSONReadsTheFramingOfJSONSchema(t *testing.T) {
	const header = "\x00\x00\x00\x00\x01"
	if v, err := serde.JSON[struct{ N int }]().Decode([]byte(header + `{"N":7}`)); err != nil || v.N != 7 {
		t.Errorf("got %v, %v", v, err)
	}
	if v, err := serde.JSON[int]().Decode([]byte(header + "2")); err == nil {
		t.Errorf("Avro's 25 was read as %d", v)
	}
}
