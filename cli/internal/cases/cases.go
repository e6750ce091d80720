// Package cases reads the test cases that are kept beside a pipeline file, and runs them
// on the real tasks, with topics in memory and a clock that stands still.
package cases

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/levada-streams/levada/cli/internal/datafile"
	"github.com/levada-streams/levada/internal/files/rows"
	"github.com/levada-streams/levada/internal/lang/eventtime"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/internal/suggest"
)

// clock is the wall clock of every case: so far ahead that no event time is in the future.
var clock = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

// Case is some input, and what a pipeline must make of it.
type Case struct {
	Name  string
	Where string // as "path:line"

	pipeline     *plan.Job
	input        map[string][]record.Record // by topic
	expect       map[string][]result        // by topic
	views        map[string][]jsonval.Value
	closeWindows bool
	failure      string // a part of the error that must end the job
}

// result is a record of a sink, with its key and value in canonical JSON.
type result struct {
	key, value jsonval.Value
	time       int64  // record.NoTime if any will do
	where      string // of one that is expected
}

// Read returns the cases in the file at path. Its error lists every mistake, as "path:line: what".
func Read(path string, p *plan.Job) ([]Case, error) {
	file, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	list := file.Root().Fields("cases").Need("cases", "a list, each with a name, input and expect")
	var cases []Case
	for _, n := range list.List("a case") {
		fields := n.Fields("name", "input", "expect", "views", "close_windows", "error")
		c := Case{Where: n.Where(), pipeline: p, input: map[string][]record.Record{}, expect: map[string][]result{}, views: map[string][]jsonval.Value{}}
		c.Name, _ = fields.Need("name", "what the case shows").Text()
		c.failure, _ = fields.Get("error").Text()
		c.closeWindows = !fields.Get("close_windows").Exists() || fields.Get("close_windows").Bool()
		for _, source := range fields.Need("input", "the records of each source").Entries() {
			c.readInput(source, filepath.Dir(path))
		}
		topics := fields.Get("expect").Entries()
		for _, topic := range topics {
			c.readExpected(topic)
		}
		for _, view := range fields.Get("views").Entries() {
			c.readView(view)
		}
		if len(topics)+len(c.views) == 0 && !fields.Get("error").Exists() && !fields.Unknown {
			n.Mistake("the case checks nothing: give it expect, with the records of a topic, or error")
		}
		cases = append(cases, c)
	}
	if list.Exists() && len(cases) == 0 {
		list.Mistake("there is no case")
	}
	return cases, file.Err()
}

func (c *Case) readInput(n yamlfile.Node, dir string) {
	var names []string
	for _, s := range c.pipeline.Sources {
		names = append(names, s.Name)
	}
	i := slices.Index(names, n.Name)
	if i < 0 {
		n.Mistake("the pipeline has no source %q%s", n.Name, suggest.Hint(n.Name, names))
		return
	}
	source := c.pipeline.Sources[i]
	convert, topic := source.Converter(clock), source.Topics[0]
	if !n.IsList() && !n.IsMapping() {
		path, ok := n.Text()
		if !ok {
			return
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		err := readFiles(path, c.pipeline.Columns[source.Name], func(_ int, row []byte) error {
			r, err := convert(slices.Clone(row))
			c.input[topic] = append(c.input[topic], r)
			return err
		})
		if err = errors.Join(c.pipeline.CheckFile(source.Name), err); err != nil {
			n.Mistake("%v", err)
		}
		return
	}
	for _, item := range n.List("a record") {
		fields := item.Fields("key", "value", "time", "headers")
		r, err := convert([]byte(needValue(fields).JSON()))
		if err != nil {
			item.Mistake("%v", err)
		}
		if key := fields.Get("key").JSON(); key != jsonval.Null {
			if r.Key, err = source.EncodeKey(key); err != nil {
				item.Mistake("key: %v", err)
			}
		}
		if at := readTime(fields.Get("time")); at != record.NoTime {
			r.Time = at
		}
		for _, header := range fields.Get("headers").Entries() {
			r.Headers = append(r.Headers, record.Header{Key: header.Name, Value: []byte(header.JSON().Text())})
		}
		c.input[topic] = append(c.input[topic], r)
	}
}

// readFiles reads a file, a folder or what a pattern matches.
func readFiles(given string, wanted []rows.Wanted, visit rows.Visit) error {
	var list datafile.List
	if err := list.Add(given); err != nil {
		return err
	}
	entries, o := list.Entries(), rows.Options{Wanted: wanted}
	each := func(read func(*os.File, rows.Options, rows.Visit) error) error {
		for _, e := range entries {
			file, err := os.Open(e.Path)
			if err != nil {
				return err
			}
			options, visit := e.WithFolders(o, func(line int, row []byte) error {
				if err := visit(line, row); err != nil {
					return &rows.Error{Name: e.Path, Line: line, Err: err}
				}
				return nil
			})
			if err := errors.Join(read(file, options, visit), file.Close()); err != nil {
				return err
			}
		}
		return nil
	}
	if len(entries) > 1 {
		o.Kinds = new(rows.Kinds)
		_ = each(func(file *os.File, o rows.Options, _ rows.Visit) error { // reading meets any error again
			datafile.Learn(o.Kinds, file, file.Name(), o)
			return nil
		})
	}
	return each(func(file *os.File, o rows.Options, visit rows.Visit) error {
		return datafile.Read(file, file.Name(), o, visit)
	})
}

func needValue(fields yamlfile.Fields) yamlfile.Node {
	return fields.Need("value", "write a record as {key: …, value: {…}}, with value: null for a tombstone")
}

// sinks returns the topics that a case can expect records in.
func (c *Case) sinks() map[string]plan.Sink {
	sinks := map[string]plan.Sink{}
	if topic := c.pipeline.DeadLetters; topic != "" {
		sinks[topic] = plan.Sink{}
	}
	for _, s := range c.pipeline.Sinks {
		sinks[s.Topic] = s
	}
	return sinks
}

func (c *Case) readExpected(n yamlfile.Node) {
	sinks := c.sinks()
	if _, written := sinks[n.Name]; !written {
		n.Mistake("the pipeline writes no topic %q%s", n.Name, suggest.Hint(n.Name, slices.Sorted(maps.Keys(sinks))))
	}
	c.expect[n.Name] = nil
	for _, item := range n.List("a record") {
		fields := item.Fields("key", "value", "time")
		r := result{value: canonical(needValue(fields).JSON()), time: readTime(fields.Get("time")), where: item.Where()}
		if key := fields.Get("key"); key.Exists() {
			r.key = keyText(key.JSON())
		}
		c.expect[n.Name] = append(c.expect[n.Name], r)
	}
}

func readTime(n yamlfile.Node) int64 {
	if !n.Exists() {
		return record.NoTime
	}
	var ms int64
	times, err := eventtime.NewReader("", time.UTC)
	if err == nil {
		ms, err = times.Read(n.JSON())
	}
	if err != nil {
		n.Mistake("time: %v", err)
	}
	return ms
}
