package cli

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

const levadaModule = "github.com/levada-streams/levada"

// released is the version of a release archive. The linker sets it.
var released string

func (p *program) newVersion() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: p.examples("version"),
		Args:    takes(0, 0),
		RunE: action(func(context.Context, []string) error {
			_, err := fmt.Printf("%s %s %s %s/%s%s\n", p.name, version(), runtime.Version(), runtime.GOOS, runtime.GOARCH, builtWith())
			return err
		}),
	}
}

// version is the release's, or else the module's as the go command noted it.
func version() string {
	if released != "" {
		return released
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(unknown)"
}

// builtWith gives Levada's own version in a program of another module, and "" in any other.
func builtWith() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == levadaModule {
				return ", with Levada " + module.Version
			}
		}
	}
	return ""
}

// levadaRelease returns the release of Levada that this program has, or "" if it was built from any other source.
func levadaRelease() string {
	if build, ok := debug.ReadBuildInfo(); ok && released == "" {
		return releaseIn(build)
	}
	return released
}

var (
	taggedVersion = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
	// pseudoVersion is what the go command makes up for a commit with no tag, which may never have been published.
	pseudoVersion = regexp.MustCompile(`\d{14}-[0-9a-f]{12}$`)
)

func releaseIn(build *debug.BuildInfo) string {
	for _, m := range append([]*debug.Module{&build.Main}, build.Deps...) {
		if m.Path == levadaModule && m.Replace == nil && taggedVersion.MatchString(m.Version) && !pseudoVersion.MatchString(m.Version) {
			return m.Version
		}
	}
	return ""
}
