package oracle

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/levada-streams/levada/internal/testing/apachekafka"
)

// A trial is one history for one operator.
type trial struct {
	Operator string  `json:"operator"`
	History  history `json:"history"`
}

// runKafkaStreams returns the output of each trial. One JVM runs them all.
func runKafkaStreams(t *testing.T, trials []trial) [][]result {
	t.Helper()
	jars, err := apachekafka.ClassPath(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	in, out := filepath.Join(dir, "trials.json"), filepath.Join(dir, "results.json")
	data, err := json.Marshal(trials)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(in, data, 0o600); err != nil {
		t.Fatal(err)
	}
	command(t, "javac", "-proc:none", "-cp", jars, "-d", dir, "testdata/Oracle.java", "testdata/Operators.java")
	command(t, "java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-Djava.io.tmpdir="+dir,
		"-cp", jars+string(os.PathListSeparator)+dir, "Oracle", in, out, filepath.Join(dir, "state"))
	if data, err = os.ReadFile(out); err != nil {
		t.Fatal(err)
	}
	var results [][]result
	if err := json.Unmarshal(data, &results); err != nil || len(results) != len(trials) {
		t.Fatalf("Kafka Streams gave %d outputs for %d histories: %v", len(results), len(trials), err)
	}
	return results
}

func command(t *testing.T, name string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	p, err := apachekafka.Spawn(cmd)
	if err == nil {
		err = p.Wait()
	}
	if err != nil {
		t.Fatalf("running %s, which needs a JDK 17 or later: %v", name, err)
	}
}
