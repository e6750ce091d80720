package streams_test

import (
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// Go compiles generic code again in each package that names it, so a job's rebuild takes longer with each byte of it.
func TestASmallJobInstantiatesLittleCode(t *testing.T) {
	const most = 300_000 // about a third more than it has on amd64
	goTool := func(args ...string) string {
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("go %v: %v\n%s", args, err, &stderr)
		}
		return strings.TrimSpace(string(out))
	}
	archive := goTool("list", "-export", "-f", "{{.Export}}", "./testdata/shop")
	var code int
	for _, function := range regexp.MustCompile(`(?m)^ *\w+ +(\d+) T `).FindAllStringSubmatch(goTool("tool", "nm", "-size", archive), -1) {
		size, _ := strconv.Atoi(function[1])
		code += size
	}
	if code == 0 || code > most {
		t.Errorf("testdata/shop compiles to %d bytes of code, and may have %d; move the work out of the generic functions "+
			"that `go tool nm -size -sort size %s` lists first", code, most, archive)
	}
}

func TestAJobDoesNotLinkGoCmp(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../actors", "../devbroker").Output()
	if err != nil || strings.Contains(string(packages), "go-cmp") {
		t.Errorf("a job links go-cmp, and with it every unused method; or %v", err)
	}
}
