package deadletter

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/levada-streams/levada/internal/model/kv"
)

const positionVersion = 1

// Position returns the ledger's entry for a partition whose dead letters below an offset have been fed back.
func Position(next int64) []byte {
	return fmt.Appendf(nil, `{"levada":%d,"next":%d}`, positionVersion, next)
}

// ParsePosition reads an entry of the ledger.
func ParsePosition(data []byte) (next int64, err error) {
	var entry struct{ Levada, Next int64 }
	err = json.Unmarshal(data, &entry)
	switch {
	case entry.Levada > positionVersion:
		return 0, fmt.Errorf("a redrive position of format %d was %w", entry.Levada, kv.ErrNewerFormat)
	case err != nil || entry.Levada < 1 || entry.Next < 0:
		return 0, errors.New("the record is not a redrive position that Levada wrote")
	}
	return entry.Next, nil
}
