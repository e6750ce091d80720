// Package option lets packages that do not import cli make options for cli.Main, and lets no other module do so.
package option

// Option is any type that embeds Mark.
type Option interface{ isOption() }

// Mark makes an Option of the type that embeds it.
type Mark struct{}

func (Mark) isOption() {}
