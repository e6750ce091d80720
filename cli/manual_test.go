package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/tools/manual"
)

// notRun lists, by how they start, the manual's commands and YAML blocks that TestManual cannot run.
// Of those that call levada, it still checks the flags.
var notRun = map[string]string{
	"levada run job.yaml": "it needs other machines, or a secured Kafka",
	"curl -H":             "it needs another machine",
	"go tool pprof":       "it is interactive",
	"kafka-acls.sh":       "it is Kafka's tool; the tests of package actors try the ACLs",
	"openssl":             "it is not Levada's",
	"scrape_configs:":     "it is for Prometheus",
	"go run ./bench":      "it takes minutes; the tests of bench run short ones",
	"go run ./tools":      "it makes a release; the tests of tools/release do so",
	"go test":             "it is a test run itself",
}

// givens are what a page takes for granted, besides the folder of examples and a broker at localhost:9092.
var givens = map[string][]manual.Block{
	"docs/upgrades.md": {{Language: "sh", Text: `
		levada produce clicks examples/clicks/clicks.csv --brokers localhost:9092
		levada run examples/clicks/clicks.yaml --brokers localhost:9092 --state-dir state --until-end`}},
	"docs/errors.md": {
		{File: "shop.yaml", Text: "{app: shop, on_error: {dead_letter: dead}, sources: {orders: {}}, steps: [map: value.cents + 1, to: out]}"},
		{File: "orders.json", Text: `{"cents": null}`},
		{Language: "sh", Text: `
			levada produce orders orders.json --brokers localhost:9092
			levada run shop.yaml --brokers localhost:9092 --state-dir state --until-end`},
	},
}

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
			for _, b := range slices.Concat(givens[page.Path], page.Blocks) {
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
	case isNotRun(b.Text):
	case strings.HasPrefix(b.File, "examples/functions/"): // only that program can load it, and the page has it do so
	case strings.HasPrefix(b.Text, "apiVersion:"):
		checkManifest(sh.t, b.Text)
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

// checkManifest checks what it can without Kubernetes: the YAML, and the flags that the container is given.
func checkManifest(t *testing.T, text string) {
	containers := 0
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var object struct {
			Spec struct {
				Template struct {
					Spec struct{ Containers []struct{ Args []string } }
				}
			}
		}
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		for _, c := range object.Spec.Template.Spec.Containers {
			checkFlags(t, c.Args)
			containers++
		}
	}
	if containers == 0 {
		t.Error("the manifest has no container")
	}
}

// checkFlags has a call's flags parsed, and nothing done.
func checkFlags(t *testing.T, args []string) { levada(args...).with("--help").exits(t, 0) }
