package layout

import "github.com/levada-streams/levada/internal/model/kv"

// Seen remembers when ids were seen, to tell repeats. Time is cut into slots of Within+1 ms, so that a slot
// holds one first sight of an id at most, and a repeat's twin is in its own slot or the next one either way.
type Seen struct {
	Within int64
	buf    []byte
}

// Add reports whether no remembered sight of id is within Within of time, and if so remembers this one.
func (s *Seen) Add(store kv.Store, id []byte, time int64) (first bool, err error) {
	own := time / (s.Within + 1)
	for slot := max(own-1, 0); slot <= own+1; slot++ {
		stored, err := store.Get(s.segment(slot), s.key(id, slot))
		if err != nil {
			return false, err
		}
		if stored == nil {
			continue
		}
		seen, _, err := CutTime(stored)
		if err != nil || max(seen-time, time-seen) <= s.Within {
			return false, err
		}
	}
	var value [TimeSize]byte
	err = store.Put(s.segment(own), s.key(id, own), AppendTime(value[:0], time))
	return err == nil, err
}

// Expire drops the segments that no record at a time or later can need.
func (s *Seen) Expire(store kv.Store, earliest int64) {
	store.DropBefore(s.segment(max(earliest-s.Within, 0) / (s.Within + 1)))
}

func (s *Seen) segment(slot int64) int64 { return SegmentsFor(2 * s.Within).Of(slot * (s.Within + 1)) }

// key is valid until the next call.
func (s *Seen) key(id []byte, slot int64) []byte {
	s.buf = AppendTime(append(s.buf[:0], id...), slot)
	return s.buf
}
