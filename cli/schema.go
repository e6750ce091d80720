package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/levada-streams/levada/pipeline/compiler"
)

func (p *program) newSchema() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a pipeline file, for editors",
		Long: `Schema prints the JSON Schema with which an editor completes and explains the fields of a pipeline file.
Save it, and start the pipeline with this line:

  # yaml-language-server: $schema=pipeline.schema.json`,
		Example: p.examples("schema > pipeline.schema.json"),
		Args:    takes(0, 0),
		RunE: action(func(context.Context, []string) error {
			_, err := os.Stdout.WriteString(compiler.Schema)
			return err
		}),
	}
}
