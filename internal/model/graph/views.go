package graph

import (
	"slices"
	"strings"
)

// SQL makes several stores and repartitions for one view, with names that start with the view's. Its user knows only the view.

// viewOf returns the view that some state belongs to, or has belonged to. Outside SQL that is the state's own name.
func (g *Graph) viewOf(name string) string {
	if !g.WholeInput {
		return name
	}
	view := ""
	for _, n := range g.Nodes {
		if (name == n.Step || strings.HasPrefix(name, n.Step+"-")) && len(n.Step) > len(view) {
			view = n.Step
		}
	}
	if view == "" || slices.Contains(g.sinks(), name) {
		return name
	}
	return view
}

// keeps reports whether the user has said that some state may change.
func (g *Graph) keeps(name string) bool {
	return len(g.Kept) > 0 && (slices.Contains(g.Kept, name) || slices.Contains(g.Kept, g.viewOf(name)))
}

// refusals joins errors as errors.Join does, but says only the first of the changes to each view.
type refusals []error

func joinRefusals(errs []error) error {
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) == 0 {
		return nil
	}
	return refusals(errs)
}

func (r refusals) Unwrap() []error { return r }

func (r refusals) Error() string {
	var lines, views []string
	for _, err := range r {
		if changed, ok := err.(*ChangedError); ok && !changed.Queue { //nolint:errorlint // one that wraps several is said whole
			if slices.Contains(views, changed.View) {
				continue
			}
			views = append(views, changed.View)
		}
		if !slices.Contains(lines, err.Error()) {
			lines = append(lines, err.Error())
		}
	}
	return strings.Join(lines, "\n")
}
