package bind

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// The bits of a window's FrameOptions. Those for the end of a frame are twice those for its start.
const (
	frameStated    = 0x1
	frameRows      = 0x4
	frameGroups    = 0x8
	startUnbounded = 0x20 | 0x80
	startCurrent   = 0x200
	startPreceding = 0x800
	frameExcludes  = 0x8000 | 0x10000 | 0x20000
)

// window is what follows OVER.
type window struct {
	per      []*expr
	order    algebra.Order
	from, to algebra.Bound
}

var inWindow = clause{name: "window definitions", aggregates: true}

// nameWindows binds the WINDOW clause.
func (k *block) nameWindows(list []*ast.Node) error {
	for _, n := range list {
		text := n.GetWindowDef()
		if k.named[text.Name] != nil {
			return syntax.Errorf(text.Location, "window %q is already defined", text.Name)
		}
		whole, err := k.completed(text)
		if err == nil {
			_, err = k.window(whole)
		}
		if k.named[text.Name] = whole; err != nil {
			return err
		}
	}
	return nil
}

// completed returns a window with what it takes from one that it names.
func (k *block) completed(text *ast.WindowDef) (*ast.WindowDef, error) {
	base := k.named[text.Refname]
	switch {
	case text.Refname == "":
		return text, nil
	case base == nil:
		return nil, syntax.Errorf(text.Location, "window %q does not exist", text.Refname)
	case text.PartitionClause != nil:
		return nil, syntax.Errorf(text.Location, "cannot override PARTITION BY clause of window %q", text.Refname)
	case text.OrderClause != nil && base.OrderClause != nil:
		return nil, syntax.Errorf(text.Location, "cannot override ORDER BY clause of window %q", text.Refname)
	case base.FrameOptions&frameStated != 0:
		return nil, syntax.Errorf(text.Location, "cannot copy window %q because it has a frame clause", text.Refname)
	}
	return &ast.WindowDef{
		PartitionClause: base.PartitionClause, OrderClause: slices.Concat(base.OrderClause, text.OrderClause),
		FrameOptions: text.FrameOptions, StartOffset: text.StartOffset, EndOffset: text.EndOffset, Location: text.Location,
	}, nil
}

// over binds the window of a call.
func (k *block) over(text *ast.WindowDef) (w window, err error) {
	whole := k.named[text.Name]
	if text.Name == "" {
		whole, err = k.completed(text)
	} else if whole == nil {
		err = syntax.Errorf(text.Location, "window %q does not exist", text.Name)
	}
	if err != nil {
		return w, err
	}
	return k.window(whole)
}

func (k *block) window(text *ast.WindowDef) (w window, err error) {
	if w.per, err = k.bindAll(text.PartitionClause, inWindow); err != nil {
		return w, err
	}
	if w.order, err = sortKeys(text.OrderClause, func(n *ast.Node) (*expr, error) { return k.bind(n, inWindow) }); err != nil {
		return w, err
	}
	switch options, hasOffset := text.FrameOptions, text.StartOffset != nil || text.EndOffset != nil; {
	case options&frameExcludes != 0:
		return w, unsupported(text.Location, "EXCLUDE in a frame")
	case options&frameGroups != 0:
		return w, unsupported(text.Location, "a frame of GROUPS")
	case options&frameRows == 0 && hasOffset && len(w.order) != 1:
		return w, syntax.Errorf(text.Location, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
	}
	if w.from, err = k.bound(&w, text.FrameOptions, text.FrameOptions, text.StartOffset); err != nil {
		return w, err
	}
	w.to, err = k.bound(&w, text.FrameOptions, text.FrameOptions>>1, text.EndOffset)
	return w, err
}

// bound binds one end of a frame. own has its bits in the places of the start's.
func (k *block) bound(w *window, options, own int32, offset *ast.Node) (algebra.Bound, error) {
	byRows, precedes := options&frameRows != 0, own&startPreceding != 0
	switch {
	case own&startUnbounded != 0:
		return algebra.Bound{Unbounded: true}, nil
	case own&startCurrent != 0:
		return algebra.Bound{Peers: !byRows}, nil
	case !byRows:
		return k.rangeBound(w, precedes, offset)
	}
	v, err := k.constant(offset, scalar.Bigint, "ROWS")
	if err == nil && (v.IsNull() || v.Int() < 0) {
		err = syntax.Errorf(position(offset), "frame offset must not be null or negative")
	}
	if precedes {
		return rowsAway(-v.Int()), err
	}
	return rowsAway(v.Int()), err
}

// rowsAway limits a distance to one that no partition reaches, and that can be added to.
func rowsAway(n int64) algebra.Bound { return algebra.Bound{Rows: min(max(n, -1<<40), 1<<40)} }

// rangeBound also widens the window's order to the type in which the bound is computed.
func (k *block) rangeBound(w *window, precedes bool, offset *ast.Node) (b algebra.Bound, err error) {
	key := &w.order[0]
	keyType, offsetType := key.Expr.Type.Base(), scalar.Interval
	switch {
	case keyType.IsFloat():
		keyType, offsetType = scalar.Double, scalar.Double
	case keyType.IsNumber():
		keyType, offsetType = scalar.Numeric, scalar.Numeric
	case keyType == scalar.Date:
		keyType = scalar.Timestamp
	case keyType != scalar.Timestamp && keyType != scalar.Timestamptz && keyType != scalar.Interval:
		return b, unsupported(position(offset), "RANGE with offset PRECEDING/FOLLOWING for column type %v", keyType)
	}
	v, err := k.constant(offset, offsetType, "RANGE")
	if err != nil {
		return b, err
	}
	if v.IsNull() || offsetType.Compare(v, algebra.Literal(offsetType, "0").Value) < 0 {
		return b, syntax.Errorf(position(offset), "frame offset must not be null or negative")
	}
	sign := "+"
	if key.Expr = algebra.Cast(key.Expr, keyType); precedes != key.Descending {
		sign = "-"
	}
	return algebra.Bound{Range: op(sign, key.Expr, scalar.Constant(offsetType, v))}, nil
}
