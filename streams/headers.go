package streams

import "github.com/levada-streams/levada/internal/model/graph"

func init() {
	graph.SetHeaders = func(stream any, headers func(key, value any, old []Header) []Header) {
		typed, _ := stream.(interface{ erased() *flow })
		f := typed.erased()
		in := *f
		*f = *then(&in, &graph.Node{Op: "SetHeaders", Retractions: graph.Passes}, func(at scope, next emit) emit {
			return func(key, value ref, s stamp) error {
				at.enter()
				s = s.WithHeaders(headers(key, value, s.Headers()))
				return next(key, value, s)
			}
		})
	}
}
