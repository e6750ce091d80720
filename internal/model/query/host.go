package query

// Host is what has a Source. Only a type that embeds Hosting is one, so a public type can be one and export nothing.
type Host interface{ source() Source }

// Hosting makes a Host of the struct that embeds it.
type Hosting struct{ stores Source }

// HostOf returns the Host of a Source.
func HostOf(s Source) Hosting { return Hosting{s} }

func (h Hosting) source() Source { return h.stores }

// SourceOf undoes HostOf.
func SourceOf(h Host) Source { return h.source() }
