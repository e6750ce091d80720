// Package graph is a topology with its types erased: the operators and their edges, the
// stages that they fall into, and the manifest that fixes their shape in Kafka.
package graph

import (
	"fmt"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/move"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
)

// Graph is what a streams.Topology builds.
type Graph struct {
	Nodes  []*Node // each after its parents
	Stores []*Store
	// Listings are what can be queried by name.
	Listings map[string]Listing
	// Decide returns nil or ErrSkip to go on without a failed record, or the error that ends the job.
	Decide func(Failure) error
	// Skips says whether Decide may ever let the job go on.
	Skips bool
	// DeadLetters is the topic for the records to which Decide returns nil, if there is one.
	DeadLetters string
	// Retired names state that may be left behind.
	Retired []string
	// Kept names state whose meaning may change.
	Kept []string
	// Expressions has the text of what the operators compute, where that is known.
	Expressions []string
	// Program identifies the program that has the job's Go functions. It is nil for a job that has none.
	Program func() string
	// TrustedSerdes says that the stores' serdes are Levada's own, which lose nothing and keep the fields that they do not know.
	TrustedSerdes bool
	// WholeInput says that each store must have had all the records that the job has ever read from the sources above it.
	WholeInput bool
	// NeedsEveryUpdate reports whether what an operator ends up with depends on the updates that a table's row had on the way.
	NeedsEveryUpdate func(*Node) bool
	Time             TimeRules
}

// TimeRules says how the job treats quiet input and wild timestamps. Zero turns a rule off.
type TimeRules struct {
	IdleAfter       time.Duration
	MaxFuture       time.Duration
	AdvanceWhenIdle bool
}

// Of returns the checked graph of a *streams.Topology. Package streams sets it, and so
// needs no exported method for the purpose.
var Of func(topology any) (*Graph, error)

// CodecOf returns the encoding that a streams.Topic has in a *streams.Topology. Package streams sets it.
var CodecOf func(topology, topic any) TopicCodec

// TopicCodec encodes and decodes a topic's records. A nil value is a tombstone.
type TopicCodec struct {
	Encode func(key, value any) (k, v []byte, err error)
	Decode func(k, v []byte) (key, value any, err error)
}

// Node is one operator.
type Node struct {
	ID    int
	Op    string // the DSL call that made it
	Name  string // the user's name for its state, if it has any
	Step  string // what errors call it
	Where string // the file and line that made it
	Owner any    // the *streams.Topology that has it

	Parents  []Outlet
	Children []Inlet
	// Stores are those that the operator reads or writes. Operators that share one run in one task.
	Stores []*Store
	// Lookups are tables that the operator reads but gets no records from. They run in its task too,
	// and their updates go first when times are equal.
	Lookups []Outlet
	// LoadsLookups, if set, reports whether those tables are read first, whatever their times.
	LoadsLookups func() bool
	// Consults is the global table that the operator reads, if any.
	Consults *Store

	// Timed gives the operator a Clock, which follows Follows or, if that is nil, Parents.
	// The clock is stored under Name, and passes on its time less Hold milliseconds.
	Timed   bool
	Follows []Outlet
	Hold    int64
	// TimedIfShuffled is Timed only where the plan has records reach the operator through a repartition or by forwarding.
	TimedIfShuffled bool

	// Timers says that it has a user's timers on event time, which fire before any record that is later than they are.
	Timers bool

	// Closes says at which watermarks it may have results that waited for those.
	Closes Grid

	// NeverBack says that its store does not show what it has emitted, so after a rescale it goes on from the fastest old task's time.
	NeverBack bool

	// NeverDormant says that those after it keep state for its records however long its input is silent.
	NeverDormant bool

	// Leap is how far ahead of its partition a record may be, and still make others late for this operator; 0 for no opinion.
	Leap int64
	// AnyOrder says that nothing which the operator emits depends on the order of its records.
	AnyOrder bool
	// Absorb may be set on a final aggregate of sessions. It adds one of its input values to another, or to the zero value, which then stands for both.
	Absorb func(into, more any) error
	// Unprompted says that it emits something even if it never gets a record, so a run is not over until it has had its turn.
	Unprompted bool
	// Parks says that it may park late records.
	Parks bool
	// Retractions says what it does with a record that takes an earlier one back.
	Retractions Retractions

	Input  *Input  // set on a source
	Output *Output // set on a sink

	// Wire builds the operator for one task. next lists, for each port, the typed handlers of its
	// children. It returns a handler for each parent or, on a source, its one Source.
	Wire func(rt Runtime, next func(port int) []any) []any
}

