package cli

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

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
			if module.Path == "github.com/levada-streams/levada" {
				return ", with Levada " + module.Version
			}
		}
	}
	return ""
}
