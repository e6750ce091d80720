package follow

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
)

// place is how far a follower has got.
type place struct {
	topicID record.TopicID
	logs    map[int32]*log // by partition
}

// log is one partition of a changelog.
type log struct {
	task     int32
	next     int64
	caughtUp time.Time // when it last had nothing to read
	// pages are those that the first rows came in, until next has passed them all. Each was read at its own moment.
	pages []page
}

// page has the rows after those of the page before, as of an offset.
type page struct {
	last   *query.Row // nil if it is the last
	offset int64
}

func (l *log) saw(last *query.Row, offset int64) {
	switch n := len(l.pages); {
	case n == 0:
		l.next = offset
	case l.pages[n-1].offset == offset:
		l.pages = l.pages[:n-1]
	}
	l.pages = append(l.pages, page{last, offset})
}

// reflects reports whether the first rows already showed the record at an offset, which is about that row.
func (l *log) reflects(row *query.Row, offset int64) bool {
	if len(l.pages) == 0 {
		return false
	}
	i, _ := slices.BinarySearchFunc(l.pages[:len(l.pages)-1], row, func(p page, row *query.Row) int { return p.last.Compare(row) })
	return offset < l.pages[i].offset
}

func (l *log) pass(next int64) {
	if l.next = max(l.next, next); len(l.pages) > 0 && l.next >= l.pages[len(l.pages)-1].offset {
		l.pages = nil
	}
}

func (p *place) partitions() []int32 { return slices.Sorted(maps.Keys(p.logs)) }

// idSize is how much of the topic's id tells it from an earlier one.
const idSize = 6

// String is what parse reads: the start of the topic's id, then as varints a Unix time and each partition with its offset.
// It is empty while there are pages, which it would not hold.
func (p *place) String() string {
	var offsets []byte
	caughtUp := time.Now()
	for _, index := range p.partitions() {
		l := p.logs[index]
		if len(l.pages) > 1 {
			return ""
		}
		if l.caughtUp.Before(caughtUp) {
			caughtUp = l.caughtUp
		}
		offsets = binary.AppendVarint(binary.AppendVarint(offsets, int64(index)), l.next)
	}
	return base64.RawURLEncoding.EncodeToString(slices.Concat(p.topicID[:idSize], binary.AppendVarint(nil, caughtUp.Unix()), offsets))
}

func (p *place) parse(text string) error {
	rest, err := base64.RawURLEncoding.DecodeString(text)
	fits := err == nil && len(rest) > idSize && string(rest[:idSize]) == string(p.topicID[:idSize])
	rest = rest[min(idSize, len(rest)):]
	number := func() int64 {
		n, size := binary.Varint(rest)
		rest, fits = rest[max(size, 0):], fits && size > 0 && n >= 0
		return n
	}
	caughtUp := time.Unix(number(), 0)
	for _, index := range p.partitions() {
		fits = number() == int64(index) && fits
		p.logs[index].next, p.logs[index].caughtUp = number(), caughtUp
	}
	switch {
	case !fits || len(rest) > 0:
		return fmt.Errorf("%w from that place, which is of other rows or from before a rescale or a rebuild: begin again", query.ErrCannotFollow)
	case time.Since(caughtUp) > maxBehind:
		return fmt.Errorf("%w from a place that is over %v old: begin again", query.ErrCannotFollow, maxBehind)
	}
	return nil
}
