package cli

import (
	"slices"

	"github.com/levada-streams/levada/internal/files/rows"
	"github.com/levada-streams/levada/internal/plan"
	sqlcompiler "github.com/levada-streams/levada/sql/compiler"
)

// pruner compiles a query on the first rows of a file, so that the columns which it does not read need not be loaded.
type pruner struct {
	parse   func() (*sqlcompiler.Script, error)
	leftOut []string
}

// unread returns those of some columns that the query reads of no input. That is none unless it compiles with
// the inputs so far: it may need another, or types that later rows will show.
func (p *pruner) unread(inputs []sqlcompiler.Input, columns []string) []string {
	script, err := p.parse()
	if err != nil {
		return nil
	}
	job, _, err := script.Compile(inputs...)
	if err != nil {
		return nil
	}
	unread := slices.DeleteFunc(columns, func(column string) bool { return reads(job, column) })
	p.leftOut = append(p.leftOut, unread...)
	return unread
}

// check keeps a column that was left out from being taken for null, should the final types make the query read it.
func (p *pruner) check(job *plan.Job) error {
	if i := slices.IndexFunc(p.leftOut, func(column string) bool { return reads(job, column) }); i >= 0 {
		return mistakef("whether the query reads column %q depends on types that the first rows do not show: state them with CREATE SOURCE", p.leftOut[i])
	}
	return nil
}

func reads(job *plan.Job, column string) bool {
	for _, wanted := range job.Columns {
		if slices.ContainsFunc(wanted, func(w rows.Wanted) bool { return w.Name == column }) {
			return true
		}
	}
	return false
}
