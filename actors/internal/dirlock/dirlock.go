// Package dirlock keeps a state folder to one node at a time.
package dirlock

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Take creates the state folder if need be, and takes it for the caller alone until release is
// called or the process ends, however it ends. A folder that is in use is refused at once.
func Take(dir string) (release func() error, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the state folder: %w", err)
	}
	// The file is never removed: two processes could then each lock a different file of this name.
	lock := flock.New(filepath.Join(dir, "lock"))
	held, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the state folder %s: %w", dir, err)
	}
	if !held {
		return nil, fmt.Errorf("the state folder %s is in use by another node: stop that node, or give this one a folder of its own", dir)
	}
	return lock.Unlock, nil
}
