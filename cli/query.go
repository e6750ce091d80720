package cli

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/web"
)

// queryFlags are passed on as the parameters of the same names, which the node checks.
var queryFlags = [][2]string{
	{"prefix", "only the keys that start with this `TEXT`"},
	{"from", "the first `KEY` of a scan; for one key's windows, the same as --since"},
	{"to", "the last `KEY` of a scan; for one key's windows, the same as --until"},
	{"since", "only the windows that start at this `TIME` or later, or the sessions that last until then"},
	{"until", "only the windows or sessions that start at this `TIME` or earlier"},
	{"as-of", "read a versioned table as it was at this `TIME`"},
	{"max-lag", "let a standby answer that is at most `N` offsets behind"},
}

func (p *program) newQuery() *cobra.Command {
	var node httpOptions
	var reverse, encoded, follow bool
	var limit int
	var form output
	cmd := &cobra.Command{
		Use:   "query [NAME [KEY]]",
		Short: "Print a key or a range of a running job's table",
		Long: `Query asks any node for a key of the table NAME, or with no KEY for all its rows in key order.
For a table with windows it prints each of the key's windows. With no NAME it lists the tables.
Put -- before a KEY that starts with a dash. A TIME is epoch milliseconds, 2026-03-02 or 2026-03-02T09:00:00Z.

The exit code is 3 if there is no such key, and 1 if no answer could be had.`,
		Example: p.examples("query totals /home --http localhost:8080", "query totals --prefix /docs/ --limit 20 --http localhost:8080",
			"query totals /home --follow --http localhost:8080"),
		Args:              takes(0, 2),
		ValidArgsFunction: node.completeTable,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	node.addFlags(flags, askUsage)
	for _, f := range queryFlags {
		flags.String(f[0], "", f[1])
	}
	flags.BoolVar(&reverse, "reverse", false, "go from the last key to the first")
	flags.IntVar(&limit, "limit", 0, "print at most `N` records (default all)")
	flags.BoolVarP(&follow, "follow", "f", false, "go on to print each change that is committed, until interrupted or at --limit")
	flags.BoolVar(&encoded, "base64", false, "KEY is in base64, as a key that is not UTF-8 is printed")
	form.addFlag(flags)

	cmd.RunE = action(func(ctx context.Context, args []string) error {
		asker, err := node.asker()
		switch {
		case err != nil:
			return err
		case limit < 0 || limit == 0 && flags.Changed("limit"):
			return mistakef("--limit must be 1 or more")
		case len(args) == 0 && follow:
			return mistakef("--follow needs the NAME of a table")
		case len(args) == 0:
			return printStores(ctx, form, asker)
		case args[0] == "" || strings.Contains(args[0], "/"):
			return mistakef("%q cannot be a table's name; give NAME and KEY as two arguments", args[0])
		}
		parameters := url.Values{"reverse": {strconv.FormatBool(reverse)}}
		for _, f := range queryFlags {
			parameters.Set(strings.ReplaceAll(f[0], "-", "_"), flags.Lookup(f[0]).Value.String())
		}
		if len(args) == 2 {
			key := []byte(args[1])
			if encoded {
				if key, err = base64.StdEncoding.DecodeString(args[1]); err != nil {
					return mistakef("the key is not base64: %w", err)
				}
			}
			parameters.Set("key", string(key)) // not in the path, which a proxy may tidy
		}
		if follow {
			out := &printer{rowPrinter: form.printer(ctx, shape{columns: recordShape.columns, endless: true})}
			w := &watcher{asker: asker, out: out, name: args[0], parameters: parameters, limit: int64(limit), inJSON: form == "json"}
			return out.end(w.run(ctx))
		}
		out := &printer{rowPrinter: form.printer(ctx, recordShape)}
		return out.end(printRows(ctx, out, asker, args[0], parameters, limit))
	})
	return cmd
}

func printStores(ctx context.Context, form output, asker *asker) error {
	var list web.Stores
	if err := asker.get(ctx, "/v1/stores", nil, &list); err != nil {
		return err
	}
	out := form.plainRows(ctx, "name", "kind")
	for _, store := range list.Stores {
		if err := out.add(jsonval.Quote(store.Name), jsonval.Quote(store.Kind)); err != nil {
			return err
		}
	}
	return out.close()
}

func (p *printer) printAnswer(r web.Record, more ...cell) error {
	p.row = append(p.row[:0], cell{keyColumn, compact(r.Key)}, cell{valueColumn, compact(r.Value)}, cell{timeColumn, number(r.Time)})
	if r.WindowStart != nil && r.WindowEnd != nil {
		p.row = append(p.row,
			cell{column{name: "window_start", role: asPart}, number(*r.WindowStart)},
			cell{column{name: "window_end", role: asPart}, number(*r.WindowEnd)})
	}
	p.printed++
	return p.print(append(p.row, more...))
}

// printRows follows the cursor to the end, or to the limit if that is not 0.
func printRows(ctx context.Context, out *printer, asker *asker, name string, parameters url.Values, limit int) error {
	for printed := 0; limit == 0 || printed < limit; {
		size := web.MaxLimit
		if limit > 0 {
			size = min(size, limit-printed)
		}
		parameters.Set("limit", strconv.Itoa(size))
		var answer struct {
			web.Record
			web.Page
		}
		switch err := asker.get(ctx, "/v1/stores/"+name, parameters, &answer); {
		case err != nil && printed > 0:
			return fmt.Errorf("the scan broke off after %s: %w", count(printed, "record"), err)
		case err != nil:
			return err
		case answer.Key != nil:
			answer.Records = []web.Record{answer.Record}
		case answer.Records == nil:
			return errors.New("the answer has no records; is this a Levada node?")
		}
		for _, r := range answer.Records {
			if err := out.printAnswer(r); err != nil {
				return err
			}
		}
		if err := out.flush(); err != nil || answer.Cursor == nil {
			return err
		}
		printed += len(answer.Records)
		parameters.Set("cursor", *answer.Cursor)
	}
	return nil
}
