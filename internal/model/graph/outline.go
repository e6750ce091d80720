package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// glue lists the operators that the DSL adds for its own purposes, and that an outline leaves out.
var glue = []string{"Keys", "Present", "Identify", "Part", "InnerKey", "WindowedKey", "KeepWindows", "ExpireVersions", "Carry", "Combine", "Contend"}

// Outline is a graph as its author thinks of it. It can be made of one that has mistakes.
type Outline struct {
	stages []outlineStage
	number map[*Node]int // of the operators shown, from 1
}

type outlineStage struct {
	name   string
	nodes  []*Node
	stores []*Store
}

// Outline groups the operators by stage, under the names that a new job would give those.
func (g *Graph) Outline() Outline {
	o := Outline{number: map[*Node]int{}}
	for _, c := range g.components() {
		stage := outlineStage{name: "with no input", stores: c.stores}
		if len(c.inputs) > 0 {
			stage.name = c.name()
		}
		for _, n := range c.nodes {
			if !slices.Contains(glue, n.Op) {
				stage.nodes, o.number[n] = append(stage.nodes, n), len(o.number)+1
			}
		}
		o.stages = append(o.stages, stage)
	}
	return o
}

// shown replaces each outlet of a hidden operator with what feeds that.
func (o Outline) shown(outlets []Outlet) (found []Outlet) {
	for _, out := range outlets {
		if o.number[out.Node] == 0 {
			found = append(found, o.shown(out.Node.Parents)...)
		} else {
			found = append(found, out)
		}
	}
	return found
}

// title returns an operator's kind, and its label or name if it has one.
func (n *Node) title(quote func(string) string) string {
	if n.Step == n.Op+" at "+n.Where {
		return n.Op
	}
	return n.Op + " " + quote(n.Step)
}

// topics returns those that n reads and writes. A repartition topic's name lacks the application's id.
func (n *Node) topics() (reads, writes []string) {
	internal := func(s *Shuffle) string {
		if s == nil {
			return ""
		}
		return "<app>-" + s.Name + "-repartition"
	}
	if n.Input != nil {
		reads = []string{cmp.Or(internal(n.Input.Shuffle), n.Input.Topic)}
	}
	if n.Output != nil {
		if writes = n.Output.Topics; n.Output.Shuffle != nil {
			writes = []string{internal(n.Output.Shuffle)}
		}
	}
	return reads, writes
}

// Text gives a line to each stage, operator and store.
func (o Outline) Text() string {
	var b strings.Builder
	for _, stage := range o.stages {
		fmt.Fprintf(&b, "stage %s\n", plain(stage.name))
		for _, n := range stage.nodes {
			fmt.Fprintf(&b, "  %d. %s", o.number[n], n.title(strconv.Quote))
			reads, writes := n.topics()
			list(&b, "from", slices.Concat(reads, o.references(n.Parents)))
			list(&b, "looking up", o.references(n.Lookups))
			var stores []string
			for _, s := range n.Stores {
				stores = append(stores, s.Name)
			}
			list(&b, "with store", stores)
			list(&b, "to", writes)
			b.WriteByte('\n')
		}
		for _, s := range stage.stores {
			fmt.Fprintf(&b, "  store %s: %s, %s\n", plain(s.Name), s.Kind, s.backing())
		}
	}
	return b.String()
}

func (s *Store) backing() string {
	switch s.Logging {
	case LogNothing:
		return "no changelog"
	case LogSource:
		return "restored from its source topic"
	default:
		return "changelog <app>-" + plain(s.Name) + "-changelog"
	}
}

func (o Outline) references(outlets []Outlet) (texts []string) {
	for _, out := range o.shown(outlets) {
		text := strconv.Itoa(o.number[out.Node])
		if out.Port > 0 {
			text += fmt.Sprintf(" (output %d)", out.Port+1)
		}
		texts = append(texts, text)
	}
	return texts
}

func list(b *strings.Builder, lead string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(b, " %s %s", lead, plain(strings.Join(items, ", ")))
	}
}

// plain spells out control characters, which only a name that is a mistake can have.
func plain(s string) string {
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}

// Mermaid draws stages as boxes, stores as cylinders, and topics between the stages.
func (o Outline) Mermaid() string {
	var b, links strings.Builder
	var topics []string
	topic := func(name string) int {
		if !slices.Contains(topics, name) {
			topics = append(topics, name)
		}
		return slices.Index(topics, name) + 1
	}
	stores := map[*Store]int{}
	b.WriteString("flowchart TD\n")
	for i, stage := range o.stages {
		fmt.Fprintf(&b, "  subgraph stage%d[\"stage %s\"]\n", i+1, mermaidText(stage.name))
		for _, s := range stage.stores {
			stores[s] = len(stores) + 1
			fmt.Fprintf(&b, "    s%d[(\"%s\")]\n", stores[s], mermaidText(s.Name))
		}
		for _, n := range stage.nodes {
			id := o.number[n]
			fmt.Fprintf(&b, "    n%d(\"%s\")\n", id, n.title(mermaidText))
			reads, writes := n.topics()
			for _, name := range reads {
				fmt.Fprintf(&links, "  t%d --> n%d\n", topic(name), id)
			}
			o.link(&links, n.Parents, "-->", id)
			o.link(&links, n.Lookups, "-.->", id)
			for _, s := range n.Stores {
				fmt.Fprintf(&links, "  n%d -.- s%d\n", id, stores[s])
			}
			for _, name := range writes {
				fmt.Fprintf(&links, "  n%d --> t%d\n", id, topic(name))
			}
		}
		b.WriteString("  end\n")
	}
	for i, name := range topics {
		fmt.Fprintf(&b, "  t%d[/\"%s\"/]\n", i+1, mermaidText(name))
	}
	return b.String() + links.String()
}

func (o Outline) link(b *strings.Builder, from []Outlet, arrow string, to int) {
	for _, out := range o.shown(from) {
		var label string
		if out.Port > 0 {
			label = fmt.Sprintf("|output %d|", out.Port+1)
		}
		fmt.Fprintf(b, "  n%d %s%s n%d\n", o.number[out.Node], arrow, label, to)
	}
}

// mermaidText writes as a numbered entity whatever Mermaid, Markdown or HTML might take for syntax.
func mermaidText(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == ' ' || r == '-' {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
