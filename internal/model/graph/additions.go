package graph

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// checkNewStores refuses the stores that would start empty, and so be wrong, in the middle of what they are made of.
func (g *Graph) checkNewStores(old Manifest, facts Facts) error {
	var errs []error
	var whole []*Node
	for _, n := range g.Nodes {
		for _, s := range n.Stores {
			if _, known := old.Stores[s.Name]; known || s.Scratch || facts.Anew.Has(n) || g.keeps(s.Name) {
				continue
			}
			if g.WholeInput && slices.ContainsFunc(n.Origins(), func(from *Node) bool { return old.Sources[from.Input.Topic].Stage != "" }) {
				whole = append(whole, n)
			} else {
				errs = append(errs, g.checkMadeOf(n, s, old, facts))
			}
		}
	}
	return errors.Join(append(errs, refuseLateViews(whole))...)
}

// checkMadeOf refuses new state on a table that has rows already: it would hear only of those that change.
func (g *Graph) checkMadeOf(n *Node, s *Store, old Manifest, facts Facts) error {
	var errs []error
	for _, table := range s.MadeOf {
		refusal := &ChangedError{Name: table.Name, View: g.viewOf(table.Name), Where: n.Where, Added: g.viewOf(s.Name)}
		if _, filled := old.Stores[table.Name]; filled && !facts.Empty[refusal.Key()] {
			errs = append(errs, refusal)
		}
	}
	return errors.Join(errs...)
}

func refuseLateViews(nodes []*Node) error {
	var views []string
	for _, n := range nodes {
		views = append(views, n.Step)
	}
	if nodes == nil {
		return nil
	}
	list := strings.Join(slices.Compact(slices.Sorted(slices.Values(views))), ",")
	return fmt.Errorf("%s: the new state of %s would lack the rows that the job has already read; fill it with --rebuild %[2]s (Config.Rebuild); "+
		"or run the new views %[3]s; if they are to count only the records that follow, say so with --keep %[2]s", nodes[0].Where, list, Anew)
}

// sinkNames lists the users' topics that an operator writes, or names the other system to which it sends batches.
func (n *Node) sinkNames() []string {
	switch {
	case n.Output == nil:
		return nil
	case n.sendsBatches():
		return []string{n.Output.Shuffle.Name}
	}
	return n.Output.Topics
}

func (n *Node) sendsBatches() bool {
	s := n.Output.Shuffle
	return s != nil && s.Async != nil && s.Async.Open != nil
}

// lateSinks lists, as refusals, the new sinks of tables that the job has had before. They hear only of the rows that change.
func (g *Graph) lateSinks(old Manifest, facts Facts, wanted func(*Node) bool) (late []*ChangedError) {
	for _, n := range g.Nodes {
		if n.Output == nil || !n.Output.Rows && !n.sendsBatches() || old.Format == 0 || facts.Anew.Has(n) || !wanted(n) {
			continue
		}
		table := n.TableAbove()
		for _, name := range n.sinkNames() {
			if _, sent := old.Shuffles[name]; table == nil || sent && n.sendsBatches() || slices.Contains(old.Sinks, name) || g.keeps(name) {
				continue
			}
			refusal := &ChangedError{Name: table.Name, View: g.viewOf(table.Name), Where: n.Where, Added: name}
			if _, filled := old.Stores[table.Name]; filled && !facts.Empty[refusal.Key()] {
				late = append(late, refusal)
			}
		}
	}
	return late
}

// mayComeLate reports whether a sink is promised to be free to change in a roll: a topic is, in Go and in a pipeline file.
func (g *Graph) mayComeLate(sink *Node) bool { return !g.WholeInput && !sink.sendsBatches() }

func (g *Graph) checkNewSinks(old Manifest, facts Facts) error {
	var errs []error
	for _, refusal := range g.lateSinks(old, facts, func(n *Node) bool { return !g.mayComeLate(n) }) {
		errs = append(errs, refusal)
	}
	return errors.Join(errs...)
}

// Shortfalls describes the additions to old that are allowed, but will lack what the job has already read.
func (g *Graph) Shortfalls(old Manifest) (lines []string) {
	say := func(what, name string) {
		lines = append(lines, fmt.Sprintf("%s is new, and lacks what the job has already read; to fill it, use --rebuild %s (Config.Rebuild)", what, name))
	}
	partial := g.partialAfter(old, Facts{})
	for _, s := range g.Stores {
		e, known := old.Stores[s.Name]
		switch gains := e.gains(s.Meaning); {
		case g.keeps(s.Name) || partial[s.Name] == "" || s.Logging == LogSource || s.Logging == LogNothing:
		case !known:
			say(fmt.Sprintf("the store %q", s.Name), s.Name)
		default:
			for _, field := range gains {
				say(fmt.Sprintf("in %q, %s", s.Name, field), g.viewOf(s.Name))
			}
		}
	}
	for _, sink := range g.lateSinks(old, Facts{}, g.mayComeLate) {
		say(fmt.Sprintf("the sink %q", sink.Added), sink.Added)
	}
	return lines
}
