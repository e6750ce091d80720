package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/option"
	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/pipeline/compiler"
	sqlcompiler "github.com/levada-streams/levada/sql/compiler"
)

// An Option of [Main] is made by [Job] or by pipeline.Func.
type Option = option.Option

// program is the command as the options of Main make it.
type program struct {
	name      string // in help and messages
	functions []userfunc.Definition
	job       *goJob // nil if it runs pipeline files
}

// newProgram gives the program its name even if the options are wrong, for the message that says so.
func newProgram(options ...Option) (*program, error) {
	p := &program{name: "levada"}
	if len(options) > 0 {
		p.name = strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
	}
	for _, o := range options {
		switch o := o.(type) {
		case userfunc.Definition:
			p.functions = append(p.functions, o)
		case *goJob:
			if p.job != nil {
				return p, errors.New("cli.Job is given twice: a program has one job, so choose before calling cli.Main")
			}
			p.job = o
		default:
			return p, errors.New("an option of cli.Main is neither from cli.Job nor from pipeline.Func")
		}
	}
	_, err := expression.NewFunctions(p.functions...)
	return p, err
}

// examples gives a command's examples, each as the arguments of this program. FILE is a pipeline file, if it takes one.
func (p *program) examples(calls ...string) string {
	file := " clicks.yaml"
	if p.job != nil {
		file = ""
	}
	lines := make([]string, len(calls))
	for i, call := range calls {
		lines[i] = "  " + p.name + " " + strings.Replace(call, " FILE", file, 1)
	}
	return strings.Join(lines, "\n")
}

// compile reads a pipeline file or a file of SQL, with the program's functions.
func (p *program) compile(path string, onFiles bool) (*plan.Job, error) {
	switch isSQL := sqlcompiler.IsSQL(path); {
	case isSQL && onFiles:
		return sqlcompiler.LoadForFiles(path, p.functions...)
	case isSQL:
		return sqlcompiler.Load(path, p.functions...)
	case onFiles:
		return compiler.LoadForFiles(path, p.functions...)
	}
	return compiler.Load(path, p.functions...)
}

// loadPipeline is compile for a command, and prints the warnings.
func (p *program) loadPipeline(path string, onFiles bool) (*plan.Job, error) {
	file, err := p.compile(path, onFiles)
	if err != nil && sqlcompiler.IsSQL(path) {
		return nil, mistakef("the SQL cannot be run:\n%w", err)
	} else if err != nil {
		return nil, mistakef("the pipeline file cannot be run:\n%w", err)
	}
	for _, warning := range file.Warnings {
		say("%s", warning)
	}
	return file, nil
}
