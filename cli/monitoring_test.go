package cli

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestMetricsProfilesAndJSONLogs(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef"
	serve := levada("run", "../examples/clicks/clicks.yaml", "--input", "clicks=../examples/clicks/clicks.csv",
		"--serve", "--http", "127.0.0.1:0", "--token-file", writeFile(t, "token", token))
	plain, p := serve.start(t), serve.with("--pprof", "--log-format", "json", "--log-level", "debug").start(t)
	p.until("it had run", func() bool { return strings.Contains(p.stderr.String(), "serving queries") })
	address := regexp.MustCompile(`serving HTTP on ([^"]+)`).FindStringSubmatch(p.stderr.String())[1]
	for _, c := range []struct {
		address, path, token string
		status               int
		has                  string
	}{
		{address, "/metrics", token, http.StatusOK, "levada_records_processed_total{"},
		{address, "/metrics", token, http.StatusOK, "go_goroutines"},
		{address, "/debug/pprof/heap?debug=1", token, http.StatusOK, "heap profile"},
		{address, "/", token, http.StatusOK, "<title>Levada"},
		{address, "/metrics", "", http.StatusUnauthorized, ""},
		{address, "/debug/pprof/heap", "", http.StatusUnauthorized, ""},
		{address, "/", "", http.StatusUnauthorized, ""},
		{plain.servesOn(), "/debug/pprof/heap", token, http.StatusNotFound, ""},
	} {
		if status, body := fetchRoute(t, c.address, c.path, c.token); status != c.status || !strings.Contains(body, c.has) {
			t.Errorf("%+v: got %d, %.200q", c, status, body)
		}
	}
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	log := p.exits(0).stderr.String() + levada("run", "missing.yaml", "--input", "a=b", "--log-format", "json").exits(t, exitWrong).stderr.String()
	levels := map[string]bool{}
	for line := range strings.Lines(log) {
		var entry struct{ Level, Task string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Errorf("%v: %s", err, line)
		}
		levels[entry.Level] = true
	}
	if !levels["DEBUG"] || !levels["INFO"] || !levels["ERROR"] {
		t.Errorf("the levels are %v", levels)
	}
	levada("version", "--log-format", "xml").exits(t, exitWrong)
	levada("version", "--log-level", "loud").exits(t, exitWrong)
}
