package postgres

import (
	"errors"
	"fmt"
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

// Need skips a test that has to Start a server if none is installed, or fails it if one is required.
func Need(t testing.TB) {
	t.Helper()
	if _, found := installed(); !found && os.Getenv(Variable) == "required" {
		t.Fatalf("%s is required, but PostgreSQL's initdb is not on the PATH", Variable)
	} else if !found {
		t.Skip("PostgreSQL is not installed")
	}
}

// Server is a new and empty one. It listens only on a socket in its own folder.
type Server struct {
	bin, dir, options string
}

// Start runs a server until it is closed. Unless it is durable it does not wait for its disk, which a crash of the server alone does not show.
func Start(durable bool) (*Server, error) {
	bin, found := installed()
	if !found {
		return nil, errors.New("PostgreSQL's initdb is not on the PATH")
	}
	dir, err := os.MkdirTemp("", "levada-pg") // a test's own folder is closed to other users, and too long for a socket
	if err != nil {
		return nil, err
	}
	s := &Server{bin, dir, fmt.Sprintf("-h '' -p 5432 -k '%s' -c log_min_messages=fatal -c fsync=%t", dir, durable)}
	if err = s.run("initdb", "--no-sync", "--locale=C", "--encoding=UTF8", "--auth=trust", "--username=postgres"); err == nil {
		err = s.Resume()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return s, nil
}

// URL ends with an option, so that another can follow an &.
func (s *Server) URL() string {
	return "postgres://postgres@/postgres?port=5432&host=" + url.QueryEscape(s.dir)
}

// Crash ends the server with no checkpoint and no word to its clients.
func (s *Server) Crash() error { return s.run("pg_ctl", "stop", "-m", "immediate") }

// Resume starts a server that has crashed, and returns once that has recovered.
func (s *Server) Resume() error {
	return s.run("pg_ctl", "start", "-l", filepath.Join(s.dir, "log"), "-o", s.options)
}

// Close ends the server, and deletes its data.
func (s *Server) Close() error { return errors.Join(s.Crash(), os.RemoveAll(s.dir)) }

func (s *Server) run(program string, args ...string) error {
	cmd := exec.Command(filepath.Join(s.bin, program), append(args, "-D", filepath.Join(s.dir, "data"))...)
	cmd.Dir = s.dir
	if err := notAsRoot(cmd); err != nil {
		return err
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		return fmt.Errorf("%s: %w\n%s%s", cmd, err, out, log)
	}
	return nil
}
