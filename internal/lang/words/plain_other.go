//go:build !amd64

package words

// PlainEnd is plainEndByWords.
func PlainEnd(text string, i int) int { return plainEndByWords(text, i) }
