package rules

import "github.com/levada-streams/levada/sql/internal/query/algebra"

// inlineShared puts a WITH that is read only once in the place of its reader, where other rules can reach into it.
func inlineShared(r *rel) *rel {
	readers := map[*algebra.Shared]int{}
	count := func(part *rel) {
		if read, ok := part.Op.(algebra.Read); ok {
			readers[read.Shared]++
		}
	}
	r.Visit(count)
	for _, s := range r.Shared() {
		s.Rel.Visit(count)
	}

	var inline func(*rel) *rel
	inline = func(part *rel) *rel {
		if read, ok := part.Op.(algebra.Read); ok && readers[read.Shared] == 1 {
			return read.Shared.Rel.BottomUp(inline).Select(read.Defs...)
		}
		return part
	}
	for _, s := range r.Shared() {
		if readers[s] > 1 {
			s.Rel = s.Rel.BottomUp(inline)
		}
	}
	return r.BottomUp(inline)
}
