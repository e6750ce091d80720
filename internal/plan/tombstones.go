package plan

import (
	"fmt"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// checkOwnKey refuses a row whose record has the key of another row. A tombstone for that record would delete the other, or none,
// and by then nothing could tell. A key that names no row at all does no harm, since its tombstone fails.
func (s *Source) checkOwnKey(record expression.Scope, row Key) error {
	if !record.HasKey || record.Key == row.Value || !s.Deleted.Reads(expression.Key) {
		return nil
	}
	record.Value = jsonval.Null
	if s.decodeKey(&record) == nil {
		if named, err := keyOf(s.Deleted, &record); err == nil && named != row {
			return fmt.Errorf("the record's key is %.100q and its PRIMARY KEY is %.100q, so its tombstone would not delete it: "+
				"key the topic by the PRIMARY KEY or, if it has no tombstones, declare %s WITH (deletes = false)", record.Key, row.Value, s.Name)
		}
	}
	return nil
}

// checkKeyless returns the error for a tombstone with no key, if the source has any use for tombstones.
func (s *Source) checkKeyless() error {
	if s.Deleted == nil {
		return nil
	}
	return s.findKey(&expression.Scope{Value: jsonval.Null})
}
