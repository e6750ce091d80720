package sql_test

import (
	"os/exec"
	"strings"
	"testing"
)

// The parser adds megabytes to a program.
func TestOnlyProgramsThatUseSQLLinkItsParser(t *testing.T) {
	links := func(packages ...string) bool {
		out, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, packages...)...).Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.Contains(string(out), "oliphant")
	}
	if !links(".") || links("../streams/...", "../actors", "../serde/...", "../pipeline") {
		t.Error("the parser should be linked by package sql, and not by streams, actors, serde or pipeline")
	}
}
