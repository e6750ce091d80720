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
			if _, known := old.Stores[s.Name]; known || s.Scratch || facts.Anew.Has(n) || slices.Contains(g.Kept, s.Name) {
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
		refusal := &ChangedError{Name: table.Name, Where: n.Where, Added: s.Name}
		if _, filled := old.Stores[table.Name]; filled && !facts.Empty[refusal.Key()] {
			errs = append(errs, refusal)
		}
	}
	return errors.Join(errs...)
}

func refuseLateViews(nodes []*Node) error {
	var stores, views []string
	for _, n := range nodes {
		stores, views = append(stores, n.Stores[0].Name), append(views, n.Step)
	}
	if nodes == nil {
		return nil
	}
	list := func(names []string) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ",")
	}
	return fmt.Errorf("%s: the new state %s would lack the rows that the job has already read; fill it with --rebuild %s (Config.Rebuild); "+
		"or run the new views %s; if they are to count only the records that follow, say so with --keep %[2]s", nodes[0].Where, list(stores), list(views), Anew)
}
