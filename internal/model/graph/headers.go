package graph

import "github.com/levada-streams/levada/internal/model/record"

// SetHeaders changes a streams.Stream that nothing reads yet, so that its records have the headers which f returns.
// f gets pointers to a record's key and value. Package streams sets it.
var SetHeaders func(stream any, f func(key, value any, headers []record.Header) []record.Header)
