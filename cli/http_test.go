package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
)

// servesOn waits for the address that the process serves HTTP on.
func (p *process) servesOn() string {
	p.t.Helper()
	said := regexp.MustCompile(`serving HTTP on (\S+)\n`)
	p.until("it served HTTP", func() bool { return said.MatchString(p.stderr.String()) })
	return said.FindStringSubmatch(p.stderr.String())[1]
}

// fetchRoute returns the status and body at a path, or 0 if nothing answers.
func fetchRoute(t *testing.T, address, path, token string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body) // half a body matches nothing
	return response.StatusCode, string(body)
}

func TestEitherNodeAnswersStatusAndQueries(t *testing.T) {
	t.Parallel()
	const token, accounts = "0123456789abcdef", 1200
	j := newJob(t)
	var rows strings.Builder
	for i := range accounts {
		fmt.Fprintf(&rows, `{"id":%d,"account":"a/%04d","amount":9007199254740993}`+"\n", i, i)
	}
	rows.WriteString(`{"id":0,"account":"z\u001b\u009b","amount":1}`)
	j.produce.with("--partitions", "2").reading(rows.String()).exits(t, 0)

	guarded := []string{"--token-file", writeFile(t, "token", token+"\n")}
	run := j.run.with(guarded...).with("--http", "127.0.0.1:0", "--secret-file", writeFile(t, "secret", token))
	a, b := run.with("--zone", "\x1b[2J").start(t), run.with("--state-dir", t.TempDir()).start(t)
	atA, atB := a.servesOn(), b.servesOn()
	a.until("both nodes had caught up", func() bool {
		var s actors.Status
		_, body := fetchRoute(t, atA, "/v1/status", token)
		running := map[string]int{}
		if json.Unmarshal([]byte(body), &s) != nil || len(s.Nodes) != 2 {
			return false
		}
		for _, task := range s.Tasks {
			if task.Phase == "running" && task.Waiting == "" {
				running[task.Node]++
			}
		}
		return len(s.Tasks) == 4 && running[s.Nodes[0].Node] == 2 && running[s.Nodes[1].Node] == 2
	})
	ask := func(args ...string) call { return levada(args...).with(guarded...).with("--http", atB) }
	a.until("all totals were there", func() bool {
		return strings.Count(ask("query", "by-account").exits(t, 0).stdout.String(), "\n") == accounts+1
	})

	noTime := regexp.MustCompile(`,"time":\d+`)
	for want, c := range map[string]call{
		`{"name":"by-account","kind":"table"}`:                       ask("query"),
		`{"key":"a/0007","value":{"total":9007199254740993,"id":7}}`: ask("query", "by-account", "a/0007"),
		`{"key":"z\u001b\u009b","value":{"total":1,"id":0}}`:         ask("query", "by-account", "--reverse", "--limit", "1"),
	} {
		if diff := cmp.Diff(want+"\n", noTime.ReplaceAllString(c.exits(t, 0).stdout.String(), "")); diff != "" {
			t.Error(diff)
		}
	}
	ask("query", "by-account", "nobody").exits(t, exitMissing)
	ask("query", "by-acount", "a").exits(t, exitWrong).says(`did you mean "by-account"?`)
	levada("status", "--http", atB).exits(t, exitWrong).says("--token-file")
	if line := ask("status", "--output", "json").exits(t, 0).stdout.String(); strings.Count(line, `"phase":"running"`) != 4 {
		t.Errorf("the status is %s", line)
	}
	if table := ask("status").exits(t, 0).stdout.String(); !strings.Contains(table, `\x1b[2J`) || strings.Count(table, "running") != 4 {
		t.Errorf("the status is\n%q", table)
	}

	// A frozen node cannot take the tasks, which holds the hand-over open.
	b.signal(syscall.SIGSTOP)
	a.signal(syscall.SIGTERM)
	a.until("it said that it was leaving", func() bool {
		code, body := fetchRoute(t, atA, "/readyz", "")
		return code == http.StatusServiceUnavailable && strings.Contains(body, "leaving")
	})
	if code, body := fetchRoute(t, atA, "/healthz", ""); code != http.StatusOK {
		t.Errorf("/healthz during the hand-over: %d %s", code, body)
	}
	b.signal(syscall.SIGCONT)
	a.exits(0)
	kafkatest.Wait(t, "the other node to be ready", func() bool {
		code, _ := fetchRoute(t, atB, "/readyz", "")
		return code == http.StatusOK
	})
}

func TestAnUnsafeOrIncompleteNodeIsRefused(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	for want, flags := range map[string][]string{
		"add --token-file":       {"--http", "0.0.0.0:0"},
		"a secret is required":   {"--gossip", "0.0.0.0:0", "--advertise", "127.0.0.1"},
		"must hold 16 to 4096":   {"--secret-file", writeFile(t, "secret", "\n")},
		"printable ASCII":        {"--http", "127.0.0.1:0", "--token-file", writeFile(t, "token", "two long words of text")},
		"needs all of --gossip-": {"--gossip-tls-ca", "ca.pem"},
	} {
		j.run.with(flags...).exits(t, exitWrong).says(want)
	}
}

func TestAFileRunStaysUpForQueries(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "hours.yaml", `
app: hours
sources:
  in: {key: value.k, time: value.at}
steps:
  - {from: in, name: counts, window: {tumbling: 1h, emit: final}, aggregate: {n: {count: true}}}
  - to: out
`)
	p := levada("run", file, "--input", "in=-", "--serve").reading("k,at\na,2026-03-02T09:00:00Z\na,2026-03-02T09:30:00Z\n").start(t)
	p.says("serving queries until")
	const value = `{"n":2,"window_start":1772442000000,"window_end":1772445600000}`
	if got := levada("query", "counts", "a", "--http", p.servesOn()).exits(t, 0).pairs(); !cmp.Equal(got, []string{`"a"=` + value}) {
		t.Errorf("the query gave %v", got)
	}
	if got := p.signal(syscall.SIGTERM).exits(0).pairs(); !cmp.Equal(got, []string{`"a"=` + value}) {
		t.Errorf("the run printed %v", got)
	}
}
