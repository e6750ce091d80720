package pgsink

import (
	"strconv"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// The names of a window's bounds, in a parcel as in a table.
const windowStart, windowEnd = "window_start", "window_end"

// parcel is a Change as it waits in the repartition. That is JSON, so that a dead letter can be read.
type parcel struct {
	Change
	start, end jsonval.Value
}

// pack leaves the window out of the record's key: a session that grows is deleted and written under other bounds, but
// perhaps as the same row. Upserts without a key all get the same one, or else their order would be lost.
func (s *Sink) pack(r *record.Record, c Change, u graph.Update) {
	if r.Key = append(r.Key[:0], c.Key...); c.Key == "" && s.Upsert {
		r.Key = append(r.Key, jsonval.Null...)
	}
	if s.KeyFields != nil {
		c.Key = ""
	}
	r.Value = appendParcel(r.Value[:0], c, u)
}

func appendParcel(dst []byte, c Change, u graph.Update) []byte {
	dst = append(dst, '{')
	if c.Key != "" {
		dst = append(append(append(dst, `"key":`...), c.Key...), ',')
	}
	if u.Windowed {
		dst = append(strconv.AppendInt(append(dst, `"`+windowStart+`":`...), u.Start, 10), ',')
		dst = append(strconv.AppendInt(append(dst, `"`+windowEnd+`":`...), u.End, 10), ',')
	}
	if c.Deleted {
		dst = append(dst, `"deleted":true,`...)
	}
	if c.Value == "" {
		c.Value = jsonval.Null
	}
	return append(append(append(dst, `"value":`...), c.Value...), '}')
}

// parseParcel trusts that the bytes are JSON, since only appendParcel writes them.
func parseParcel(data []byte) (p parcel) {
	p.Value = jsonval.Null
	for name, v := range jsonval.Value(data).Members() {
		switch name {
		case "key":
			p.Key = v
		case windowStart:
			p.start = v
		case windowEnd:
			p.end = v
		case "deleted":
			p.Deleted = true
		case "value":
			p.Value = v
		}
	}
	return p
}
