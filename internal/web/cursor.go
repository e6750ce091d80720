package web

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/levada-streams/levada/internal/model/query"
)

// A cursor names the last row that a page looked at, so any node can go on from it, at any time.
// Its bytes are a checksum, the format, the start and end of the row's window, and its key.
const (
	cursorFormat = 1
	cursorHead   = 4 + 1 + 8 + 8
)

func writeCursor(store string, last *query.Row) string {
	b := []byte{4: cursorFormat}
	b = binary.BigEndian.AppendUint64(b, uint64(last.Start))
	b = binary.BigEndian.AppendUint64(b, uint64(last.End))
	b = append(b, last.Key...)
	binary.BigEndian.PutUint32(b, checksum(store, b[4:]))
	return base64.RawURLEncoding.EncodeToString(b)
}

func readCursor(store, text string) (*query.Row, error) {
	b, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(b) < cursorHead || binary.BigEndian.Uint32(b) != checksum(store, b[4:]) || b[4] != cursorFormat {
		return nil, errors.New("this is not one that a page of this store gave")
	}
	return &query.Row{Start: int64(binary.BigEndian.Uint64(b[5:])), End: int64(binary.BigEndian.Uint64(b[13:])), Key: b[cursorHead:]}, nil
}

func checksum(store string, b []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(store)), crc32.IEEETable, b)
}
