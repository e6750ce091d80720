package backup

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// createUnnamed returns a file that vanishes with the process until it is given a name, or nil if the folder cannot have one.
func createUnnamed(dir string) (file *os.File, name func(path string) error) {
	file, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if err != nil {
		return nil, nil
	}
	link := fmt.Sprint("/proc/self/fd/", file.Fd())
	if _, err := os.Stat(link); err != nil {
		_ = file.Close()
		return nil, nil
	}
	return file, func(path string) error {
		return os.NewSyscallError("link "+path, unix.Linkat(unix.AT_FDCWD, link, unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW))
	}
}
