package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/levada-streams/levada/internal/web"
)

// flagChoices are offered for the flags whose help does not list their values.
var flagChoices = map[string][]string{
	"encoding":    {"utf-8", "utf-16le", "windows-1250", "windows-1251", "windows-1252", "shift_jis", "gbk", "euc-kr"},
	"format":      {"json", "string", "avro", "protobuf", "json_schema"},
	"key-format":  {"string", "long", "json", "avro", "protobuf", "json_schema"},
	"log-format":  {"text", "json"},
	"log-level":   {"debug", "info", "warn", "error"},
	"sasl":        {"plain", "scram-sha-256", "scram-sha-512", "oauthbearer", "aws-msk-iam"},
	"time-format": {"day_first", "month_first", "unix", "unix_ms", "unix_us", "unix_ns"},
}

// addCompletion has the shell offer what each argument and flag takes, going by its name in the help.
func (p *program) addCompletion(root *cobra.Command) {
	root.PersistentFlags().VisitAll(func(f *pflag.Flag) { p.completeFlag(root, f) })
	for _, cmd := range root.Commands() {
		cmd.Flags().VisitAll(func(f *pflag.Flag) { p.completeFlag(cmd, f) })
		if cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = completeArgument
		}
	}
	root.InitDefaultCompletionCmd()
	if cmd, _, err := root.Find([]string{"completion"}); err == nil {
		cmd.Long = `Completion prints a script with which bash, zsh, fish or PowerShell completes commands, flags and their
values, a job's sources, and the tables of a running job. The help of each shell's subcommand says how to install it.`
		cmd.Example = fmt.Sprintf(`  source <(%s completion bash)
  %[1]s completion fish > ~/.config/fish/completions/%[1]s.fish`, p.name)
	}
}

func completeArgument(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	switch names := strings.Fields(cmd.Use)[1:]; {
	case strings.HasSuffix(cmd.Use, "..."), len(args) < len(names) && names[len(args)] == "FILE":
		return []string{"yaml", "yml", "sql"}, cobra.ShellCompDirectiveFilterFileExt
	case len(args) < len(names) && names[len(args)] == "QUERY":
		return []string{"sql"}, cobra.ShellCompDirectiveFilterFileExt
	case len(args) < len(names) && names[len(args)] == "[PATH]":
		return nil, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func (p *program) completeFlag(cmd *cobra.Command, f *pflag.Flag) {
	complete := cobra.NoFileCompletions
	switch takes, _ := pflag.UnquoteUsage(f); {
	case takes == "", takes == "PATH", takes == "FILE":
		return
	case takes == "DIR":
		complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case takes == "SOURCE=PATH":
		complete = p.completeInput
	case strings.Contains(takes, "|"):
		complete = cobra.FixedCompletions(strings.Split(takes, "|"), cobra.ShellCompDirectiveNoFileComp)
	case flagChoices[f.Name] != nil:
		complete = cobra.FixedCompletions(flagChoices[f.Name], cobra.ShellCompDirectiveNoFileComp)
	}
	_ = cmd.RegisterFlagCompletionFunc(f.Name, complete) // it fails only for a flag that has one of its own
}

// completeInput offers the pipeline's sources, and after the = the paths that go on from there.
func (p *program) completeInput(_ *cobra.Command, args []string, typed string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
	if source, start, ok := strings.Cut(typed, "="); ok {
		paths, _ := filepath.Glob(start + "*")
		for _, path := range paths {
			offers = append(offers, source+"="+path)
		}
	} else if len(args) > 0 {
		if file, err := p.compile(args[0], true); err == nil {
			for _, source := range file.Sources {
				offers = append(offers, source.Name+"=")
			}
		}
	}
	unsafe := func(offer string) bool { return strings.ContainsFunc(offer, steers) }
	return slices.DeleteFunc(offers, unsafe), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

// completeTable offers the tables of the node that --http or its variable names, if that answers at once.
func (o *httpOptions) completeTable(cmd *cobra.Command, args []string, _ string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) > 0 || readVariables(cmd.Flags()) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
	defer cancel()
	var list web.Stores
	if asker, err := o.asker(); err == nil && asker.get(ctx, "/v1/stores", nil, &list) == nil {
		for _, store := range list.Stores {
			offers = append(offers, printable(store.Name))
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}