// Grid is the times From plus any multiple of Every, in milliseconds. The zero value has none.
type Grid struct{ From, Every int64 }

// Near reports whether one of its times is within a distance of t.
func (g Grid) Near(t, distance int64) bool {
	return g.Every > 0 && ((t+distance-g.From)%g.Every+g.Every)%g.Every <= 2*distance
}

// Outlet is one output of an operator. Most have port 0 alone.
type Outlet struct {
	Node *Node
	Port int
}

// Inlet is the far end of an edge: Node.Parents[Parent].
type Inlet struct {
	Node   *Node
	Parent int
}

// Input is where a source reads: a user's Topic, or a Shuffle.
type Input struct {
	Topic   string
	Shuffle *Shuffle
	// Global is the store that every node fills from the whole topic.
	Global *Store

	// Decoder returns a source for Topic that passes nothing on.
	Decoder func() Loader
	// Unwraps says that a value cannot be read without the key that it came with, so it is not forwarded as it came.
	Unwraps bool

	Start     Start
	LoadFirst bool
	Forward   bool // the user asks for forwarding
	SkipLost  bool // go on when Kafka has deleted unread records
}

// Start is where a job that has never read a topic begins. The zero value is the earliest offset.
type Start struct {
	Latest bool
	At     time.Time
	Group  string
}

// Output is where a sink writes: a user's Topics, or a Shuffle.
type Output struct {
	Topics  []string
	Shuffle *Shuffle
	// Rows says that each record replaces the last with its key, and with its window if Window finds one.
	Rows bool
	// Windowed says that some are the results of windows. Otherwise Window is for the records of an earlier version.
	Windowed bool
	Window   func(*record.Record) (start, end int64, ok bool)
}

// Shuffle is a repartition topic, with one writer and one reader.
type Shuffle struct {
	Name       string
	Partitions int // 0: as the reading stage needs
	Formats    Formats
	Meaning    Meaning
	// NeedsKeys has the writer park a record with a null key, of which the reader could make nothing.
	NeedsKeys bool
	// Timeless carries no time: it is part of a loop, or the reader follows another edge.
	Timeless       bool
	Writer, Reader *Node
	// Async is set if the reader's one child is a slow call.
	Async *Async
}

// Formats are the encodings of stored keys and values.
type Formats struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Logging is what a store writes to its changelog.
type Logging int

// The ways to back a store.
const (
	LogLast    Logging = iota // each key's last write of a commit
	LogEvery                  // every write
	LogNothing                // the store restarts empty
	LogSource                 // the compacted source topic serves as the changelog
)

// Store is a named store, of which each task of a stage has its own part.
type Store struct {
	Name    string
	Where   string
	Kind    string // its key layout
	Window  string // whatever else decides the meaning of its keys
	Formats Formats
	// Layout is how a new store is laid out. One that exists stays as the manifest has it.
	Layout  Layout
	Meaning Meaning
	// Terms say how parts of a value are encoded, by name. They may be added and dropped between runs, but never changed.
	Terms map[string]string
	// Segmented stores expire whole segments, and their changelog is purged to match.
	Segmented bool
	// Source is the node that reads the topic of a table that is read directly.
	Source *Node
	// MadeOf are the tables of which it must have seen every row.
	MadeOf []*Store
	// Emit is set on a table with one row for each key. It returns the function that gives a stored row to some handlers as an update.
	Emit func(rt Runtime, handlers []any) func(key, row []byte) error
	// Scattered stores are a processor's, which may keep any key in any task.
	Scattered bool
	// Scratch stores are empty at every commit. Kafka and the manifest know nothing of them.
	Scratch bool
	// Answer serves queries; nil if the store is private to its operator.
	Answer query.Answerer
	// Missed, if set, makes the function that one task calls when a join finds no row under a key. That may refuse the key.
	Missed func(rows kv.Reader) func(key []byte) error
	// Move returns the rule by which its rows go to another number of tasks, given how it was laid out.
	Move func(Layout) move.Rule
	// Expirer is the operator by whose time rows expire after TTL milliseconds; nil if they cannot. A TTL of 0 is none.
	Expirer *Node
	TTL     int64

	Engine      any // a state.Opener, or nil
	Tasks       int
	Logging     Logging
	TopicConfig map[string]string
}

