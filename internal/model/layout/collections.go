package layout

import (
	"bytes"

	"github.com/levada-streams/levada/internal/model/kv"
)

// Collections lays out an ordered map for each aggregate of a store. The aggregate's key leads to an id, under which the
// entries are. So they need not repeat the key, and a row can start afresh while its old entries are still being deleted.
type Collections struct {
	store kv.Store
	open  Collection
}

// Collection is one aggregate's map. It is a graph.Collection.
type Collection struct {
	store       kv.Store
	segment     int64
	prefix, buf []byte
}

// NewCollections reads nothing yet.
func NewCollections(store kv.Store) *Collections {
	return &Collections{store: store, open: Collection{store: store}}
}

func (c *Collections) idKey(aggregate []byte) []byte {
	c.open.buf = append(append(c.open.buf[:0], collectionTag), aggregate...)
	return c.open.buf
}

// Open returns an aggregate's collection, which it makes if there is none. That is valid until the next call.
func (c *Collections) Open(segment int64, aggregate []byte) (*Collection, error) {
	id, err := c.store.Get(segment, c.idKey(aggregate))
	if id == nil && err == nil {
		if id, err = c.NewID(); err == nil {
			err = c.Attach(segment, aggregate, id)
		}
	}
	c.open.segment, c.open.prefix = segment, append(append(c.open.prefix[:0], entryTag), id...)
	return &c.open, err
}

// NewID returns the id of an empty collection that no aggregate has.
func (c *Collections) NewID() ([]byte, error) { return NextArrival(c.store) }

// ID returns that of an aggregate's collection, or nil.
func (c *Collections) ID(segment int64, aggregate []byte) ([]byte, error) {
	id, err := c.store.Get(segment, c.idKey(aggregate))
	return bytes.Clone(id), err
}

// Attach gives an aggregate a collection of its own segment, in place of any that it has.
func (c *Collections) Attach(segment int64, aggregate, id []byte) error {
	return c.store.Put(segment, c.idKey(aggregate), id)
}

// Detach leaves an aggregate without a collection, and returns the id of the one that it had, or nil.
func (c *Collections) Detach(segment int64, aggregate []byte) (id []byte, err error) {
	if id, err = c.ID(segment, aggregate); id == nil {
		return nil, err
	}
	return id, c.Attach(segment, aggregate, nil)
}

// Detached returns the collection that has an id.
func (c *Collections) Detached(segment int64, id []byte) *Collection {
	return &Collection{store: c.store, segment: segment, prefix: append([]byte{entryTag}, id...)}
}

func (c *Collection) key(key []byte) []byte {
	c.buf = append(append(c.buf[:0], c.prefix...), key...)
	return c.buf
}

// Get returns the value of a key, or nil.
func (c *Collection) Get(key []byte) ([]byte, error) { return c.store.Get(c.segment, c.key(key)) }

// Put sets the value of a key. Nil deletes it.
func (c *Collection) Put(key, value []byte) error { return c.store.Put(c.segment, c.key(key), value) }

// Scan visits the keys from one to another, which is left out. A nil to is the end.
func (c *Collection) Scan(from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	return c.scan(c.store, from, to, reverse, visit)
}

func (c *Collection) scan(store kv.Reader, from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	r := kv.Range{Segment: c.segment, From: bytes.Clone(c.key(from)), Reverse: reverse}
	if to == nil {
		r.To = PrefixEnd(c.prefix)
	} else {
		r.To = bytes.Clone(c.key(to))
	}
	return store.Scan(r, func(key, value []byte) bool { return visit(key[len(c.prefix):], value) })
}
