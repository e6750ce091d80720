package cli

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/testing/kafkatest"
)

// shell runs a page's commands in a folder of its own. It knows export, levada, curl, a final &, and
// go build of an example, which ./NAME then runs. It knows no quoting.
// A real shell would not do: each address on the page must become that of a free port, so that nothing else is reached.
type shell struct {
	t         *testing.T
	dir       string
	env       []string
	binary    string            // of the command under way, unless that is levada
	addresses map[string]string // the real ones, by the page's
}

const manualBroker = "localhost:9092"

var (
	shellWord   = regexp.MustCompile(`"[^"]*"|\S+`)
	hostAndPort = regexp.MustCompile(`[\w.-]+:\d{4,5}\b`)
	// announced finds, for each flag that opens a port, the address that the process says it has got.
	announced = map[string]*regexp.Regexp{
		"--listen":          regexp.MustCompile(`listening on (\S+);`),
		"--registry-listen": regexp.MustCompile(`schema registry at http://(\S+)\n`),
		"--http":            servedAt,
	}
)

func newShell(t *testing.T) *shell {
	sh := &shell{t: t, dir: t.TempDir(), addresses: map[string]string{}}
	if err := os.CopyFS(filepath.Join(sh.dir, "examples"), os.DirFS("../examples")); err != nil {
		t.Fatal(err)
	}
	return sh
}

func (sh *shell) levada(args ...string) call {
	return call{args: args, env: sh.env, dir: sh.dir, binary: sh.binary}
}

// script runs a block's commands. The last must print output, unless that is empty.
func (sh *shell) script(text, output string) {
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(text, "\\\n", "")), "\n")
	for _, line := range lines[:len(lines)-1] {
		sh.command(line, "")
	}
	sh.command(lines[len(lines)-1], output)
}

func (sh *shell) command(line, output string) {
	line, _, _ = strings.Cut(line, " #")
	line = strings.Replace(strings.TrimSpace(line), "go run ./cmd/levada", "levada", 1)
	words := shellWord.FindAllString(line, -1)
	for i := range words {
		words[i] = strings.Trim(words[i], `"`)
	}
	if len(words) > 0 && strings.HasPrefix(words[0], "./") {
		sh.binary, words[0] = filepath.Join(sh.dir, words[0]), "levada"
		defer func() { sh.binary = "" }()
	}
	switch {
	case len(words) == 0:
	case strings.HasPrefix(line, "go build ./examples/"):
		build := exec.CommandContext(sh.t.Context(), "go", "build", "-ldflags=-s -w", "-o", sh.dir, words[2])
		build.Dir = ".."
		if out, err := build.CombinedOutput(); err != nil {
			sh.t.Fatalf("%s: %v\n%s", line, err, out)
		}
	case isNotRun(line):
		if words[0] == "levada" {
			checkFlags(sh.t, words[1:])
		}
	case words[0] == "export":
		sh.env = append(sh.env, sh.readdress(words[1:])...)
	case words[0] == "curl" && len(words) == 2:
		address, path, _ := strings.Cut(sh.readdress(words)[1], "/")
		sh.await(line, output, func() (string, bool) {
			status, body := fetchRoute(sh.t, address, "/"+path, "")
			return body, status == http.StatusOK
		})
	case words[0] != "levada":
		sh.t.Fatalf("cannot run %q; list it in notRun, with the reason", line)
	case words[len(words)-1] == "&":
		sh.background(words[1 : len(words)-1])
	case words[1] == "query":
		sh.await(line, output, func() (string, bool) {
			p := sh.levada(sh.readdress(words[1:])...).start(sh.t)
			err := p.Wait()
			return p.stdout.String(), err == nil
		})
	default:
		if got := sh.levada(sh.readdress(words[1:])...).exits(sh.t, 0).stdout.String(); !printsAs(got, output) {
			sh.t.Errorf("%s printed:\n%s\nand the page says:\n%s", line, got, output)
		}
	}
}

// await repeats a question, since a running job answers with only what it has committed so far.
func (sh *shell) await(line, output string, ask func() (answer string, ok bool)) {
	last := ""
	kafkatest.Wait(sh.t, "the page's answer to "+line, func() bool {
		answer, ok := ask()
		if answer != last {
			last = answer
			sh.t.Log(answer)
		}
		return ok && printsAs(answer, output)
	})
}

// background starts a process that lasts as long as the test, and learns the addresses that it listens on.
func (sh *shell) background(args []string) {
	opened := map[string]string{} // the page's addresses, by flag
	var rest []string
	for i := 0; i < len(args); i++ {
		if announced[args[i]] != nil {
			opened[args[i]] = args[i+1]
			i++
		} else {
			rest = append(rest, args[i])
		}
	}
	if args[0] == "broker" && opened["--listen"] == "" {
		opened["--listen"] = manualBroker
	}
	c := sh.levada(sh.readdress(rest)...)
	for flag := range opened {
		c = c.with(flag, "127.0.0.1:0")
	}
	p := c.start(sh.t)
	for flag, address := range opened {
		p.until("it listened", func() bool { return announced[flag].MatchString(p.stderr.String()) })
		sh.addresses[address] = announced[flag].FindStringSubmatch(p.stderr.String())[1]
	}
}

// readdress replaces the page's addresses. It starts the broker if the page has not.
func (sh *shell) readdress(words []string) []string {
	words = slices.Clone(words)
	for i, word := range words {
		words[i] = hostAndPort.ReplaceAllStringFunc(word, func(address string) string {
			if address == manualBroker && sh.addresses[address] == "" {
				sh.background([]string{"broker"})
			}
			if sh.addresses[address] == "" {
				sh.t.Fatalf("no command of the page listens on %s", address)
			}
			return sh.addresses[address]
		})
	}
	return words
}

// printsAs compares output with a page's, in which … stands for anything. White space does not count.
func printsAs(got, page string) bool {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	pattern := strings.ReplaceAll(regexp.QuoteMeta(squeeze(page)), "…", ".*")
	return page == "" || regexp.MustCompile("^"+pattern+"$").MatchString(squeeze(got))
}
