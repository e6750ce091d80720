package cli

import (
	"net/http"
	"net/http/pprof"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/levada-streams/levada/actors"
)

const profilesPath = "/debug/pprof/"

// routes adds to an app's routes what belongs to the process: its metrics and, if asked for, its profiles.
func (o *httpOptions) routes(app *actors.App) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(app.Collector(), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	process := http.NewServeMux()
	process.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	process.HandleFunc(profilesPath, pprof.Index)
	process.HandleFunc(profilesPath+"profile", pprof.Profile)
	process.HandleFunc(profilesPath+"trace", pprof.Trace)
	job := app.Handler()
	// The job's routes must not pass through a ServeMux, which would tidy their keys.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" || o.pprof && strings.HasPrefix(r.URL.Path, profilesPath) {
			process.ServeHTTP(w, r)
		} else {
			job.ServeHTTP(w, r)
		}
	})
}
