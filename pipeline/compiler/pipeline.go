// Package compiler compiles a pipeline file to a topology, through the public DSL.
//
// Every stream and table in it has text keys and JSON values. A kind of step is one
// function, listed in stepKinds, that reads its part of the file and adds its operators.
//
// This package is for Levada's own use, and may change.
package compiler

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/levada-streams/levada/internal/files/rows"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/pipeline/internal/aggregate"
	"github.com/levada-streams/levada/streams"
)

type (
	// Key is a record's key as text, and is absent for Kafka's null.
	Key = streams.Maybe[string]
	// Table is a table of a pipeline, as its sinks and queries see it.
	Table = streams.Table[Key, jsonval.Value]
	// WindowKey is a key in one window.
	WindowKey = streams.Windowed[Key]
	// Windows is a windowed table of a pipeline.
	Windows = streams.Table[WindowKey, jsonval.Value]

	stream = streams.Stream[Key, jsonval.Value]
	event  = streams.Record[Key, jsonval.Value]
)

// Pipeline is a compiled file.
type Pipeline struct {
	App      string
	Topology *streams.Topology
	Sources  []Source
	Sinks    []Sink // one for each topic
	// DeadLetters is the topic for failed records, if there is one.
	DeadLetters string
	// Tables has each source and step that has a name and is a table, and Windows each
	// that is a windowed table, for streams.Query.
	Tables  map[string]streams.Queryable[Key, jsonval.Value]
	Windows map[string]Windows
	// Columns has for each source the fields of its values that expressions are certain to read.
	Columns map[string][]rows.Wanted
	// Warnings point at what is allowed but hardly meant, each as "path:line: what".
	Warnings []string

	registered []*registered    // those that wait for UseRegistry
	needsTime  map[string]error // by source
}

// Load compiles the file at path. Its error lists every mistake, one a line, as "path:line: what".
func Load(path string, functions ...userfunc.Definition) (*Pipeline, error) {
	return load(path, false, functions)
}

// LoadForFiles is Load for a run on files, which are read from their first row whatever start says.
// A table without a time is read before any stream.
func LoadForFiles(path string, functions ...userfunc.Definition) (*Pipeline, error) {
	return load(path, true, functions)
}

func load(path string, onFiles bool, definitions []userfunc.Definition) (*Pipeline, error) {
	functions, err := expression.NewFunctions(definitions...)
	if err != nil {
		return nil, err
	}
	file, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	c := &compiler{
		Pipeline: &Pipeline{
			Topology: streams.NewTopology(), Tables: map[string]streams.Queryable[Key, jsonval.Value]{}, Windows: map[string]Windows{},
			Columns: map[string][]rows.Wanted{}, needsTime: map[string]error{},
		},
		onFiles: onFiles, functions: functions, flows: map[string]*flow{}, unnamed: map[string]yamlfile.Node{},
	}
	c.compile(file.Root().Fields("app", "sources", "steps", "on_error", "idle_after", "advance_when_idle", "max_future", "retire"))
	if err := file.Err(); err != nil {
		return nil, err
	}
	// Only now, because a topology with steps missing has mistakes that are not the user's.
	if err := c.seal(); err != nil {
		return nil, err
	}
	c.list()
	return c.Pipeline, nil
}

// list has queries by name see the tables as sinks do, and not the working state in their stores.
func (c *compiler) list() {
	tables := map[string]any{}
	for name, table := range c.Tables {
		tables[name] = table
	}
	for name, windows := range c.Windows {
		tables[name] = windows
	}
	graph.ListOnly(c.Topology, tables)
}

// compiler carries on past a mistake, so as to find them all. Its topology is then never run.
type compiler struct {
	*Pipeline
	flows map[string]*flow // by the name of their source or step
	all   []*flow          // in the file's order
	ahead []string         // the names of all steps, to explain a reference to a later one

	onFiles     bool
	functions   expression.Functions
	stores      []*store
	expressions []string
	unnamed     map[string]yamlfile.Node // the joins that have no name, by the one that they were given
}

func (c *compiler) compile(top yamlfile.Fields) {
	streams.Register(c.Topology, jsonValues)
	streams.Register(c.Topology, aggregate.Serde())
	streams.Register(c.Topology, taggedSerde(jsonValues))
	streams.Register(c.Topology, taggedSerde(taggedSerde(jsonValues)))
	streams.Register(c.Topology, taggedSerde(aggregate.Serde()))
	registerSingles(c.Topology)
	c.App = checkedName(top.Need("app", "the job's name, which its topics and offsets are kept under"))
	c.readSettings(top)

	sources := top.Need("sources", "the topics to read, as in sources: {clicks: {}}")
	entries := sources.Entries()
	if sources.Exists() && len(entries) == 0 {
		sources.Mistake("sources must name a topic to read, as in sources: {clicks: {}}")
	}
	steps := c.readSteps(top.Get("steps").List("a step"))
	for _, n := range entries {
		c.addSource(n, readByLatest(n.Name, steps))
	}
	c.addSteps(steps)
	c.retire(top.Get("retire"))
	for _, s := range c.stores {
		s.configure(c.Topology)
	}

	for _, f := range c.all {
		if !f.used && !f.queryable {
			c.warn(f.at, "nothing uses the result of "+f.at.Name+": add a step such as to: TOPIC")
		}
	}
}

func (c *compiler) warn(at yamlfile.Node, what string) {
	c.Warnings = append(c.Warnings, at.Where()+": "+what)
}

var (
	namePattern  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,119}$`)
	topicPattern = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
)

// checkedName reads a name that will be part of the names of topics and files.
func checkedName(n yamlfile.Node) string {
	name, ok := n.Text()
	if ok {
		checkName(n, name)
	}
	return name
}

func checkName(at yamlfile.Node, name string) {
	if err := CheckName(name); err != nil {
		at.Mistake("%v", err)
	}
}

// CheckName returns an error for what cannot be the name of a job or a step.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q cannot be a name: use 1 to 120 letters, digits, '.', '_' and '-', starting with a letter or digit", name)
	}
	return nil
}

func checkedTopic(n yamlfile.Node) string {
	topic, ok := n.Text()
	if ok && (!topicPattern.MatchString(topic) || strings.Trim(topic, ".") == "") {
		n.Mistake("%q cannot be a topic's name: use 1 to 249 letters, digits, '.', '_' and '-'", topic)
	}
	return topic
}
