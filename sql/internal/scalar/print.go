package scalar

import "strings"

// String returns e as SQL, the same however it was written.
func (e *Expr) String() string {
	switch {
	case e.Kind == IsColumn:
		return e.Name
	case e.Kind == IsConstant:
		return e.Type.literal(e.Value)
	case e.calls("cast"):
		return e.Args[0].operand() + "::" + e.Type.String()
	case e.calls("array"):
		return "ARRAY[" + join(e.Args, ", ", (*Expr).String) + "]"
	case e.calls("[]"):
		return "(" + e.Args[0].String() + ")[" + e.Args[1].String() + "]"
	case e.calls("case"):
		text, last := "CASE", len(e.Args)-1
		for i := 0; i < last; i += 2 {
			text += " WHEN " + e.Args[i].String() + " THEN " + e.Args[i+1].String()
		}
		return text + " ELSE " + e.Args[last].String() + " END"
	case !isOperator(e.Name):
		return e.Name + "(" + join(e.Args, ", ", (*Expr).String) + ")"
	}
	name := strings.ToUpper(e.Name)
	switch {
	case strings.HasSuffix(name, " ANY") || strings.HasSuffix(name, " ALL"):
		return e.Args[0].operand() + " " + name + " (" + e.Args[1].String() + ")"
	case len(e.Args) > 1:
		return join(e.Args, " "+name+" ", (*Expr).operand)
	case strings.HasPrefix(name, "IS "):
		return e.Args[0].operand() + " " + name
	}
	return name + " " + e.Args[0].operand()
}

func isOperator(name string) bool {
	return name == "and" || name == "or" || name == "not" || strings.ContainsAny(name, " +-*/<>=~!@#%^&|?")
}

func (e *Expr) operand() string {
	if e.Kind == IsCall && isOperator(e.Name) {
		return "(" + e.String() + ")"
	}
	return e.String()
}

func (t Type) literal(v Value) string {
	switch {
	case v.IsNull():
		return "NULL"
	case t == Boolean:
		return asText(t, v)
	case t == Integer || t == Numeric && v.small > 0:
		return t.Format(v)
	}
	quoted := "'" + strings.ReplaceAll(t.Format(v), "'", "''") + "'"
	if t == Text || t == Unknown {
		return quoted
	}
	return quoted + "::" + t.String()
}

func join[T any](list []T, separator string, text func(T) string) string {
	return strings.Join(each(list, text), separator)
}

func each[T, U any](list []T, f func(T) U) []U {
	results := make([]U, len(list))
	for i, x := range list {
		results[i] = f(x)
	}
	return results
}
