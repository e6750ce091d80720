package membership

import (
	"log/slog"
	"net/http"
)

// Joining is what a node brings to its cluster.
type Joining struct {
	App, Dir string
	Mode     string
	Standbys int
	Logger   *slog.Logger
	// Handler answers the calls of other nodes.
	Handler http.Handler
	// Changed is called when the view has changed, or a lapsed lease is renewed. It must not wait.
	Changed func()
}
