//go:build !unix

package postgres

import "os/exec"

func notAsRoot(*exec.Cmd) error { return nil }
