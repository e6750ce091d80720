package pgsink

import (
	"context"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"
)

// connections is the pool that a sink's tasks in one process share. It is open while there are any.
type connections struct {
	config *pgxpool.Config

	mu    sync.Mutex
	pool  *pgxpool.Pool
	users int
}

// share makes no connection yet. Unless it fails, a release must follow.
func (c *connections) share() (_ *pgxpool.Pool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.users == 0 {
		if c.pool, err = pgxpool.NewWithConfig(context.Background(), c.config.Copy()); err != nil {
			return nil, err
		}
	}
	c.users++
	return c.pool, nil
}

func (c *connections) release() {
	c.mu.Lock()
	c.users--
	pool, last := c.pool, c.users == 0
	c.mu.Unlock()
	if last {
		pool.Close()
	}
}
