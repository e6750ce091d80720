package state

import "github.com/levada-streams/levada/internal/model/kv"

func init() {
	kv.AppendLogKey = func(dst []byte, segment int64, key []byte) []byte {
		dst, _ = changeRecord{segment: segment, key: key}.encode(dst)
		return dst
	}
}
