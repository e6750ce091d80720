package pgsink

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// Some columns take one value in several spellings, which are different keys to the job: a time with Z and with +00:00,
// or 7 and "7". So each column of a key keeps to the spelling that it is given first. Every position has a copy of those.

// spellingLock is the advisory lock under which a position learns a spelling. It cannot be claimLock, whose holder waits for positions.
const spellingLock = claimLock + 1

// spellings has those that are settled, by the name of their column.
type spellings map[string]string

// spellingOf says how a key is written that checkKey has let pass, or gives "" if the column takes its value in no other way.
func (c *column) spellingOf(v jsonval.Value) string {
	if c.base == "jsonb" {
		return ""
	} else if v.Kind() != jsonval.KindText {
		return "without quotes"
	}
	switch text := v.Text(); {
	case c.base == "bytea" && strings.HasPrefix(text, `\x`):
		return "in hexadecimal"
	case c.base == "bytea":
		return "in base64"
	case mayBeJSON(text) && json.Valid([]byte(text)):
		return "in quotes"
	case !c.isMoment() || strings.HasSuffix(text, "infinity"):
		return ""
	case strings.HasSuffix(text, "Z"):
		return "with Z"
	case strings.HasSuffix(text, "+00:00"):
		return "with +00:00"
	case strings.Contains(text, "T"):
		return "with no zone"
	}
	return "as a date alone"
}

// mayBeJSON spares most texts a parse.
func mayBeJSON(text string) bool {
	return text == "true" || text == "false" || text != "" && strings.IndexByte("-0123456789[{", text[0]) >= 0
}

// keepSpellings makes a misfit of each row whose key is not spelled as the earlier ones are.
func (m *mapping) keepSpellings(ctx context.Context, tx pgx.Tx, at *position, rows []row) error {
	locked := false
	for i := range rows {
		r := &rows[i]
		for j := 0; j < len(r.spelled) && r.misfit == nil; j++ {
			key := r.spelled[j]
			if at.spellings[key.column] == "" && !locked {
				if err := m.learnSpellings(ctx, tx, at); err != nil {
					return err
				}
				locked = true
			}
			if kept := at.spellings[key.column]; kept != "" && kept != key.spelling {
				r.misfit = fmt.Errorf("in the column %q, the key %s could share a row with another key: it is written %s, and earlier ones %s. "+
					"Have the job write all keys in one way, as by grouping by the parsed time", key.column, key.value.Brief(), key.spelling, kept)
			}
		}
		if locked && r.misfit == nil {
			for _, key := range r.spelled {
				at.spellings[key.column] = key.spelling
			}
		}
	}
	return nil
}

// learnSpellings copies those of the table's other positions. No other task can settle one until the transaction ends.
func (m *mapping) learnSpellings(ctx context.Context, tx pgx.Tx, at *position) error {
	if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", int64(spellingLock)); err != nil {
		return err
	}
	others, err := m.readPositions(ctx, tx, "AND spellings <> '{}'")
	for _, p := range others {
		maps.Copy(at.spellings, p.spellings)
	}
	return err
}

// forgetSpellings is for a run that starts afresh, none of whose keys is in the table.
func (m *mapping) forgetSpellings(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, "UPDATE "+m.positions()+" SET spellings = '{}' WHERE target = $1 AND spellings <> '{}'", m.name)
	return err
}
