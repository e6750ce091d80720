package scalar

import (
	"cmp"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
)

// ColumnName returns the name that PostgreSQL gives to a result without AS.
func ColumnName(n *ast.Node) string {
	if name, _ := columnName(n); name != "" {
		return name
	}
	return "?column?"
}

// columnName also says whether the name is firm, so that a cast or a CASE around it keeps it.
func columnName(n *ast.Node) (name string, firm bool) {
	switch x := n.GetNode().(type) {
	case *ast.Node_ColumnRef:
		name = lastName(x.ColumnRef.Fields)
	case *ast.Node_FuncCall:
		name = lastName(x.FuncCall.Funcname)
	case *ast.Node_AIndirection:
		if name = lastName(x.AIndirection.Indirection); name == "" {
			return columnName(x.AIndirection.Arg)
		}
	case *ast.Node_TypeCast:
		if name, firm = columnName(x.TypeCast.Arg); !firm {
			return lastName(x.TypeCast.TypeName.Names), false
		}
	case *ast.Node_CaseExpr:
		if name, firm = columnName(x.CaseExpr.Defresult); !firm {
			return "case", false
		}
	case *ast.Node_CollateClause:
		return columnName(x.CollateClause.Arg)
	case *ast.Node_AExpr:
		if x.AExpr.Kind == ast.A_Expr_Kind_AEXPR_NULLIF {
			name = "nullif"
		}
	case *ast.Node_SubLink:
		name = subqueryName(x.SubLink)
	case *ast.Node_MinMaxExpr:
		name = extremeName(x.MinMaxExpr)
	case *ast.Node_AArrayExpr:
		name = "array"
	case *ast.Node_RowExpr:
		name = "row"
	case *ast.Node_CoalesceExpr:
		name = "coalesce"
	case *ast.Node_GroupingFunc:
		name = "grouping"
	}
	return name, name != ""
}

func lastName(parts []*ast.Node) (name string) {
	for _, part := range parts {
		if s := part.GetString_(); s != nil {
			name = s.Sval
		}
	}
	return name
}

func extremeName(x *ast.MinMaxExpr) string { return lower(strings.TrimPrefix(x.Op.String(), "IS_")) }

func subqueryName(link *ast.SubLink) string {
	switch link.SubLinkType {
	case ast.SubLinkType_EXISTS_SUBLINK:
		return "exists"
	case ast.SubLinkType_ARRAY_SUBLINK:
		return "array"
	case ast.SubLinkType_EXPR_SUBLINK:
		query := link.Subselect.GetSelectStmt()
		for query.GetLarg() != nil {
			query = query.Larg
		}
		if len(query.GetTargetList()) == 0 {
			return "column1" // of VALUES
		}
		first := query.TargetList[0].GetResTarget()
		return cmp.Or(first.GetName(), ColumnName(first.GetVal()))
	default:
		return ""
	}
}