// Layout is what a store of time-bound data keeps for good from the settings that it was made with. Times are in milliseconds.
type Layout struct {
	// Segments is the width of a segment.
	Segments int64 `json:"segments,omitempty"`
	// Grace is that of a join of streams, whose keys have it added in.
	Grace int64 `json:"grace,omitempty"`
	// Slack is how far behind a record could be and still change the store, and Final says that only closed windows
	// were emitted. Once either changes, each task notes it in its part of the store.
	Slack int64 `json:"slack,omitempty"`
	Final bool  `json:"final,omitempty"`
}

// CheckPrefix refuses a scan by prefix if the keys are JSON. A partly filled struct is encoded whole, so it would find nothing.
func (s *Store) CheckPrefix() error {
	if key := s.Formats.Key; key != "json" && key != "json?" {
		return nil
	}
	return fmt.Errorf("the keys of %q are JSON, in which no key is a prefix of another; use text keys, or a serde of your own", s.Name)
}

// Failure is a record that could not be processed.
type Failure struct {
	Step      string
	Topic     string // empty if a timer failed, or if the record had Waited in an operator
	Partition int32
	Offset    int64
	Err       error
	Waited    bool
}

// Add gives n its id and joins it to its parents.
func (g *Graph) Add(n *Node) {
	n.ID = len(g.Nodes)
	g.Nodes = append(g.Nodes, n)
	for i, p := range n.Parents {
		p.Node.Children = append(p.Node.Children, Inlet{n, i})
	}
}

// Mistake returns an error that points at the line that made n.
func (n *Node) Mistake(format string, args ...any) error {
	return fmt.Errorf("%s: %s", n.Where, fmt.Sprintf(format, args...))
}

// TimeParents returns the outlets whose time reaches n.
func (n *Node) TimeParents() []Outlet {
	if n.Follows != nil {
		return n.Follows
	}
	return n.Parents
}

// Downstream reports whether test holds for any operator that gets n's records, through repartitions too.
func (n *Node) Downstream(test func(*Node) bool) bool {
	seen := map[*Node]bool{}
	var walk func(*Node) bool
	walk = func(m *Node) bool {
		if seen[m] {
			return false
		}
		seen[m] = true
		return test(m) || slices.ContainsFunc(m.next(), walk)
	}
	return slices.ContainsFunc(n.next(), walk)
}

// Upstream reports whether test holds for n, or for any operator whose records reach it, through repartitions too.
func (n *Node) Upstream(test func(*Node) bool) (found bool) {
	n.walkUp(map[*Node]bool{}, true, func(m *Node) { found = found || test(m) })
	return found
}

// Origins returns the sources of user topics whose records reach n, through shuffles too.
func (n *Node) Origins() []*Node {
	var found []*Node
	n.walkUp(map[*Node]bool{}, true, func(m *Node) {
		if m.Input != nil && m.Input.Shuffle == nil {
			found = append(found, m)
		}
	})
	return found
}

// walkUp visits n and its ancestors once each.
func (n *Node) walkUp(seen map[*Node]bool, throughShuffles bool, visit func(*Node)) {
	if seen[n] {
		return
	}
	seen[n] = true
	visit(n)
	for _, p := range n.Parents {
		p.Node.walkUp(seen, throughShuffles, visit)
	}
	if throughShuffles && n.Input != nil && n.Input.Shuffle != nil {
		n.Input.Shuffle.Writer.walkUp(seen, true, visit)
	}
}
