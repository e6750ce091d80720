package web_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/web"
	"github.com/levada-streams/levada/tools/promise"
)

// The routes are chosen by code and not by a table, so each text in the package that could be a path is tried as one.
func TestPromisedRoutes(t *testing.T) {
	s := tableOf(t, words)
	nothing, fine := func(context.Context) any { return nil }, func() error { return nil }
	s.node.Status, s.node.Rejects, s.node.Live, s.node.Ready = nothing, nothing, fine, fine
	s.node.Metrics = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	answers := func(path string) bool {
		w := httptest.NewRecorder()
		s.node.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		var problem web.AnswerError
		return json.Unmarshal(w.Body.Bytes(), &problem) != nil || problem.Code != "no_such_route"
	}
	var lines []string
	for _, text := range promise.Texts(t, ".", `^[\w/.-]*$`) {
		path := "/" + strings.TrimPrefix(text, "/")
		switch {
		case strings.HasPrefix(path, "/page/"): // those are the page's own
		case answers(path + "x/y"):
			lines = append(lines, "route GET "+path+"…")
		case answers(path):
			lines = append(lines, "route GET "+path)
		}
	}
	_, parameters, _ := strings.Cut(s.get("rows?zzzzzzzzzz=1", http.StatusBadRequest).Error, "choose from ")
	for name := range strings.SplitSeq(parameters, ", ") {
		lines = append(lines, "parameter "+name)
	}
	lines = append(lines, promise.Fields("field of the stores: ", reflect.TypeFor[web.Stores]())...)
	lines = append(lines, promise.Fields("field of a page: ", reflect.TypeFor[web.Page]())...)
	lines = append(lines, promise.Fields("field of a change: ", reflect.TypeFor[web.Change]())...)
	lines = append(lines, promise.Fields("field of an error: ", reflect.TypeFor[web.AnswerError]())...)
	for _, line := range promise.Fields("field of one key's answer: ", reflect.TypeFor[web.Found]()) {
		if !strings.Contains(line, "window_") { // a key's windows come as a page
			lines = append(lines, line)
		}
	}
	for _, values := range []struct{ prefix, dir, family string }{
		{"code ", ".", "Code"},
		{"value of stores[].kind: ", ".", "kind"},
		{"value of tasks[].phase: ", "../model/step", "Phase"},
		{"value of nodes[].state: ", "../../actors/internal/observe", "state"},
	} {
		for _, value := range promise.Constants(t, values.dir, values.family) {
			lines = append(lines, values.prefix+value)
		}
	}
	promise.Check(t, "http.txt", lines)
}
