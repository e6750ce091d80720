package words

// PlainEnd is plainEndByWords, sixteen bytes at a time. Every amd64 processor has the instructions for that.
//
//go:noescape
func PlainEnd(text string, i int) int
