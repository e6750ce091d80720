package dirlock

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/testing/rig"
)

func wantInUse(t *testing.T, dir string) {
	t.Helper()
	if _, err := Take(dir); err == nil || !strings.Contains(err.Error(), dir+" is in use") {
		t.Fatalf("got error %v", err)
	}
}

func TestLockRefusesAFolderUntilItIsReleased(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	for range 2 {
		release, err := Take(dir)
		rig.Must(t, err)
		wantInUse(t, dir)
		rig.Must(t, release())
	}
}

func TestLockEndsWithItsProcess(t *testing.T) {
	const variable = "LEVADA_TEST_LOCK"
	if dir := os.Getenv(variable); dir != "" {
		release, err := Take(dir)
		rig.Must(t, err)
		fmt.Println("locked")
		_, _ = io.Copy(io.Discard, os.Stdin)
		rig.Must(t, release())
		return
	}
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+dir)
	_, err := child.StdinPipe()
	rig.Must(t, err)
	out, err := child.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, child.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	rig.Must(t, err)
	rig.Equal(t, line, "locked\n")
	wantInUse(t, dir)

	rig.Must(t, child.Process.Kill())
	_ = child.Wait() // it reports the kill
	release, err := Take(dir)
	rig.Must(t, err)
	rig.Must(t, release())
}
