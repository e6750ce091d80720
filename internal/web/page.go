package web

import (
	"embed"
	"net/http"
	"path"
)

//go:embed page/*.html page/*.css page/*.js page/*.svg
var pageFiles embed.FS

// The system's table of types is not asked: some call a script plain text, which a browser then refuses.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

// pagePolicy lets the page load its own files and nothing else. With Trusted Types and no policy, no text can become markup.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// pageFile returns a handler for one of the page's files, or nil if there is none of that name.
func pageFile(name string) http.Handler {
	content, err := pageFiles.ReadFile(name)
	if err != nil {
		return nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		h := w.Header()
		h.Set("Content-Type", contentTypes[path.Ext(name)])
		h.Set("Content-Security-Policy", pagePolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		_, _ = w.Write(content) // the client has gone
	})
}
