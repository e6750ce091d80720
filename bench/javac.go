package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// compile puts the classes of some Java files, given by name, in a folder of their own, and returns
// the class path that runs them. Jobs with the same sources share one.
func (r *rig) compile(ctx context.Context, jars string, sources map[string]string) (string, error) {
	if classPath, done := r.compiled[fmt.Sprint(sources)]; done {
		return classPath, nil
	}
	dir, err := os.MkdirTemp(r.dir, "java-")
	if err != nil {
		return "", err
	}
	javac := exec.CommandContext(ctx, "javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", jars, "-d", dir)
	for name, source := range sources {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
			return "", err
		}
		javac.Args = append(javac.Args, path)
	}
	if out, err := javac.CombinedOutput(); err != nil {
		return "", fmt.Errorf("compiling the job's Java: %w\n%s", err, out)
	}
	classPath := jars + string(os.PathListSeparator) + dir
	r.compiled[fmt.Sprint(sources)] = classPath
	return classPath, nil
}
