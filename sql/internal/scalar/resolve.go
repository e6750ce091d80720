package scalar

import (
	"fmt"
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/suggest"
)

// Call finds a function or an operator by name, as for Expr.Name, and casts the arguments to fit it.
func Call(name string, args ...*Expr) (*Expr, error) {
	if _, ok := comparisons[name]; (ok || name == notDistinct) && len(args) == 2 {
		return compare(name, args[0], args[1])
	}
	switch name {
	case "and":
		return And(args...), nil
	case "or":
		return Or(args...), nil
	case "coalesce", "greatest", "least", "nullif":
		return conditional(name, args)
	}
	if catalog[name] == nil && !isOperator(name) {
		return nil, unknownFunction(name, nil)
	}
	return resolve(name, catalog[name], args)
}

func unknownFunction(name string, own []string) error {
	known := slices.DeleteFunc(slices.Sorted(maps.Keys(catalog)), isOperator)
	return fmt.Errorf("the function %s is unknown or not supported%s", name, suggest.Hint(name, append(own, known...)))
}

// candidate is a function with a parameter for each argument of a call.
type candidate struct {
	*function
	takes []Type
}

func resolve(name string, functions []*function, args []*Expr) (*Expr, error) {
	given := each(args, func(e *Expr) Type { return e.Type.Base() })
	var fitting []candidate
	for _, f := range functions {
		if len(args) < f.required || len(args) > len(f.params) && !f.variadic {
			continue
		}
		c := candidate{function: f}
		for i := range args {
			c.takes = append(c.takes, f.params[min(i, len(f.params)-1)])
		}
		if c.accepts(given) {
			fitting = append(fitting, c)
		}
	}
	switch best := narrow(fitting, given, isOperator(name)); len(best) {
	case 0:
		return nil, noSuch(name, given)
	case 1:
		return best[0].call(name, args, given)
	}
	return nil, fmt.Errorf("%s could mean several things: add a cast", describe(name, given))
}

func noSuch(name string, given []Type) error {
	return fmt.Errorf("%s does not exist, or is not supported: a cast may help", describe(name, given))
}

func describe(name string, given []Type) string {
	switch {
	case name == "[]":
		return fmt.Sprintf("the subscript %s[%s]", given[0], given[1])
	case !isOperator(name):
		return fmt.Sprintf("the function %s(%s)", name, join(given, ", ", Type.String))
	case len(given) == 2:
		return fmt.Sprintf("the operator %s %s %s", given[0], name, given[1])
	}
	return fmt.Sprintf("the operator %s %s", name, join(given, ", ", Type.String))
}

func (c candidate) accepts(given []Type) bool {
	for i, t := range c.takes {
		switch from := given[i]; {
		case from == Unknown || t == anyType:
		case t == anyScalar || t.Elem() == anyElement:
			if from.IsArray() != t.IsArray() {
				return false
			}
		case !implicit(from, t):
			return false
		}
	}
	_, err := c.element(given)
	return err == nil
}

// element returns what anyElement stands for.
func (c candidate) element(given []Type) (Type, error) {
	var types []Type
	for i, t := range c.takes {
		if t.Elem() == anyElement {
			types = append(types, given[i].Elem())
		}
	}
	return CommonType("", types...)
}

func (c candidate) call(name string, args []*Expr, given []Type) (*Expr, error) {
	element, err := c.element(given)
	settle := func(t Type) Type {
		if t.Elem() == anyElement {
			return element | t&arrayFlag
		}
		return t
	}
	args = slices.Clone(args)
	for i := 0; i < len(args) && err == nil; i++ {
		if t := c.takes[i]; t != anyType && t != anyScalar {
			args[i], err = Coerce(args[i], settle(t))
		} else if given[i] == Unknown {
			args[i], err = Coerce(args[i], Text)
		}
	}
	if err != nil {
		return nil, err
	}
	e := apply(name, settle(c.result), c.body, args...)
	if e.body.check != nil {
		err = e.body.check(e)
	}
	return e, err
}

// narrow chooses among functions that all accept the arguments, by the steps in the chapter "Type Conversion" of PostgreSQL's manual.
func narrow(list []candidate, given []Type, operator bool) []candidate {
	// assumed has the unknown arguments take the type of the others, if those agree.
	assumed := given
	if known := slices.Compact(slices.DeleteFunc(slices.Clone(given), func(t Type) bool { return t == Unknown })); len(known) == 1 {
		assumed = slices.Repeat(known, len(given))
	}
	if i := slices.IndexFunc(list, func(c candidate) bool { return slices.Equal(c.takes, assumed) }); operator && i >= 0 {
		return list[i : i+1]
	}
	list = keepBest(list, func(i int, t Type) bool { return t == given[i] })
	list = keepBest(list, func(i int, t Type) bool { return t == given[i] || t.preferred() && t.category() == given[i].category() })
	if left := byUnknowns(list, given); len(left) > 0 {
		list = left
	}
	if left := slices.DeleteFunc(slices.Clone(list), func(c candidate) bool { return !c.accepts(assumed) }); len(left) == 1 {
		return left
	}
	return list
}

// keepBest keeps the candidates with the most parameters that are good.
func keepBest(list []candidate, good func(i int, t Type) bool) (best []candidate) {
	most := 0
	for _, c := range list {
		count := 0
		for i, t := range c.takes {
			if good(i, t) {
				count++
			}
		}
		if count > most {
			best, most = nil, count
		}
		if count == most {
			best = append(best, c)
		}
	}
	return best
}

// byUnknowns gives each unknown argument a category: text if any candidate takes that, or else the one that all take.
// It keeps the candidates that take those categories, and their preferred types if any does.
func byUnknowns(list []candidate, given []Type) []candidate {
	left := slices.Clone(list)
	for i, t := range given {
		if t != Unknown || len(list) == 0 {
			continue
		}
		category := Text
		if !slices.ContainsFunc(list, func(c candidate) bool { return c.takes[i].IsText() }) {
			category = list[0].takes[i].category()
			if !all(list, func(c candidate) bool { return c.takes[i].category() == category }) {
				return nil
			}
		}
		preferred := slices.ContainsFunc(list, func(c candidate) bool { return c.takes[i] == category })
		left = slices.DeleteFunc(left, func(c candidate) bool {
			return c.takes[i].category() != category || preferred && c.takes[i] != category
		})
	}
	return left
}
