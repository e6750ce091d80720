// Package apachekafka fetches Apache Kafka with Maven and runs it on loopback,
// for tests and benchmarks. It needs Java 17 or later, and Maven the first time.
package apachekafka

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Version is the release of Kafka and Kafka Streams that is fetched.
const Version = "4.4.0"

// Tested returns the release of the brokers that tests start: LEVADA_TEST_KAFKA, such as 3.3.2, or else Version.
func Tested() string { return cmp.Or(os.Getenv("LEVADA_TEST_KAFKA"), Version) }

//go:embed pom.xml
var pom []byte

// ClassPath returns a Java class path with the broker, its tools, Kafka Streams
// and its test driver. The first call downloads them to the user's cache folder.
func ClassPath(ctx context.Context) (string, error) { return classPathOf(ctx, Version) }

func classPathOf(ctx context.Context, version string) (string, error) {
	return Jars(ctx, "kafka", version, pom)
}

// Jars returns a Java class path with the dependencies of a POM, in which the property <name>.version is the version.
// The first call downloads them to the user's cache folder.
func Jars(ctx context.Context, name, version string, pom []byte) (string, error) {
	if _, err := exec.LookPath("java"); err != nil {
		return "", fmt.Errorf("running %s needs Java 17 or later: %w", name, err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a folder for %s: %w", name, err)
	}
	sum := sha256.Sum256(pom)
	jars := filepath.Join(cache, "levada", fmt.Sprintf("%s-%s-%x", name, version, sum[:4]))
	if !exists(jars) {
		if err := fetch(ctx, pom, name+".version="+version, jars); err != nil {
			return "", fmt.Errorf("fetching %s %s with Maven: %w", name, version, err)
		}
	}
	return filepath.Join(jars, "*"), nil
}

// fetch works in a folder and a Maven repository of its own and ends with a
// rename, so processes may race or be killed and jars is still whole or absent.
func fetch(ctx context.Context, pom []byte, property, jars string) error {
	if err := os.MkdirAll(filepath.Dir(jars), 0o750); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(jars), "fetching-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := os.WriteFile(filepath.Join(work, "pom.xml"), pom, 0o600); err != nil {
		return err
	}
	mvn := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet",
		"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies",
		"-D"+property,
		"-Dmaven.repo.local="+filepath.Join(work, "repository"),
		"-DoutputDirectory="+filepath.Join(work, "jars"),
		"-DexcludeArtifactIds=log4j-slf4j-impl,slf4j-log4j12,slf4j-reload4j") // slf4j-simple does the logging.
	mvn.Dir = work
	if _, err := output(mvn); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(work, "jars"), jars); err != nil && !exists(jars) {
		return err
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
