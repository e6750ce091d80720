package changelog

import (
	"maps"

	"github.com/levada-streams/levada/internal/model/record"
)

// shared is one transaction that holds several tasks' commits. What they write to one partition goes in one batch.
type shared struct {
	record.Transaction
	offers []Offered
	// places has each partition's index in Outputs, and copies the batches that were made here.
	places map[record.Partition]int
	copies []*record.Batch
}

func share(offers []Offered) *shared {
	s := &shared{offers: offers, places: map[record.Partition]int{}}
	s.Offsets = map[record.Partition]record.Offset{}
	var parts [][]*record.Batch
	for _, o := range offers {
		maps.Copy(s.Offsets, naming(o.Share).Offsets)
		for _, out := range o.Share.Outputs {
			if i, known := s.places[out.Partition]; known {
				parts[i] = append(parts[i], out.Batch)
				continue
			}
			s.places[out.Partition] = len(s.Outputs)
			s.Outputs, parts = append(s.Outputs, out), append(parts, []*record.Batch{out.Batch})
		}
	}
	for i, batches := range parts {
		if len(batches) > 1 {
			s.Outputs[i].Batch = record.Concat(batches)
			s.copies = append(s.copies, s.Outputs[i].Batch)
		}
	}
	return s
}

// split tells each offer where its outputs landed, once the transaction has been committed.
func (s *shared) split(written []record.Written) []Offered {
	for _, o := range s.offers {
		o.Share.Done = true
		for _, out := range o.Share.Outputs {
			o.Share.Written = append(o.Share.Written, written[s.places[out.Partition]])
		}
	}
	for _, batch := range s.copies {
		batch.Release()
	}
	return s.offers
}
