package aggregate

import (
	"testing"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// BenchmarkSum is all that a pipeline adds to one record of a sum whose state is not cached:
// it checks the JSON, takes the input, decodes and encodes the state, and writes the result.
func BenchmarkSum(b *testing.B) {
	row := []byte(`{"date":"2025/04/03 14:05","customer":"c-104233","country":"PT","quantity":3,"price":19.99,"paid":true}`)
	for name, text := range map[string]string{"field": "value.price", "product": "value.price * value.quantity"} {
		b.Run(name, func(b *testing.B) {
			of, err := expression.Compile(text, expression.Value)
			must := func(err error) {
				if err != nil {
					b.Fatal(err)
				}
			}
			must(err)
			fields, stored := Fields{{"total", Sum, of}}, []byte{version, 0}
			b.ReportAllocs()
			for b.Loop() {
				value, err := jsonval.Parse(row)
				must(err)
				one, err := fields.Of(&expression.Scope{Value: value})
				must(err)
				state, err := decode(stored)
				must(err)
				state, err = fields.Merge(state, one)
				must(err)
				stored, err = encode(stored[:0], state)
				must(err)
				_, err = fields.Finish(state)
				must(err)
			}
		})
	}
}
