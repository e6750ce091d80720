package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/levada-streams/levada/actors"
)

func (p *program) newStatus() *cobra.Command {
	var node httpOptions
	form := statusOutput("table")
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show a running job's nodes and tasks",
		Long: `Status asks any node about the whole cluster: where each task is, how far behind, and why it waits.
The exit code is 0 whenever the node answers, however the job is doing.`,
		Example: p.examples("status --http localhost:8080"),
		Args:    takes(0, 0),
		RunE: action(func(ctx context.Context, _ []string) error {
			asker, err := node.asker()
			if err != nil {
				return err
			}
			var text json.RawMessage // so that a newer node's fields pass
			if err := asker.get(ctx, "/v1/status", nil, &text); err != nil {
				return err
			}
			var status actors.Status
			if json.Unmarshal(text, &status) != nil || len(status.Nodes) == 0 {
				return fmt.Errorf("%s does not answer as a Levada node: %.100q", asker.base.Host, text)
			}
			if form == "json" {
				return newLineEncoder(os.Stdout).Encode(text)
			}
			return printStatus(os.Stdout, status)
		}),
	}
	node.addFlags(cmd.Flags(), askUsage)
	cmd.Flags().VarP(&form, "output", "o", "print a table for people, or the answer of /v1/status")
	return cmd
}

func printStatus(out io.Writer, s actors.Status) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			if cells[i] = printable(cell); cell == "" {
				cells[i] = "-"
			}
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) // to memory
	}
	fmt.Fprintf(&text, "%s: %s\n\n", printable(s.App), count(len(s.Nodes), "node"))
	row("NODE", "ADDRESS", "ZONE", "STATE", "WAITING")
	for _, n := range s.Nodes {
		if n.Assigner {
			n.State += ", assigner"
		}
		row(n.Node, n.Address, n.Zone, n.State, n.Waiting)
	}
	if len(s.Tasks) > 0 {
		_, _ = fmt.Fprintln(table)
		row("STAGE", "PARTITION", "NODE", "PHASE", "LAG", "EVENT TIME", "LATE", "MISSED", "RESTARTS", "WAITING")
	}
	for _, t := range s.Tasks {
		var lag, at string
		if t.Lag >= 0 {
			lag = strconv.FormatInt(t.Lag, 10)
		}
		if !t.Time.IsZero() {
			at = t.Time.Format(time.RFC3339)
		}
		if t.Phase == "restoring" || t.Phase == "standby" && t.Restored < 1 {
			t.Phase += fmt.Sprintf(" %d%%", int(100*t.Restored))
		}
		row(t.Stage, strconv.Itoa(int(t.Partition)), t.Node, t.Phase, lag, at,
			strconv.FormatInt(t.Late, 10), strconv.FormatInt(t.Missed, 10), strconv.Itoa(t.Restarts), t.Waiting)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// statusOutput is output without CSV, since a status is not one list of rows.
type statusOutput string

func (o *statusOutput) Type() string   { return "json|table" }
func (o *statusOutput) String() string { return string(*o) }

func (o *statusOutput) Set(text string) error {
	if text != "json" && text != "table" {
		return errors.New("give json or table")
	}
	*o = statusOutput(text)
	return nil
}
