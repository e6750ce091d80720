package cli

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/levada-streams/levada/cli/internal/cases"
	sqlcompiler "github.com/levada-streams/levada/sql/compiler"
)

func (p *program) newTest() *cobra.Command {
	var only string
	cmd := &cobra.Command{
		Use:   "test [FILE|FOLDER]...",
		Short: "Run the test cases that are kept beside a pipeline file or a file of SQL",
		Long: `Test runs the cases in NAME.test.yaml on NAME.yaml or NAME.sql, with no broker, and shows what differs.
Name either file, or a folder to search with all below it; the default is the current one.
A file of cases looks like this:

  cases:
    - name: a click is counted
      input:
        clicks:                  # a source's records, or the path of a data file
          - {key: ana, value: {page: /home}, time: 2026-03-02T09:00:00Z}
      expect:
        page-totals:             # all that a topic receives, in order
          - {key: /home, value: {clicks: 1}}
      views:
        totals:                  # all the rows that a view ends with, in any order
          - {page: /home, clicks: 1}`,
		Example: p.examples("test FILE", "test pipelines/ --case crawler"),
		RunE: action(func(ctx context.Context, args []string) error {
			all, err := p.readCases(args)
			if err != nil {
				return err
			}
			return runCases(ctx, all, only)
		}),
	}
	cmd.Flags().StringVar(&only, "case", "", "run only the cases whose name has this `TEXT`")
	return cmd
}

// casePaths returns a pipeline and its file of cases, given either. isCases says that it was given the second.
func casePaths(path string) (pipelinePath, casesPath string, isCases bool) {
	extension := filepath.Ext(path)
	stem, isCases := strings.CutSuffix(strings.TrimSuffix(path, extension), ".test")
	if sqlcompiler.IsSQL(path) {
		return path, strings.TrimSuffix(path, extension) + ".test.yaml", false
	}
	if pipelinePath = stem + extension; isCases && !exists(pipelinePath) && exists(stem+".sql") {
		pipelinePath = stem + ".sql"
	}
	return pipelinePath, stem + ".test" + extension, isCases && (extension == ".yaml" || extension == ".yml")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// findCases replaces each folder with the files of cases in it, leaving out hidden folders.
func (p *program) findCases(args []string) (paths []string, err error) {
	if len(args) == 0 {
		args = []string{"."}
	}
	for _, arg := range args {
		if info, err := os.Stat(arg); err != nil {
			return nil, mistake{err}
		} else if !info.IsDir() {
			paths = append(paths, arg)
			continue
		}
		before := len(paths)
		err := fs.WalkDir(os.DirFS(arg), ".", func(path string, entry fs.DirEntry, err error) error {
			if _, _, isCases := casePaths(path); isCases {
				paths = append(paths, filepath.Join(arg, path))
			} else if err == nil && entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), ".") {
				return fs.SkipDir
			}
			return err
		})
		if err != nil {
			return nil, mistakef("%s: %w", arg, err)
		} else if len(paths) == before {
			return nil, mistakef("the folder %s has no file NAME.test.yaml; see %s test --help", arg, p.name)
		}
	}
	return paths, nil
}

func (p *program) readCases(args []string) (all []cases.Case, err error) {
	paths, err := p.findCases(args)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		pipelinePath, casesPath, _ := casePaths(path)
		file, err := p.loadPipeline(pipelinePath, true)
		if err != nil {
			return nil, err
		}
		more, err := cases.Read(casesPath, file)
		if os.IsNotExist(err) {
			return nil, mistakef("%s has no cases: write them in %s; see %s test --help", pipelinePath, casesPath, p.name)
		} else if err != nil {
			return nil, mistakef("the cases cannot be run:\n%w", err)
		}
		all = append(all, more...)
	}
	return all, nil
}

func runCases(ctx context.Context, all []cases.Case, only string) error {
	var ran, failed int
	for _, c := range all {
		if !strings.Contains(c.Name, only) {
			continue
		}
		differences, err := c.Run(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", c.Where, err)
		}
		report := "ok    "
		if ran++; len(differences) > 0 {
			report = "FAIL  "
			failed++
		}
		report += printable(c.Where + ": " + c.Name)
		for _, line := range differences {
			report += "\n      " + printable(line)
		}
		if _, err := fmt.Println(report); err != nil && !outputClosed(err) { // a closed output must not pass for success
			return err
		}
	}
	switch {
	case ran == 0:
		return mistakef("--case: no case has %q in its name", only)
	case failed > 0:
		return fmt.Errorf("%d of %s failed", failed, count(ran, "case"))
	}
	say("%s passed", count(ran, "case"))
	return nil
}
