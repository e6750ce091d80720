package formats

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/levada-streams/levada/internal/testing/apachekafka"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
)

var withJava = flag.Bool("java", false, "compare with Java although the tests do not run on Apache Kafka")

func TestFormatsAgreeWithJava(t *testing.T) {
	if !kafkatest.Real() && !*withJava {
		t.Skip("Java takes part when the tests run on Apache Kafka, or with -java")
	}
	j := startJava(t)
	t.Run("Avro", j.avroExamples)
	t.Run("random Avro", j.randomAvro)
	t.Run("Protobuf", j.protobufExamples)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// java is testdata/Formats.java, running.
type java struct {
	asks    *json.Encoder
	answers *json.Decoder
}

type ask map[string]any

func (j java) payload(t *testing.T, a ask) []byte {
	t.Helper()
	var answer struct {
		Payload []byte
		Error   string
	}
	err := j.asks.Encode(a)
	if err == nil {
		err = j.answers.Decode(&answer)
	}
	if err != nil || answer.Error != "" {
		delete(a, "files")
		t.Fatalf("Java failed on %.500s: %v %s", fmt.Sprint(a), err, answer.Error)
	}
	return answer.Payload
}

func startJava(t *testing.T) java {
	cmd := exec.Command("java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dslf4j.internal.verbosity=ERROR", "-cp", filepath.Join(jars(t), "*"), "testdata/Formats.java")
	in, out := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	cmd.Stderr = t.Output()
	p, err := apachekafka.Spawn(cmd)
	if err != nil {
		t.Fatalf("running java, which needs a JDK 17 or later: %v", err)
	}
	t.Cleanup(func() {
		in.Close()
		if err := p.Wait(); err != nil {
			t.Error(err)
		}
	})
	return java{json.NewEncoder(in), json.NewDecoder(out)}
}

// jars fetches the libraries once. It ends with a rename, so that their folder is whole or absent.
func jars(t *testing.T) string {
	cache := filepath.Join(must(os.UserCacheDir()), "levada")
	sum := sha256.Sum256(must(os.ReadFile("testdata/pom.xml")))
	folder := filepath.Join(cache, fmt.Sprintf("formats-%x", sum[:4]))
	if _, err := os.Stat(folder); err == nil {
		return folder
	}
	if err := os.MkdirAll(cache, 0o750); err != nil {
		t.Fatal(err)
	}
	work := must(os.MkdirTemp(cache, "fetching-")) //nolint:usetesting // a rename does not cross file systems
	defer os.RemoveAll(work)
	out, err := exec.CommandContext(t.Context(), "mvn", "--batch-mode", "--quiet", "--file", "testdata/pom.xml",
		"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies",
		"-Dmaven.repo.local="+filepath.Join(work, "repository"), "-DoutputDirectory="+filepath.Join(work, "jars")).CombinedOutput()
	if err == nil {
		err = os.Rename(filepath.Join(work, "jars"), folder)
	}
	if _, absent := os.Stat(folder); absent != nil {
		t.Fatalf("fetching the libraries with Maven: %v\n%s", err, out)
	}
	return folder
}
