package streams

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
)

// Topology is a job's operators. Building one never panics: mistakes are collected, each with
// its file and line, and Validate returns them all. Do not change a topology that is running.
type Topology struct {
	graph    graph.Graph
	mistakes []error
	// checks find the mistakes that depend on calls that may come later, such as Configure.
	checks []func() error

	names      map[string]string // where each name was first used
	configured map[string]configured
	awaiting   map[string][]func() // what to do when a name is configured
	makers     map[*graph.Node]*maker
	collectors map[string]graph.Collector // by the name of their operator
	pasts      map[*graph.Store]*past
	serdes     map[reflect.Type]*codec
	defaulted  map[reflect.Type]string // where a type first got its default serde

	step, where string // set by Label
	stray       bool   // it only takes what is built on a zero stream or table
}

// NewTopology returns an empty topology.
func NewTopology() *Topology {
	t := &Topology{
		names: map[string]string{}, configured: map[string]configured{}, awaiting: map[string][]func(){},
		serdes: map[reflect.Type]*codec{}, defaulted: map[reflect.Type]string{},
		makers: map[*graph.Node]*maker{}, pasts: map[*graph.Store]*past{}, collectors: map[string]graph.Collector{},
	}
	t.graph.NeedsEveryUpdate = func(n *graph.Node) bool { return t.needsEveryUpdate(n, false) }
	t.graph.Program = thisProgram
	t.OnError(nil)
	t.ConfigureTime(TimeOptions{})
	return t
}

func init() {
	graph.Of = func(topology any) (*graph.Graph, error) {
		t, _ := topology.(*Topology)
		if t == nil {
			return nil, errors.New("the topology is nil")
		}
		return &t.graph, t.Validate()
	}
	graph.CodecOf = func(topology, topic any) graph.TopicCodec {
		t, _ := topology.(*Topology)
		typed, _ := topic.(interface{ erased() *anyTopic })
		return typed.erased().codecIn(t)
	}
}

// Validate returns every mistake in the topology, one a line.
func (t *Topology) Validate() error {
	errs := slices.Concat(t.mistakes, t.unknownNames(), t.checkTTLs(), t.graph.Check())
	for _, check := range t.checks {
		errs = append(errs, check())
	}
	return errors.Join(errs...)
}

// Label names the operators that are added from now on, for programs that build a topology from
// some other description. Record errors call them step, and mistakes place them at where.
// Empty strings go back to the operator's own name and the caller's line.
func (t *Topology) Label(step, where string) { t.step, t.where = step, where }

// Retire lets the job start although state of these names is no longer part of it. Their topics are left as they are.
func (t *Topology) Retire(names ...string) { t.graph.Retired = append(t.graph.Retired, names...) }

// caller returns the file and line of the user's call into this package, or into package stats.
func (t *Topology) caller() string {
	if t.where != "" {
		return t.where
	}
	var pcs [32]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs[:])])
	own, _ := frames.Next()
	for {
		frame, more := frames.Next()
		if !more || strings.TrimSuffix(path.Dir(frame.File), "/stats") != path.Dir(own.File) || strings.HasSuffix(frame.File, "_test.go") {
			return fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
		}
	}
}

func (t *Topology) mistake(format string, args ...any) {
	err := fmt.Errorf("%s: %s", t.caller(), fmt.Sprintf(format, args...))
	if !slices.ContainsFunc(t.mistakes, func(e error) bool { return e.Error() == err.Error() }) {
		t.mistakes = append(t.mistakes, err)
	}
}

// need notes a mistake if an operator was given a nil function.
func (t *Topology) need(op string, isNil bool) {
	if isNil {
		t.mistake("%s was given a nil function", op)
	}
}

// millis returns a duration that name was given, and notes a mistake rather than round it.
func (t *Topology) millis(name, what string, d time.Duration) int64 {
	if d%time.Millisecond != 0 {
		t.mistake("the %s of %q is %v, which is not a whole number of milliseconds", what, name, d)
	}
	return d.Milliseconds()
}

var (
	topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
	stateName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,119}$`)
)

func (t *Topology) checkTopic(name string) {
	if !topicName.MatchString(name) || name == "." || name == ".." {
		t.mistake("%q cannot be a topic's name; use 1 to 249 letters, digits, '.', '_' and '-'", name)
	}
}

// claim reserves a user's name for one operator's stores and topics.
func (t *Topology) claim(name string) {
	if !stateName.MatchString(name) {
		t.mistake("%q cannot be a name; use 1 to 120 letters, digits, '.', '_' and '-', starting with a letter or digit", name)
		return
	}
	// Kafka confuses '.' with '_', and some file systems one case with the other.
	folded := strings.ToLower(strings.ReplaceAll(name, ".", "_"))
	if first, used := t.names[folded]; used {
		t.mistake("the name %q is already used at %s", name, first)
		return
	}
	t.names[folded] = t.caller()
}

// add completes n and puts it in the graph.
func (t *Topology) add(n *graph.Node) *graph.Node {
	n.Where, n.Owner = t.caller(), t
	switch {
	case t.step != "":
		n.Step = t.step
	case n.Name != "":
		n.Step = n.Name
	default:
		n.Step = n.Op + " at " + n.Where
	}
	n.Parents, n.Lookups = t.own(n.Parents), t.own(n.Lookups)
	t.graph.Add(n)
	return n
}

// own leaves out the foreign outlets. It loops by itself, as caller would take a frame of package slices for the user's.
func (t *Topology) own(outlets []graph.Outlet) (kept []graph.Outlet) {
	for _, o := range outlets {
		if !t.foreign(o) {
			kept = append(kept, o)
		}
	}
	return kept
}

// foreign reports, and notes as a mistake, an outlet that is not part of t.
func (t *Topology) foreign(o graph.Outlet) bool {
	if o.Node != nil && o.Node.ID < len(t.graph.Nodes) && t.graph.Nodes[o.Node.ID] == o.Node {
		return false
	}
	if t.stray && o.Node != nil { // nobody validates t, so the mistake goes where it will be seen
		t, _ = o.Node.Owner.(*Topology)
	}
	t.mistake("a stream or table is the zero value, or belongs to another topology")
	return true
}
