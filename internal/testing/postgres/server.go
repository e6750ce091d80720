package postgres

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// installed returns the folder of PostgreSQL's programs: on the PATH, or where Debian puts them.
func installed() (bin string, found bool) {
	if initdb, err := exec.LookPath("initdb"); err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
		return filepath.Dir(initdb), err == nil
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(debian) == 0 {
		return "", false
	}
	return filepath.Dir(debian[len(debian)-1]), true
}

// start runs a server until the test ends, and returns its URL. It listens only on a socket in its own folder.
func start(t testing.TB, bin string) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "levada-pg") //nolint:usetesting // a test's folder is closed to other users, and too long for a socket
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	run := func(program string, args ...string) {
		t.Helper()
		cmd := exec.Command(filepath.Join(bin, program), append(args, "-D", filepath.Join(dir, "data"))...)
		cmd.Dir = dir
		must(t, notAsRoot(cmd))
		if out, err := cmd.CombinedOutput(); err != nil {
			log, _ := os.ReadFile(filepath.Join(dir, "log"))
			t.Fatalf("%s: %v\n%s%s", cmd, err, out, log)
		}
	}
	run("initdb", "--no-sync", "--locale=C", "--encoding=UTF8", "--auth=trust", "--username=postgres")
	run("pg_ctl", "start", "-l", filepath.Join(dir, "log"), "-o", "-F -h '' -p 5432 -k '"+dir+"' -c log_min_messages=fatal")
	t.Cleanup(func() { run("pg_ctl", "stop", "-m", "immediate") })
	return "postgres://postgres@/postgres?port=5432&host=" + url.QueryEscape(dir)
}
