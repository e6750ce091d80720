//go:build !linux

package backup

import "os"

func createUnnamed(string) (file *os.File, name func(path string) error) { return nil, nil }
