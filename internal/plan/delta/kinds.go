// Package delta has the operators that keep a changing multiset of rows up to date. It is not promised.
package delta

// JoinKind says which rows a join gives.
type JoinKind int

// The kinds of join.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
	Semi
	Anti
	Mark
)

// Numbering is a way to number rows that are in order. The zero value is none.
type Numbering int

// The numberings.
const (
	RowNumber Numbering = iota + 1
	Rank
	DenseRank
)
