package registry

import (
	"errors"
	"fmt"

	"github.com/levada-streams/levada/internal/model/kv"
)

// Global returns a global table. If that is being replaced, its reads fail, and so the task that asked is replaced too.
func (r *Registry) Global(name string) kv.Reader {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if s := r.entryOf(name, 0).readable.find(name); s != nil {
		return borrowedStore{s.reader}
	}
	return closedStore{}
}

// borrowedStore is another task's. Damage to it is no fault of its reader, to whom it is as good as closed until it is rebuilt.
type borrowedStore struct{ kv.Reader }

func (s borrowedStore) Get(segment int64, key []byte) ([]byte, error) {
	value, err := s.Reader.Get(segment, key)
	if errors.Is(err, kv.ErrDamaged) {
		err = fmt.Errorf("%w: %s", kv.ErrClosed, err.Error())
	}
	return value, err
}

type closedStore struct{}

func (closedStore) Get(int64, []byte) ([]byte, error)           { return nil, kv.ErrClosed }
func (closedStore) Scan(kv.Range, func(_, _ []byte) bool) error { return kv.ErrClosed }
func (closedStore) Segments() []int64                           { return nil }
