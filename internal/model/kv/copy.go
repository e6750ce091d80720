package kv

import "io"

// CopySuffix follows a store's path in the name of a file that is being copied from a peer. No store ever opens such a file.
const CopySuffix = ".copy"

// Offer describes a store's file.
type Offer struct {
	Checkpoint Checkpoint
	// Rows includes those that later ones override.
	Rows int64
}

// Loan is a store's file as it was at one moment, whatever its task has done since. WriteTo sends it, once.
type Loan interface {
	Offer() Offer
	io.WriterTo
	io.Closer
}

// Copy is a peer's file that has arrived whole and passed its check, for Set.Adopt.
type Copy interface {
	Offer() Offer
	// Discard removes the file, unless it has been adopted.
	Discard()
}
