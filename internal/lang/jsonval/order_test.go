package jsonval

import (
	"bytes"
	"strings"
	"testing"
)

func TestValuesSortByTheirBytes(t *testing.T) {
	const ascending = `null false true -1e30 -100 -99.5 -10 -1.5 -1.25 -1 -0.01 0=-0.0 1e-30 0.09 0.1=1e-1 1=1.0 1.05 9 10 10.5 1e30 ` +
		`"" "a"="\u0061" "a\u0000" "ab" [] [null] [1] [1,2] [1,10] [2] ["a"] {"a":1,"b":2}={"b":2,"a":1.0}`
	var last []byte
	for equals := range strings.FieldsSeq(ascending) {
		for i, text := range strings.Split(equals, "=") {
			order, err := Value(text).AppendOrder(nil)
			if want := max(1-i, 0); err != nil || bytes.Compare(order, last) != want || want == 1 && last != nil && bytes.HasPrefix(order, last) {
				t.Errorf("%s gives %x, %v after %x", text, order, err, last)
			}
			last = order
		}
	}
}
