package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/suggest"
)

// A Sample has the names of the fields in some of a source's records, by which a misspelt one shows.
type Sample struct {
	job     *Job
	source  Source
	fields  map[string]bool
	Records int
}

// Sample returns an empty one, or nil if a source has a schema or the job names none of its fields.
func (j *Job) Sample(s Source) *Sample {
	if len(j.Columns[s.Name]) == 0 || s.Encoding.Value != "json" || s.Envelope != nil {
		return nil
	}
	return &Sample{job: j, source: s, fields: map[string]bool{}}
}

// Add takes a record's value, and passes over one that is no object.
func (s *Sample) Add(value []byte) {
	if v, err := jsonval.Parse(value); err == nil && v.Kind() == jsonval.KindObject {
		s.Records++
		for name := range v.Members() {
			s.fields[strings.Clone(name)] = true
		}
	}
}

// Missing lists the fields that the job reads and that no record has. The slips are those for which the records have
// a field that is nearly the same, and that the job does not know.
func (s *Sample) Missing() (slips, others []string) {
	same := func(a, b string) bool { return a == b || s.job.SQL != nil && strings.EqualFold(a, b) }
	among := func(names []string, name string) bool {
		return slices.ContainsFunc(names, func(other string) bool { return same(name, other) })
	}
	wanted, found, known := s.job.Columns[s.source.Name], slices.Sorted(maps.Keys(s.fields)), slices.Clone(s.source.Declared)
	for _, f := range s.source.Values.Fields() {
		known = append(known, f.Name)
	}
	for _, w := range wanted {
		known = append(known, w.Name)
	}
	unknown := slices.DeleteFunc(slices.Clone(found), func(name string) bool { return among(known, name) })
	for _, w := range wanted {
		if s.Records == 0 || among(found, w.Name) {
			continue
		}
		text := fmt.Sprintf("%s: no record sampled from %s has the field %q, so it would be null", w.By, s.source.Name, w.Name)
		if meant, slip := suggest.Nearest(w.Name, unknown); slip {
			slips = append(slips, fmt.Sprintf("%s: did you mean %q? If both exist, declare both in the source", text, meant))
		} else if !w.Optional {
			others = append(others, text)
		} else {
			continue
		}
		found = append(found, w.Name)
	}
	return slips, others
}
