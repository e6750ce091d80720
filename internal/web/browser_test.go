package web_test

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/testing/rig"
)

// needBrowser names the variable that makes a missing Chromium a failure.
const needBrowser = "LEVADA_TEST_BROWSER"

// browser is one tab of headless Chromium, driven by the DevTools protocol over a pair of pipes.
type browser struct {
	t       *testing.T
	to      *os.File
	from    *bufio.Reader
	calls   int
	session string
	// password is what its user types when asked, and requests are the URLs that the tab has asked for.
	password string
	requests []string
}

type object = map[string]any

func startBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv(needBrowser) == "" {
		t.Skip("the page is not tested: install chromium")
	}
	rig.Must(t, err)
	commands, to, err := os.Pipe()
	rig.Must(t, err)
	from, answers, err := os.Pipe()
	rig.Must(t, err)
	home := t.TempDir()
	cmd := exec.Command(path, "--headless", "--remote-debugging-pipe", "--user-data-dir="+home,
		"--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", // as root, in a container
		"--disable-background-networking", "--disable-component-update", "--no-first-run", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	var log strings.Builder // Wait also waits for the children that write to it
	cmd.ExtraFiles, cmd.Stderr, cmd.WaitDelay = []*os.File{commands, answers}, &log, 10*time.Second
	cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+home, "XDG_CACHE_HOME="+home)
	rig.Must(t, cmd.Start())
	_, _ = commands.Close(), answers.Close()
	t.Cleanup(func() {
		_, _ = to.Close(), from.Close() // which ends it
		defer time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		if _ = cmd.Wait(); t.Failed() {
			t.Log(log.String())
		}
	})
	rig.Must(t, from.SetReadDeadline(time.Now().Add(3*time.Minute)))

	b := &browser{t: t, to: to, from: bufio.NewReader(from)}
	tab := b.call("Target.createTarget", object{"url": "about:blank"})
	b.session, _ = b.call("Target.attachToTarget", object{"targetId": tab["targetId"], "flatten": true})["sessionId"].(string)
	b.call("Runtime.enable", nil)
	b.call("Log.enable", nil)
	b.call("Fetch.enable", object{"handleAuthRequests": true})
	return b
}

func (b *browser) send(method string, params object) int {
	b.calls++
	message := object{"id": b.calls, "method": method}
	if params != nil {
		message["params"] = params
	}
	if b.session != "" {
		message["sessionId"] = b.session
	}
	text, err := json.Marshal(message)
	rig.Must(b.t, err)
	_, err = b.to.Write(append(text, 0))
	rig.Must(b.t, err)
	return b.calls
}

// call deals with events until its answer comes.
func (b *browser) call(method string, params object) object {
	b.t.Helper()
	for id := b.send(method, params); ; {
		text, err := b.from.ReadBytes(0)
		rig.Must(b.t, err)
		var m struct {
			ID                    int
			Method                string
			Params, Result, Error object
		}
		rig.Must(b.t, json.Unmarshal(text[:len(text)-1], &m))
		if m.ID != id {
			b.hear(m.Method, m.Params)
		} else if m.Error != nil {
			b.t.Fatalf("%s: %v", method, m.Error)
		} else {
			return m.Result
		}
	}
}

func (b *browser) hear(event string, params object) {
	switch event {
	case "Fetch.requestPaused":
		b.requests = append(b.requests, params["request"].(object)["url"].(string))
		b.send("Fetch.continueRequest", object{"requestId": params["requestId"]})
	case "Fetch.authRequired":
		typed := object{"response": "ProvideCredentials", "username": "bo", "password": b.password}
		if b.password == "" {
			typed = object{"response": "CancelAuth"}
		}
		b.password = "" // nobody should have to type it twice
		b.send("Fetch.continueWithAuth", object{"requestId": params["requestId"], "authChallengeResponse": typed})
	case "Runtime.exceptionThrown":
		b.t.Errorf("the page's script failed: %v", params)
	case "Log.entryAdded":
		if params["entry"].(object)["source"] == "security" {
			b.t.Errorf("the page broke its own policy: %v", params)
		}
	}
}

// eval returns the value of an expression, or nil if it throws.
func (b *browser) eval(expression string) any {
	b.t.Helper()
	return b.call("Runtime.evaluate", object{"expression": expression, "returnByValue": true})["result"].(object)["value"]
}

// sees waits until an element is shown and has all of the texts.
func (b *browser) sees(selector string, texts ...string) {
	b.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for _, text := range texts {
		for {
			shown, _ := b.eval(`{ const e = document.querySelector("` + selector + `"); e.checkVisibility() && e.textContent }`).(string)
			if strings.Contains(shown, text) {
				break
			} else if time.Now().After(deadline) {
				b.t.Fatalf("%s never showed %q; the page says:\n%v", selector, text, b.eval("document.body.innerText"))
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
}
