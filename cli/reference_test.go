package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/tools/promise"
)

// flagGroup is a set of flags that several commands take, and that the page gives once.
type flagGroup struct {
	title string
	flags []*pflag.Flag
}

func newFlagGroup(title string, add func(*pflag.FlagSet)) flagGroup {
	set := &pflag.FlagSet{}
	add(set)
	// Each command has its own help for --brokers.
	return flagGroup{title, slices.DeleteFunc(flagsIn(set), func(f *pflag.Flag) bool { return f.Name == "brokers" })}
}

func flagsIn(set *pflag.FlagSet) (flags []*pflag.Flag) {
	set.VisitAll(func(f *pflag.Flag) { flags = append(flags, f) })
	return flags
}

// takeFrom returns a command's flags without those of the group, if it has them all.
func (g flagGroup) takeFrom(flags []*pflag.Flag) (rest []*pflag.Flag, took bool) {
	rest = slices.DeleteFunc(slices.Clone(flags), func(f *pflag.Flag) bool {
		return slices.ContainsFunc(g.flags, func(shared *pflag.Flag) bool { return flagRow(shared) == flagRow(f) })
	})
	if len(flags)-len(rest) < len(g.flags) {
		return flags, false
	}
	return rest, true
}

func TestPromisedCommandsAreInTheManual(t *testing.T) {
	root := (&program{name: "levada"}).newRoot()
	groups := []flagGroup{
		newFlagGroup("Connecting to Kafka", func(s *pflag.FlagSet) { new(kafkaOptions).addFlags(s, "") }),
		newFlagGroup("Connecting to a schema registry", new(registryOptions).addFlags),
		newFlagGroup("Reading data files", new(loadOptions).addReadFlags),
		newFlagGroup("Creating topics", func(s *pflag.FlagSet) { addTopicFlags(s, new(actors.Config)) }),
		newFlagGroup("Keeping state", func(s *pflag.FlagSet) { addKeepFlag(s, new([]string)) }),
		newFlagGroup("Rebuilding state", func(s *pflag.FlagSet) { addRebuildFlags(s, new(actors.Config)) }),
	}
	page := "\n## All commands\n\n| Command | What it does |\n|---|---|\n"
	for _, cmd := range root.Commands() {
		page += fmt.Sprintf("| [`%s`](#levada-%[1]s) | %s |\n", cmd.Name(), markdown(cmd.Short))
	}
	for _, cmd := range root.Commands() {
		page += commandSection(cmd, groups)
	}
	page += "\n## Shared flags\n\nEvery command takes these two.\n" + flagTable(flagsIn(root.PersistentFlags()))
	for _, g := range groups {
		page += "\n### " + g.title + "\n" + flagTable(g.flags)
	}
	promise.CheckPage(t, "reference/commands.md", page)
}

// commandSection fences its examples as text, since TestManual would run a block of sh.
func commandSection(cmd *cobra.Command, groups []flagGroup) string {
	flags := flagsIn(cmd.Flags())
	text := fmt.Sprintf("\n### levada %s\n\n`levada %s`\n", cmd.Name(), cmd.Use)
	for paragraph := range strings.SplitSeq(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n") {
		if strings.HasPrefix(paragraph, "  ") {
			text += textBlock(paragraph)
		} else {
			text += "\n" + markdown(paragraph) + "\n"
		}
	}
	var links []string
	for _, g := range groups {
		if rest, took := g.takeFrom(flags); took {
			title := strings.ToLower(g.title[:1]) + g.title[1:]
			flags, links = rest, append(links, fmt.Sprintf("[%s](#%s)", title, strings.ToLower(strings.ReplaceAll(title, " ", "-"))))
		}
	}
	text += textBlock(cmd.Example) + flagTable(flags)
	if len(links) > 0 {
		text += "\nIt also takes the shared flags for " + strings.Join(links, ", ") + ".\n"
	}
	return text
}

func textBlock(indented string) string {
	return "\n```text" + strings.ReplaceAll("\n"+indented, "\n  ", "\n") + "\n```\n"
}

func flagTable(flags []*pflag.Flag) string {
	if len(flags) == 0 {
		return ""
	}
	table := "\n| Flag | Meaning |\n|---|---|\n"
	for _, f := range flags {
		table += flagRow(f)
	}
	return table
}

func flagRow(f *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(f)
	if value != "" && f.NoOptDefVal != "" {
		value = "[" + value + "]"
	}
	form := strings.TrimSpace("--" + f.Name + " " + value)
	if f.Shorthand != "" {
		form = "-" + f.Shorthand + ", " + form
	}
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	return fmt.Sprintf("| `%s` | %s |\n", strings.ReplaceAll(form, "|", `\|`), strings.ReplaceAll(markdown(usage), "|", `\|`))
}

// literal finds what help means letter for letter: flags, variables, patterns and JSON.
var literal = regexp.MustCompile(`--[a-z0-9-]*|\b[A-Z]+(_[A-Z]+)+\b|'\S*\*\S*'|{\S*}`)

func markdown(help string) string { return literal.ReplaceAllString(help, "`$0`") }

func TestPromisedMetricsAreInTheManual(t *testing.T) {
	t.Parallel()
	// A metric's description lacks its type, which only a scrape shows.
	node := levada("run", clicks, "--input", "clicks="+clicksFile, "--serve").start(t)
	node.says("serving queries")
	status, scraped := fetchRoute(t, node.servesOn(), "/metrics", "")
	equal(t, status, http.StatusOK)
	types := map[string]string{}
	for _, m := range regexp.MustCompile(`(?m)^# TYPE (\w+) (\w+)$`).FindAllStringSubmatch(scraped, -1) {
		types[m[1]] = m[2]
	}

	var rows []string
	for _, m := range describeMetrics(t, clicksApp(t)) {
		if types[m.name] == "" && strings.HasSuffix(m.name, "_total") {
			t.Errorf("the scrape lacks the counter %s", m.name)
		}
		kind := cmp.Or(types[m.name], "gauge") // some have a value only while a task is in a certain phase
		labels := regexp.MustCompile(`\w+`).ReplaceAllString(strings.Join(m.labels, ", "), "`$0`")
		rows = append(rows, fmt.Sprintf("| `%s` | %s | %s | %s |\n", m.name, kind, labels, m.help))
	}
	slices.Sort(rows)
	promise.CheckPage(t, "reference/metrics.md", "\n| Name | Type | Labels | Meaning |\n|---|---|---|---|\n"+strings.Join(rows, ""))
}
