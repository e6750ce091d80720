// Release builds the archives of a release, its container image and their checksums, in the folder dist.
// Run it in a clean checkout of the tagged commit:
//
//	go run ./tools/release v1.2.3 [OS/ARCH...]
//
// It builds for every platform unless some are named. For Windows it only checks that the code compiles.
// It needs Go and git, and no container engine. One commit and one version of Go always give the same bytes.
//
// The image's root certificates are those of golang.org/x/crypto/x509roots/fallback, so update that module before a release.
//
// With LEVADA_TEST_INSTALL=1, this package's tests run this machine's archive and image, and try go install and go get
// from a local git repository. They need no network once the dependencies are downloaded.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
)

const (
	windows = "windows/amd64"
	// goFlags replace the caller's, so that a commit and a version of Go give the same bytes for everyone.
	goFlags = "-trimpath -buildvcs=false -gcflags=all=-dwarf=false"
)

var (
	platforms   = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", windows}
	versionForm = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 || !versionForm.MatchString(args[0]) {
		return errors.New("give a version such as v1.2.3, and then any platforms")
	}
	chosen := args[1:]
	if len(chosen) == 0 {
		chosen = platforms
	}
	for _, platform := range chosen {
		if !slices.Contains(platforms, platform) {
			return fmt.Errorf("there is no platform %q: choose from %s", platform, strings.Join(platforms, ", "))
		}
	}
	if _, err := os.Stat("cmd/levada"); err != nil {
		return fmt.Errorf("run it at the top of the repository: %w", err)
	}
	r := release{version: args[0], source: ".", dist: "dist", goFlags: goFlags}
	for _, platform := range chosen {
		fmt.Fprintln(os.Stderr, "building for", platform)
		if err := r.build(ctx, platform); err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
	}
	if err := r.writeImage(); err != nil {
		return fmt.Errorf("the image: %w", err)
	}
	return r.writeChecksums()
}
