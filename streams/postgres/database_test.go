package postgres_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	pgserver "github.com/levada-streams/levada/internal/testing/postgres"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/pipeline"
	"github.com/levada-streams/levada/sql"
	"github.com/levada-streams/levada/streams"
)

// shared is the server of all tests that do not crash it.
var (
	shared      *pgserver.Server
	startShared = sync.OnceValue(func() (err error) {
		shared, err = pgserver.Start(false)
		return err
	})
)

func TestMain(m *testing.M) {
	runIfNode()
	m.Run()
	if shared != nil {
		if err := shared.Close(); err != nil {
			panic(err)
		}
	}
}

// database is a schema of one test's own.
type database struct {
	t    *testing.T
	url  string
	conn *pgx.Conn
}

// newDatabase makes the test parallel.
func newDatabase(t *testing.T, statements string) *database {
	t.Helper()
	pgserver.Need(t)
	t.Parallel()
	rig.Must(t, startShared())
	return newDatabaseOn(t, shared, statements)
}

func newDatabaseOn(t *testing.T, server *pgserver.Server, statements string) *database {
	t.Helper()
	schema := "test_" + strings.ToLower(rand.Text())
	db := &database{t: t, url: server.URL() + "&search_path=" + schema + "&application_name=" + schema + "&timezone=Asia/Tokyo"}
	db.connect()
	db.exec("CREATE SCHEMA " + schema + ";" + statements)
	return db
}

func (db *database) connect() {
	db.t.Helper()
	conn, err := pgx.Connect(db.t.Context(), db.url+"&default_query_exec_mode=simple_protocol")
	rig.Must(db.t, err)
	db.t.Cleanup(func() { conn.Close(db.t.Context()) })
	db.conn = conn
	db.exec("SET TimeZone = 'UTC'")
}

func (db *database) exec(statements string) {
	db.t.Helper()
	_, err := db.conn.Exec(db.t.Context(), statements)
	rig.Must(db.t, err)
}

// rows returns a line for each, with | between the columns and - for null.
func (db *database) rows(query string) (lines []string) {
	db.t.Helper()
	rows, err := db.conn.Query(db.t.Context(), query)
	rig.Must(db.t, err)
	for rows.Next() {
		var cells []string
		for _, cell := range rows.RawValues() {
			if cell == nil {
				cell = []byte("-")
			}
			cells = append(cells, string(cell))
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	rig.Must(db.t, rows.Err())
	return lines
}

func (db *database) expect(query string, want ...string) {
	db.t.Helper()
	rig.Equal(db.t, db.rows(query), want)
}

func (db *database) count(from string) (n int) {
	db.t.Helper()
	rig.Must(db.t, db.conn.QueryRow(db.t.Context(), "SELECT count(*) FROM "+from).Scan(&n))
	return n
}

// accept follows the advice of an error.
func (db *database) accept(err error) {
	db.t.Helper()
	_, statement, found := strings.Cut(fmt.Sprint(err), "run: ")
	if !found {
		db.t.Fatalf("no statement is in the error %v", err)
	}
	db.exec(statement)
}

// save writes a job's file, in which URL stands for the database.
func (db *database) save(name, text string) string {
	path := filepath.Join(db.t.TempDir(), name)
	rig.Must(db.t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "URL", "'"+db.url+"'")), 0o600))
	return path
}

func (db *database) pipeline(text string) *streams.Topology {
	db.t.Helper()
	topology, err := pipeline.Load(db.save("job.yaml", text))
	rig.Must(db.t, err)
	return topology
}

func (db *database) sql(text string) *streams.Topology {
	db.t.Helper()
	job, err := sql.Load(db.save("job.sql", text))
	rig.Must(db.t, err)
	return job.Topology
}

func mentions(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Fatalf("%q is missing from: %v", part, got)
		}
	}
}
