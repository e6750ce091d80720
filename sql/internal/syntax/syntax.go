// Package syntax turns SQL text into statements.
//
// Queries, expressions and types are parsed by oliphant, which is PostgreSQL's grammar. The words for streaming, which are
// RisingWave's, are read here from the tokens. Every position, in a statement or in oliphant's tree, is a byte offset in the [File].
package syntax

import "github.com/sqlc-dev/oliphant/ast"

// A Statement is a *Query, *Source, *View, *Sink, *Set, *Explain or *Broken.
type Statement interface{ Start() int32 }

// At is where a part of a statement starts.
type At struct{ Pos int32 }

// Start returns the position.
func (a At) Start() int32 { return a.Pos }

// Name is an identifier. Text is in lower case unless it was quoted, and Written has the case that it was written in.
type Name struct {
	At
	Text, Written string
}

// Query is a SELECT, VALUES or TABLE.
type Query struct {
	At
	Select *ast.SelectStmt
	// EmitOnClose is set by EMIT ON WINDOW CLOSE.
	EmitOnClose bool
	// AsOf has the time of each table that is followed by FOR SYSTEM_TIME AS OF.
	AsOf map[*ast.RangeVar]*ast.Node
	// Tables has every name that the query reads from, also those that its own WITH defines, in the order of the text.
	Tables []*ast.RangeVar
}

// Source is CREATE SOURCE or CREATE TABLE.
type Source struct {
	At
	Name              Name
	Table, AppendOnly bool
	// Star says that the columns of the schema come first: the list has a *, or there is no list.
	Star       bool
	Columns    []Column
	PrimaryKey []Name
	Watermark  *Watermark
	Includes   []Include
	Connector
}

// Column is a column of a source. Type may be nil if it is Generated.
type Column struct {
	Name      Name
	Type      *ast.TypeName
	Generated *ast.Node
	NotNull   bool
}

// Watermark is WATERMARK FOR Column AS Expr.
type Watermark struct {
	At
	Column Name
	Expr   *ast.Node
}

// Include is INCLUDE What [Header] AS As. Without AS, the column has RisingWave's name for it.
type Include struct {
	What, As Name
	Header   string
}

// Connector says which topic a source or a sink has, and how its records are written. What is left out is empty.
type Connector struct {
	With                      []Option
	Format, Encode, KeyEncode Name
	EncodeWith, KeyEncodeWith []Option
}

// Option is name = value. The items of a list are joined by commas.
type Option struct {
	Name  Name
	Value string
}

// View is CREATE [MATERIALIZED] VIEW.
type View struct {
	At
	Name         Name
	Materialized bool
	Columns      []Name // new names for the first columns
	Query        *Query
}

// Sink is CREATE SINK. With From, its Query is SELECT * FROM that.
type Sink struct {
	At
	Name, From Name
	Query      *Query
	Connector
}

// Set is SET name = value.
type Set struct {
	At
	Option
}

// Explain is EXPLAIN, of a *Query, a *View or a *Sink.
type Explain struct {
	At
	Of Statement
}

// Broken is a statement with a mistake. Name is what it was to define, if anything, so that its uses need not be reported too.
type Broken struct {
	At
	Name Name
}
