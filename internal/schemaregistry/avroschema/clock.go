package avroschema

import (
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/iskorotkov/avro/v2"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

// A clock is a logical type that counts from 1970. Its text has a fixed width, so that it sorts.
type clock struct {
	layout string
	time   func(int64) time.Time
	count  func(time.Time) int64
}

const secondsADay = 86400

var clocks = map[avro.LogicalType]clock{
	avro.TimestampMillis:      {"2006-01-02T15:04:05.000Z", time.UnixMilli, time.Time.UnixMilli},
	avro.TimestampMicros:      {"2006-01-02T15:04:05.000000Z", time.UnixMicro, time.Time.UnixMicro},
	avro.LocalTimestampMillis: {"2006-01-02T15:04:05.000", time.UnixMilli, time.Time.UnixMilli},
	avro.LocalTimestampMicros: {"2006-01-02T15:04:05.000000", time.UnixMicro, time.Time.UnixMicro},
	avro.Date: {
		time.DateOnly,
		func(days int64) time.Time { return time.Unix(days*secondsADay, 0) },
		func(t time.Time) int64 { return t.Unix() / secondsADay },
	},
}

func clockOf(l avro.LogicalSchema) (c clock, ok bool) {
	if l != nil {
		c, ok = clocks[l.Type()]
	}
	return c, ok
}

func (c clock) append(dst []byte, n int64) []byte {
	return schemaregistry.AppendTime(dst, c.time(n), c.layout)
}

var longYear = regexp.MustCompile(`^[Y+]?(-?\d{4,9})(-.*)`)

// parse takes a time as text or, as everywhere in a pipeline, in milliseconds since 1970.
func (c clock) parse(v any) (n int64, ok bool) {
	var t time.Time
	switch v := v.(type) {
	case json.Number:
		// Other numbers so far out are more likely in the wrong unit.
		n, ok = whole(v)
		t = time.UnixMilli(n).UTC()
		ok = ok && (t.Year() >= 0 && t.Year() <= 9999 || n == math.MaxInt64 || n == math.MinInt64)
	case string:
		if t, ok = schemaregistry.ParseTime(v); ok {
			break
		}
		if parts := longYear.FindStringSubmatch(v); parts != nil {
			year, _ := strconv.Atoi(parts[1])
			alike := 2000 + year%400 // a year that has the same calendar
			t, ok = schemaregistry.ParseTime(strconv.Itoa(alike) + parts[2])
			t = t.UTC().AddDate(year-alike, 0, 0)
		}
	}
	n = c.count(t)
	return n, ok && c.time(n).Equal(t)
}
