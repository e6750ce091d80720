package query

import (
	"context"
	"errors"
	"fmt"
	"iter"
)

// ErrCannotFollow says that asking again would not help.
var ErrCannotFollow = errors.New("it cannot be followed")

// Followable is a Source whose stores can be followed.
type Followable interface {
	// Follow yields the rows that q asks for, and then each committed change to them. Given what an Update's Resume returned,
	// it yields only the changes after that. It ends with an error, which may be that of ctx.
	Follow(ctx context.Context, store string, q Request, resume string) iter.Seq2[Update, error]
}

// Update is one step of following a store.
type Update struct {
	// Row is nil where it only says that no more is at hand for now.
	Row *Row
	// Deleted says that the row has no value any more. Its time is that of the commit.
	Deleted bool
	// First says that the row was there when the following began.
	First bool
	// Resume is valid until the next Update. It returns "" while the first rows are still to be caught up with.
	Resume func() string
}

// Follow is that of the source, if it has one.
func Follow(ctx context.Context, src Source, store string, q Request, resume string) iter.Seq2[Update, error] {
	if f, ok := src.(Followable); ok {
		return f.Follow(ctx, store, q, resume)
	}
	return func(yield func(Update, error) bool) {
		yield(Update{}, fmt.Errorf("store %q: %w: only a job that runs on a broker has changelogs", store, ErrCannotFollow))
	}
}

// Presence spares the follower of one row the news that it is gone when it has not been told of it. A filter above the store causes those.
type Presence struct {
	// One says that just one row is followed, from its first value on.
	One     bool
	present bool
}

// IsNews notes whether the row is there after an update, and reports whether to pass that on.
func (p *Presence) IsNews(present bool) bool {
	news := present || p.present || !p.One
	p.present = present
	return news
}
