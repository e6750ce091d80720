//go:build unix

package postgres

import (
	"os"
	"os/exec"
	"syscall"
)

// notAsRoot has root give a command and its folder to the user nobody, since PostgreSQL does not run as root.
func notAsRoot(cmd *exec.Cmd) error {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return nil
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return os.Chown(cmd.Dir, nobody, nobody)
}
