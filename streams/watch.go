package streams

import (
	"context"
	"iter"

	"github.com/levada-streams/levada/internal/model/query"
)

// Watch yields a key's value, if it has one, and then each change to it that is committed, once and in order, whichever node
// runs its task. The value of a deletion is absent. Several changes within one commit may come as their last.
//
// The sequence ends with an error: that of ctx, or one that wraps [ErrUnavailable], as when the job stops.
// A loop that is slow holds up no task. Reverse, After, Limit and Stale do not apply.
//
// It reads the table's changelog, so it needs an actors.App and a store that has one. A global table, or one with
// [RestoreFromSource], is followed in its topic, where a TTL's deletions do not appear. A node has at most 64 followers, and
// cuts off one that is an hour behind.
func (v View[K, V]) Watch(ctx context.Context, key K) iter.Seq2[Record[K, Maybe[V]], error] {
	return changesOf[K, V](v.view.watch(ctx, &key))
}

// WatchAll is Watch for every row. The first rows come task by task, and only each key's changes are in order.
// Of a filtered table it may yield the deletion of a row that it has not shown. A window that expires is no change.
func (v View[K, V]) WatchAll(ctx context.Context) iter.Seq2[Record[K, Maybe[V]], error] {
	return changesOf[K, V](v.view.watch(ctx, nil))
}

// watch takes a nil key for all rows. A deletion has a nil value.
func (v view) watch(ctx context.Context, key ref) entries {
	return func(yield func(entry, error) bool) {
		q, err := v.request, v.check()
		if err == nil && key != nil {
			err = v.narrow(&q, key)
		}
		if err != nil {
			yield(entry{}, err)
			return
		}
		read, readKey, seen := v.rows.reader(), v.rows.keyReader(), query.Presence{One: key != nil}
		for u, err := range query.Follow(ctx, query.SourceOf(v.host), v.rows.store.Name, q, "") {
			var e entry
			switch {
			case err != nil:
			case u.Row == nil:
				continue
			case u.Deleted:
				e.Time = timeOf(u.Row.Time)
				e.Key, err = readKey(*u.Row)
			default:
				e, err = read(*u.Row)
			}
			if err == nil && (e.Value == nil && u.First || !seen.IsNews(e.Value != nil)) {
				continue
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

//go:noinline
func changesOf[K, V any](changes entries) iter.Seq2[Record[K, Maybe[V]], error] {
	return func(yield func(Record[K, Maybe[V]], error) bool) {
		changes(func(e entry, err error) bool {
			return yield(Record[K, Maybe[V]]{Key: maybeOf[K](e.Key).Value, Value: maybeOf[V](e.Value), Time: e.Time}, err)
		})
	}
}
