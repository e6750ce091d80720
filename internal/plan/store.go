package plan

import (
	"reflect"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/streams"
)

// spareHistory is how far a table's time may run ahead of a stream that joins it with grace.
const spareHistory = 24 * time.Hour

// Store is the state of one node. Its options are applied last, because a later node may need more of it.
type Store struct {
	Name, Where string
	Options     streams.StoreOptions

	// lookBack is the longest grace of the joins that read it.
	lookBack time.Duration
	// final says that it has windows which are emitted when they close, and not with each update.
	final bool
	// shared says that it has windows whose bounds are the same for all keys.
	shared bool
	// passing says that time removes what it holds, with no TTL.
	passing bool
	// bound or else grows may say, for Explain, what it keeps.
	bound, grows string
	// terms and meaning are those of its graph.Store.
	terms   map[string]string
	meaning graph.Meaning
}

// NewStore returns a store with the default options.
func NewStore(name, where string) *Store {
	return &Store{Name: name, Where: where, meaning: graph.Meaning{}}
}

// configure does nothing for nil.
func (s *Store) configure(t *streams.Topology) {
	if s == nil {
		return
	}
	o := s.Options
	if o.History == 0 && s.lookBack > 0 {
		o.History = s.lookBack + spareHistory
	}
	if !reflect.ValueOf(o).IsZero() {
		t.Label(s.Name, s.Where)
		t.Configure(s.Name, o)
	}
}

func (s *Store) lifetime() string {
	switch {
	case s.Options.TTL > 0:
		return "each row for " + s.Options.TTL.String()
	case s.bound != "":
		return s.bound
	case s.grows != "":
		return "state without bound: " + s.grows
	case s.passing:
		return "state that expires with time"
	}
	return "state without bound"
}
