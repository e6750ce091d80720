package layout

// Resumption is what an operator needs, beside the record, to go on with a waiting record's work that has failed. A dead letter carries it.
type Resumption struct {
	From int32
	// Value is the record's value as the operator stores it, or nil if the dead letter has the same bytes or none are needed.
	Value []byte
	// Place is that of an event in a timeline.
	Place Place
	// Version is the event's count of results, if the last of those failed on its way out; and 0 if the record itself has to be taken again.
	Version int64
	// Was is the result that the failed one was to replace, or nil.
	Was []byte
}

// Append appends the stored form of r.
func (r Resumption) Append(dst []byte) []byte {
	dst = appendNumbers(dst, int64(r.From), r.Place.Time, r.Place.Origin, r.Place.Arrival, r.Version)
	return appendField(appendField(dst, r.Value), r.Was)
}

// ParseResumption reads what Append wrote. The result points into stored.
func ParseResumption(stored []byte) (Resumption, error) {
	f := fields{rest: stored}
	r := Resumption{From: int32(f.number()), Place: f.place(), Version: f.number(), Value: f.next(), Was: f.next()}
	return r, f.check("the account of a record that had waited")
}
