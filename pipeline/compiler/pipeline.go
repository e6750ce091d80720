// Package compiler reads a pipeline file into a plan.
//
// A kind of step is one function, listed in stepKinds, that reads its part of the file, notes its mistakes, and adds its node.
//
// This package is for Levada's own use, and may change.
package compiler

import (
	"cmp"

	"github.com/levada-streams/levada/internal/files/rows"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/streams/postgres/pgsink"
)

// Load compiles the file at path. Its error lists every mistake, one a line, as "path:line: what".
func Load(path string, functions ...userfunc.Definition) (*plan.Job, error) {
	return load(path, false, functions)
}

// LoadForFiles is Load for a run on files, which are read from their first row whatever start says.
// A table without a time is read before any stream.
func LoadForFiles(path string, functions ...userfunc.Definition) (*plan.Job, error) {
	return load(path, true, functions)
}

func load(path string, onFiles bool, definitions []userfunc.Definition) (*plan.Job, error) {
	functions, err := expression.NewFunctions(definitions...)
	if err != nil {
		return nil, err
	}
	file, err := yamlfile.Read(path)
	if err != nil {
		return nil, pgsink.HideURLs(err)
	}
	return build(file, onFiles, functions, plan.Evidence{})
}

func build(file *yamlfile.File, onFiles bool, functions expression.Functions, evidence plan.Evidence) (*plan.Job, error) {
	c := &compiler{
		onFiles: onFiles, functions: functions, evidence: evidence, typeCheck: typeCheck{named: map[string]bool{}},
		flows: map[string]*flow{}, unnamed: map[string]yamlfile.Node{}, columns: map[string][]rows.Wanted{},
	}
	c.compile(file.Root().Fields("app", "sources", "steps", "on_error", "idle_after", "advance_when_idle", "max_future", "retire"))
	if err := cmp.Or(c.registryErr, file.Err()); err != nil {
		return nil, pgsink.HideURLs(err)
	}
	c.plan.OnFiles, c.plan.CallsGo = onFiles, len(functions) > 0
	job, err := c.plan.Lower()
	if err != nil {
		return nil, err
	}
	job.Columns, job.Warnings = c.columns, append(c.doubts, c.warnings()...)
	job.Recheck = func(e plan.Evidence) (*plan.Job, error) { return build(file, onFiles, functions, e) }
	return job, nil
}

// compiler carries on past a mistake, so as to find them all.
type compiler struct {
	plan  plan.Plan
	flows map[string]*flow // by the name of their source or step
	all   []*flow          // in the file's order
	ahead []string         // the names of all steps, to explain a reference to a later one

	onFiles   bool
	functions expression.Functions
	stores    []*store
	columns   map[string][]rows.Wanted
	unnamed   map[string]yamlfile.Node // the joins that have no name, by the one that they were given

	typeCheck
	evidence    plan.Evidence
	registryErr error
}

func (c *compiler) compile(top yamlfile.Fields) {
	c.plan.App = checkedName(top.Need("app", "the job's name, which its topics and offsets are kept under"))
	c.readSettings(top)

	sources := top.Need("sources", "the topics to read, as in sources: {clicks: {}}")
	entries := sources.Entries()
	if sources.Exists() && len(entries) == 0 {
		sources.Mistake("sources must name a topic to read, as in sources: {clicks: {}}")
	}
	steps := c.readSteps(top.Get("steps").List("a step"))
	for _, n := range entries {
		c.addSource(n)
	}
	c.addSteps(steps)
	c.judgeFields()
	c.retire(top.Get("retire"))
	for _, s := range c.stores {
		s.readTTL()
	}
}

func (c *compiler) warnings() (all []string) {
	for _, f := range c.all {
		if queryable := f.Name != "" && f.Shape != plan.IsStream; !f.used && !queryable {
			all = append(all, f.at.Where()+": nothing uses the result of "+f.at.Name+": add a step such as to: TOPIC")
		}
	}
	return all
}
