package cli

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// withdrawals has what is known of the results that a correction has touched. Their keys have other results, which still stand.
type withdrawals struct {
	at map[keyAndTime]corrected
	// recoded says that the topic's values are not JSON, and so may differ from those in the headers.
	recoded bool
}

type keyAndTime struct {
	partition int32
	key       jsonval.Value
	time      int64
}

type corrected struct {
	// revised says that a result has had several versions, all of which go with the last.
	revised bool
	gone    []withdrawal
}

// A withdrawal is for the earlier records with its value, or for all of them if it has none.
type withdrawal struct {
	offset int64
	value  string
}

// note is given a partition's records in order, and reports whether one only takes another back.
func (w *withdrawals) note(r *record.Record, s shownRecord) bool {
	w.recoded = w.recoded || r.Value != nil && !json.Valid(r.Value)
	value, withdraws := record.Withdrawn(r)
	revises := slices.ContainsFunc(r.Headers, func(h record.Header) bool { return h.Key == streams.RevisionHeader })
	if !withdraws && !revises {
		return false
	}
	at := keyAndTime{s.at.Index, jsonval.Value(strings.Clone(string(s.key))), s.time}
	c := w.at[at]
	switch {
	case !withdraws:
		c.revised = true
	case c.revised || w.recoded:
		c.gone = append(c.gone, withdrawal{offset: s.offset})
	default:
		c.gone = append(c.gone, withdrawal{s.offset, jsonval.Value(value).Compact()})
	}
	w.at[at] = c
	return withdraws
}

func (w *withdrawals) has(s shownRecord) bool {
	return slices.ContainsFunc(w.at[keyAndTime{s.at.Index, s.key, s.time}].gone, func(by withdrawal) bool {
		return s.offset < by.offset && (by.value == "" || by.value == string(s.value))
	})
}
