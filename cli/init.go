package cli

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"

	"github.com/spf13/cobra"
	"golang.org/x/text/unicode/norm"
)

// starters has the sample data, and a folder of templates for each language.
//
//go:embed starter
var starters embed.FS

func (p *program) newInit() *cobra.Command {
	lang := language("sql")
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a small working job to start from, with its data and its test",
		Long: `Init writes a job that adds up the paid orders of each customer, a file of orders and a test, and prints the
commands to run next. The job is named after the folder DIR, which is created if need be; the default is the
current one. If any of the files exists already, init writes nothing.`,
		Example:           p.examples("init shop", "init shop --language go"),
		Args:              takes(0, 1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: action(func(_ context.Context, args []string) error {
			if len(args) == 0 {
				args = []string{"."}
			}
			return p.writeStarter(filepath.Clean(args[0]), lang)
		}),
	}
	cmd.Flags().Var(&lang, "language", "write the job in SQL, as a pipeline file, or as a Go module")
	return cmd
}

// language names a folder of starters.
type language string

func (l *language) Type() string   { return "sql|pipeline|go" }
func (l *language) String() string { return string(*l) }

func (l *language) Set(text string) error {
	if text != "sql" && text != "pipeline" && text != "go" {
		return errors.New("give sql, pipeline or go")
	}
	*l = language(text)
	return nil
}

func (p *program) writeStarter(dir string, lang language) error {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	s := starter{Name: jobName(filepath.Base(absolute)), Release: levadaRelease()}
	files, err := s.files(dir, lang)
	if err != nil {
		return err
	}
	if err := createAll(dir, files); err != nil {
		return mistakef("%w; nothing was written", err)
	}
	report := "Wrote the job " + s.Name + ":\n"
	for _, f := range files {
		report += "  " + printable(f.path) + "\n"
	}
	report += "\nTest it, and run it on the sample orders:\n"
	for _, command := range p.nextCommands(dir, lang) {
		report += "  " + printable(command) + "\n"
	}
	_, err = fmt.Print(report)
	return err
}

var (
	accents    = regexp.MustCompile(`\p{Mn}`)
	notInNames = regexp.MustCompile(`[^\w.-]+`)
)

// jobName makes a folder's name into one that plan.CheckName takes.
func jobName(folder string) string {
	name := accents.ReplaceAllString(norm.NFD.String(folder), "")
	name = strings.Trim(notInNames.ReplaceAllString(name, "-"), "._-")
	return cmp.Or(name[:min(len(name), 120)], "job")
}

// starter is what the templates are filled with.
type starter struct {
	Name    string
	Release string // of Levada; if it is empty, go mod tidy picks one
}

type newFile struct {
	path string
	text []byte
}

func (s starter) files(dir string, lang language) (files []newFile, _ error) {
	templates, err := fs.Glob(starters, "starter/"+string(lang)+"/*.tmpl")
	if err != nil {
		return nil, err
	}
	for _, source := range append(templates, "starter/orders.csv") {
		t, err := template.ParseFS(starters, source)
		if err != nil {
			return nil, err
		}
		var text bytes.Buffer
		if err := t.Execute(&text, s); err != nil {
			return nil, err
		}
		files = append(files, newFile{filepath.Join(dir, strings.TrimSuffix(t.Name(), ".tmpl")), text.Bytes()})
	}
	return files, nil
}

// createAll writes all of the files or none, and replaces nothing.
func createAll(dir string, files []newFile) (err error) {
	for _, f := range files {
		if _, err := os.Lstat(f.path); err == nil {
			return fmt.Errorf("%s exists already, so name another folder", f.path)
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, f := range files {
		var out *os.File
		if out, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
			return err
		}
		defer func() {
			if err != nil {
				err = errors.Join(err, os.Remove(f.path))
			}
		}()
		_, err = out.Write(f.text)
		if err = cmp.Or(err, out.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (p *program) nextCommands(dir string, lang language) []string {
	if lang != "go" {
		job := shellPath(dir, map[language]string{"sql": "job.sql", "pipeline": "job.yaml"}[lang])
		return []string{
			p.name + " test " + job,
			p.name + " run " + job + " --input orders=" + shellPath(dir, "orders.csv") + " --final --output table",
		}
	}
	// The port is not Kafka's own, so that the sample orders never go to a broker that the user has running.
	const broker = "localhost:9192"
	var commands []string
	if dir != "." {
		commands = append(commands, "cd "+shellPath(dir))
	}
	return append(commands,
		"go mod tidy",
		"go test",
		"go build",
		"./job broker --listen "+broker+" &",
		"./job produce orders orders.csv --brokers "+broker,
		"./job run --state-dir state --until-end --brokers "+broker,
		"./job consume totals --until-end --final --output table --brokers "+broker,
	)
}

var plainPath = regexp.MustCompile(`^[\w./-]+$`)

// shellPath joins a path, and spells it so that it can be pasted into a shell as an argument.
func shellPath(parts ...string) string {
	path := filepath.ToSlash(filepath.Join(parts...))
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if plainPath.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
