package graph

import (
	"context"
	"encoding/json"

	"github.com/levada-streams/levada/internal/model/query"
)

// Listing is a table or store for those who know it by name alone: its keys are text, and its rows JSON.
type Listing struct {
	Store    *Store
	Windowed bool
	// Check, if set, returns an error while the rows must not be taken for the right ones. It reads as freshly as a request asks.
	Check func(context.Context, query.Source, query.Request) error
	// Key returns the bytes, never nil, of the key that a text stands for. A window is no part of it.
	Key func(text string) ([]byte, error)
	// ShowKey renders such bytes.
	ShowKey func(key []byte) (json.RawMessage, error)
	// Show renders a row of the store, or reports that it is not in the table.
	Show func(query.Row) (key, value json.RawMessage, ok bool, err error)
}

// ListOnly replaces the listings of a *streams.Topology with a map of streams.Queryable, which may
// have no stores of their own. Package streams sets it.
var ListOnly func(topology any, tables map[string]any)
