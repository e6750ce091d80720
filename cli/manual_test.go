package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/tools/manual"
)

// notRun lists, by how they start, the manual's commands that TestManual cannot run.
// Of those that call levada, it still checks the flags.
var notRun = map[string]string{
	"levada run job.yaml": "it needs other machines, or a secured Kafka",
	"kafka-acls.sh":       "it is Kafka's tool; the tests of package actors try the ACLs",
	"openssl":             "it is not Levada's",
	"go run ./bench":      "it takes minutes; the tests of bench run short ones",
	"sha256sum":           inTheReleaseTest,
	"tar -xzf levada_":    inTheReleaseTest,
	"cd levada_":          inTheReleaseTest,
	"export PATH=":        inTheReleaseTest,
	"skopeo":              "it needs a registry; the tests of tools/release run the image",
	"kubectl":             "it needs Kubernetes; the tests in deploy/schemas check what it would send",
	"go test":             "it is a test run itself",
}

const inTheReleaseTest = "it needs a release; the tests of tools/release make one, and run this block on it"

// beforeSteps makes a whole pipeline of a block that has only steps.
const beforeSteps = `app: manual
sources: {orders: {}, users: {as: table}, accounts: {as: table}}
steps:
- {from: users, to: copied-users}
- {from: accounts, to: copied-accounts}
- {from: orders, to: copied-orders}
`

func TestManual(t *testing.T) {
	if kafkatest.Real() {
		t.Skip("the manual's commands use the embedded broker")
	}
	t.Parallel()
	pages, err := manual.Read("..")
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range pages {
		t.Run(strings.ReplaceAll(strings.TrimPrefix(page.Path, "docs/"), "/", "-"), func(t *testing.T) {
			t.Parallel()
			sh := newShell(t)
			for _, b := range page.Blocks {
				t.Logf("%s:%d", page.Path, b.Line)
				if b.File != "" {
					save(sh, b)
				}
				switch b.Language {
				case "sh":
					sh.script(b.Text, b.Output)
				case "yaml":
					loadYAML(sh, b)
				case "sql":
					sh.levada("check", b.File).exits(t, 0)
				case "", "go", "text", "json", "csv":
				default:
					t.Errorf("no test knows what to do with a block of %s", b.Language)
				}
			}
		})
	}
}

func isNotRun(text string) bool {
	for start := range notRun {
		if strings.HasPrefix(text, start) {
			return true
		}
	}
	return false
}

// save writes a block to its file. If there is one already, the block must be a part of it.
func save(sh *shell, b manual.Block) {
	path := filepath.Join(sh.dir, b.File)
	if whole, err := os.ReadFile(path); err == nil {
		if !strings.Contains(string(whole), b.Text) {
			sh.t.Errorf("the block is not an excerpt of %s", b.File)
		}
	} else if err := os.WriteFile(path, []byte(b.Text), 0o600); err != nil {
		sh.t.Fatal(err)
	}
}

func loadYAML(sh *shell, b manual.Block) {
	switch {
	case strings.HasPrefix(b.File, "examples/functions/"): // only that program can load it, and the page has it do so
	case strings.HasSuffix(b.File, ".test.yaml"):
		sh.levada("test", b.File).exits(sh.t, 0)
	case b.File != "":
		sh.levada("check", b.File).exits(sh.t, 0)
	case strings.HasPrefix(b.Text, "app:"):
		levada("check", writeFile(sh.t, "whole.yaml", b.Text)).exits(sh.t, 0)
	default:
		levada("check", writeFile(sh.t, "steps.yaml", beforeSteps+b.Text)).exits(sh.t, 0)
	}
}

// checkFlags has a call's flags parsed, and nothing done.
func checkFlags(t *testing.T, args []string) { levada(args...).with("--help").exits(t, 0) }
