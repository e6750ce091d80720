package pipeline_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/levada-streams/levada/pipeline"
)

func TestLoadRefusesWhatCouldNotRun(t *testing.T) {
	for _, c := range []struct {
		sink      string
		functions []pipeline.Function
		want      string
	}{
		{"{topic: out, format: avro}", nil, "job.yaml:3: avro needs a schema registry, which pipeline.Load cannot name"},
		{"a b", nil, `job.yaml:3: "a b" cannot be a topic's name`},
		{"out", []pipeline.Function{{}}, `the function "" is nil`},
	} {
		path := filepath.Join(t.TempDir(), "job.yaml")
		if err := os.WriteFile(path, []byte("app: a\nsources: {in: }\nsteps: [to: "+c.sink+"]"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := pipeline.Load(path, c.functions...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
