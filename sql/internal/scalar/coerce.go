package scalar

import "fmt"

// category returns the preferred type among those that are akin to t.
func (t Type) category() Type {
	switch t = t.Base(); {
	case t.Elem() >= anyType:
		return Unknown.ArrayOf() // which no parameter has, so that none is preferred
	case t.IsArray():
		return anyArray
	case t.IsNumber():
		return Double
	case t.IsText():
		return Text
	case Date <= t && t <= Time:
		return Timestamptz
	}
	return t
}

func (t Type) preferred() bool { return t == t.category() }

// implicit says whether PostgreSQL casts between two types without being asked.
func implicit(from, to Type) bool {
	switch from, to = from.Base(), to.Base(); {
	case from == to || from == Unknown:
		return true
	case from.IsArray() && to.IsArray():
		return implicit(from.Elem(), to.Elem())
	case from.IsNumber() && to.IsNumber(), Date <= from && to <= Timestamptz:
		return from < to
	}
	return from.IsText() && to.IsText() || from == Time && to == Interval
}

// Coerce casts e only if PostgreSQL does so without being asked, as from integer to numeric.
func Coerce(e *Expr, to Type) (*Expr, error) {
	switch {
	case e.Type.Base() == to:
		return e, nil
	case !implicit(e.Type, to):
		return nil, fmt.Errorf("%s is of type %s, where %s is needed: add a cast", e, e.Type.Base(), to.Base())
	}
	return Cast(e, to)
}

// CommonType returns the type to which a construct such as "UNION" brings several. It is text if all are Unknown.
func CommonType(construct string, types ...Type) (Type, error) {
	common := Unknown
	for _, t := range types {
		if common == Unknown || implicit(common, t) && !implicit(t, common) && common.category() == t.category() {
			common = t.Base()
		}
	}
	for _, t := range types {
		if t != Unknown && (!implicit(t, common) || t.category() != common.category()) {
			return 0, fmt.Errorf("%s types %s and %s cannot be matched", construct, common, t.Base())
		}
	}
	switch {
	case common == Unknown:
		return Text, nil
	case all(types, func(t Type) bool { return t == types[0] }):
		return types[0], nil
	}
	return common, nil
}

// unify casts expressions to their common type.
func unify(construct string, list []*Expr) ([]*Expr, Type, error) {
	t, err := CommonType(construct, each(list, func(e *Expr) Type { return e.Type })...)
	unified := make([]*Expr, len(list))
	for i := 0; i < len(list) && err == nil; i++ {
		unified[i], err = Coerce(list[i], t)
	}
	return unified, t, err
}
