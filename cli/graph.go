package cli

import (
	"slices"

	"github.com/spf13/cobra"
)

var graphForms = map[string]func(*loadedJob) string{
	"text":    func(j *loadedJob) string { return j.topology.String() },
	"mermaid": func(j *loadedJob) string { return j.topology.Mermaid() },
	"plan": func(j *loadedJob) string {
		if j.file == nil { // a job in Go is its own plan
			return j.topology.String()
		}
		return j.file.Explain()
	},
}

// addGraphFlag lets --graph stand alone, or be followed by a form. The form is then among the command's arguments, and is taken out.
// Call it once the command has its Args and its RunE.
func addGraphFlag(cmd *cobra.Command, form *string) {
	cmd.Flags().StringVar(form, "graph", "", "also print the plan; or the stages, operators, stores and topics, as `text|mermaid`")
	cmd.Flags().Lookup("graph").NoOptDefVal = "plan"
	check, run := cmd.Args, cmd.RunE
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *form == "plan" && check(cmd, args) != nil && len(args) > 0 {
			i := len(args) - 1
			if graphForms[args[0]] != nil {
				i = 0
			}
			*form = args[i]
			args = slices.Delete(args, i, i+1)
		}
		if graphForms[*form] == nil && *form != "" {
			return mistakef("--graph cannot be %q: give text or mermaid, or nothing for the plan", *form)
		}
		if err := check(cmd, args); err != nil {
			return err
		}
		return run(cmd, args)
	}
}
