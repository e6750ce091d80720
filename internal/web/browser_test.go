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
	*pipes
	t       *testing.T
	session string
	// After Fetch.enable, password is what its user types when asked, and requests are the URLs that the tab has asked for.
	password string
	requests []string
}

type pipes struct {
	to    *os.File
	from  *bufio.Reader
	calls int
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
		"--disable-background-timer-throttling", "--disable-renderer-backgrounding", "--disable-backgrounding-occluded-windows",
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
	rig.Must(t, from.SetReadDeadline(time.Now().Add(8*time.Minute)))
	return (&browser{t: t, pipes: &pipes{to: to, from: bufio.NewReader(from)}}).newTab()
}

// newTab opens another window of the same browser. One goroutine drives them all.
func (b *browser) newTab() *browser {
	tab := &browser{t: b.t, pipes: b.pipes}
	target := tab.call("Target.createTarget", object{"url": "about:blank", "newWindow": true})
	tab.session, _ = tab.call("Target.attachToTarget", object{"targetId": target["targetId"], "flatten": true})["sessionId"].(string)
	tab.call("Runtime.enable", nil)
	tab.call("Log.enable", nil)
	tab.call("Emulation.setFocusEmulationEnabled", object{"enabled": true})
	return tab
}

// open returns once the page that was there before has gone.
func (b *browser) open(url string) {
	b.t.Helper()
	b.eval("window.former = true")
	b.call("Page.navigate", object{"url": url})
	b.until("the page to load", `!window.former && document.readyState === "complete"`)
}

// find fills the search box in, and submits it.
func (b *browser) find(store, match, text string) {
	b.t.Helper()
	values, err := json.Marshal([]string{store, match, text})
	rig.Must(b.t, err)
	b.eval(`{ const f = document.forms.search; [f.store.value, f.match.value, f.text.value] = ` + string(values) + `; f.find.click() }`)
}

// pressEnter does so on whatever has the focus.
func (b *browser) pressEnter() {
	b.t.Helper()
	b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13})
	b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": "Enter", "windowsVirtualKeyCode": 13})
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
	for _, text := range texts {
		quoted, err := json.Marshal(text)
		rig.Must(b.t, err)
		b.until(selector+" to show "+text,
			`{ const e = document.querySelector("`+selector+`"); e.checkVisibility() && e.textContent.includes(`+string(quoted)+`) }`)
	}
}

// until waits for an expression to be true.
func (b *browser) until(what, expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(90 * time.Second); b.eval(expression) != true; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("waited in vain for %s; the page says:\n%v", what, b.eval("document.body.innerText"))
		}
	}
}
