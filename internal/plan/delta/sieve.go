package delta

import (
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/graph"
)

// A sieve spares the exchange of a Top the rows that cannot make it: those that sort after enough others which this task
// has sent. It sees only rows that are never taken back. It is only a hint, so it may forget at any time.
type sieve struct {
	Top
	enough int
	// best has, for some partitions, the first distinct sort keys in order. size is about their bytes.
	best map[string][]string
	size int
	buf  []byte
}

// A sieve is of use up to a limit of longestSieve rows, and holds up to sieveSize bytes.
const longestSieve, sieveSize = 1000, 256 << 10

func (b Builder) sieve(t Top, enough int, in Flow) Flow {
	return b.stateless("MapChanges", func(rt graph.Runtime, next handler) any {
		if rt.Skips() { // a record that is skipped takes back what it has sent
			return next
		}
		s, current := &sieve{Top: t, enough: enough, best: map[string][]string{}}, rt.Current()
		return handler(func(c Change, time int64) error {
			if (t.AppendOnly || current.Lasting) && c.Was == "" && s.stops(c.Now) {
				return nil
			}
			return next(c, time)
		})
	}, in.out)
}

// stops notes a row that it lets through. One on which the Top would fail passes, and does not count.
func (s *sieve) stops(r Row) bool {
	if failed(r) || len(r) > MaxRow {
		return false
	}
	partition, _, err := by(s.Per)(r)
	if err != nil {
		return false
	}
	if s.buf, err = s.Order(s.buf[:0], r); err != nil || len(s.buf) > MaxOrder {
		return false
	}
	best := s.best[partition]
	if len(best) == s.enough && string(s.buf) > best[s.enough-1] {
		return true
	}
	s.note(partition, best, string(s.buf))
	return false
}

func (s *sieve) note(partition string, best []string, key string) {
	const overhead = 64
	at, known := slices.BinarySearch(best, key)
	if known {
		return
	}
	if best = slices.Insert(best, at, key); len(best) > s.enough {
		s.size, best = s.size+len(key)-len(best[s.enough]), best[:s.enough]
	} else {
		s.size += overhead + len(partition) + len(key)
	}
	if s.best[strings.Clone(partition)] = best; s.size > sieveSize {
		s.best, s.size = map[string][]string{}, 0
	}
}
