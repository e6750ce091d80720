package graph

import "github.com/levada-streams/levada/internal/model/record"

// Stamp is what travels beside a record's key and value. Every operator passes it on, so it is held to four
// words in four fields, which Go keeps in registers. A larger one costs a count a twentieth of its time.
type Stamp struct {
	Time int64
	// PartitionTime is the agreed time of the record's source partition just before it was read; record.NoTime
	// for a record that an operator held back or made up, and Redriven for a dead letter.
	PartitionTime int64
	// From is the source partition, or the Sender of the task that made the record or wrote it to a shuffle.
	From int32
	rare *rare
}

// rare is what most records do without, and then it is nil. Stamps share it, so it never changes.
type rare struct {
	headers []record.Header
	extra   *Extra
	nullKey bool
}

var onlyNullKey = &rare{nullKey: true}

func rareOf(headers []record.Header, extra *Extra, nullKey bool) *rare {
	switch {
	case headers != nil || extra != nil:
		return &rare{headers, extra, nullKey}
	case nullKey:
		return onlyNullKey
	}
	return nil
}

// Headers returns those of the record.
func (s Stamp) Headers() []record.Header {
	if s.rare == nil {
		return nil
	}
	return s.rare.headers
}

// Extra is nearly always nil.
func (s Stamp) Extra() *Extra {
	if s.rare == nil {
		return nil
	}
	return s.rare.extra
}

// NullKey says that the key is a stand-in.
func (s Stamp) NullKey() bool { return s.rare != nil && s.rare.nullKey }

// With returns s with all three of those replaced.
func (s Stamp) With(headers []record.Header, extra *Extra, nullKey bool) Stamp {
	s.rare = rareOf(headers, extra, nullKey)
	return s
}

// WithHeaders returns s with other headers.
func (s Stamp) WithHeaders(headers []record.Header) Stamp {
	return s.With(headers, s.Extra(), s.NullKey())
}

// WithExtra returns s with another Extra.
func (s Stamp) WithExtra(e *Extra) Stamp { return s.With(s.Headers(), e, s.NullKey()) }

// WithNullKey returns s for a record whose key is null, or is not.
func (s Stamp) WithNullKey(null bool) Stamp {
	if s.NullKey() != null {
		s.rare = rareOf(s.Headers(), s.Extra(), null)
	}
	return s
}

// WithoutExtra returns s with no Extra.
func (s Stamp) WithoutExtra() Stamp {
	if s.rare != nil && s.rare.extra != nil {
		s.rare = rareOf(s.rare.headers, nil, s.rare.nullKey)
	}
	return s
}
