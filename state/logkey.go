package state

import (
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

func init() {
	kv.AppendLogKey = func(dst []byte, segment int64, key []byte) []byte {
		c := changeRecord{segment: segment, key: key}
		dst, _ = c.encode(dst)
		return dst
	}
	kv.ParseLogKey = func(r *record.Record) (int64, []byte, error) {
		var c changeRecord
		err := c.parse(r.Key, r.Value)
		if c.drop {
			return kv.Metadata, nil, err
		}
		return c.segment, c.key, err
	}
}
