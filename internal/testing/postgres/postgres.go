// Package postgres gives tests a real PostgreSQL, to compare answers with and to write to. Its text sorts as in the C collation, and
// its zone is UTC.
package postgres

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Variable names the environment variable that holds the URL of a server for all tests to share, or "required" to
// fail the tests that would be skipped for want of an installed one.
const Variable = "LEVADA_TEST_POSTGRES"

// Connect returns a connection with an empty schema of its own, which goes when the test ends. Unless a server is
// shared it starts one, which takes a second or two.
func Connect(t testing.TB) *pgx.Conn {
	t.Helper()
	url := os.Getenv(Variable)
	if url == "" || url == "required" {
		Need(t)
		server, err := Start(false)
		must(t, err)
		t.Cleanup(func() { must(t, server.Close()) })
		url = server.URL()
	}
	config, err := pgx.ParseConfig(url)
	must(t, err)
	schema := "test_" + strings.ToLower(rand.Text())
	config.RuntimeParams["search_path"], config.RuntimeParams["timezone"], config.RuntimeParams["jit"] = schema, "UTC", "off"
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol // tests run a statement once, and change their tables
	ctx := context.Background()
	conn, err := pgx.ConnectConfig(ctx, config)
	must(t, err)
	t.Cleanup(func() {
		if _, err := conn.Exec(ctx, "DROP SCHEMA IF EXISTS "+schema+" CASCADE"); err != nil {
			t.Log(err)
		}
		conn.Close(ctx)
	})
	_, err = conn.Exec(ctx, "CREATE SCHEMA "+schema)
	must(t, err)
	return conn
}

// ConnectFrom is Connect for a test that needs at least a major version. An older server counts as none.
func ConnectFrom(t testing.TB, major int) *pgx.Conn {
	t.Helper()
	conn, has := Connect(t), 0
	must(t, conn.QueryRow(t.Context(), "SELECT current_setting('server_version_num')::int / 10000").Scan(&has))
	if has < major && os.Getenv(Variable) == "" {
		t.Skipf("the answers are those of PostgreSQL %d, and this is %d", major, has)
	} else if has < major {
		t.Fatalf("%s is set, but the answers are those of PostgreSQL %d, and this is %d", Variable, major, has)
	}
	return conn
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("PostgreSQL: %v", err)
	}
}
