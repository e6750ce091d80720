// Package words scans JSON eight bytes at a time. It rests on one fact: subtracting from each byte of a word sets the top bit of
// the first byte that is less than what is taken from it.
//
// This package is for Levada's own use, and may change.
package words

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

const each, tops = 0x0101010101010101, 0x8080808080808080

func at(text string, i int) uint64 { return binary.LittleEndian.Uint64([]byte(text[i : i+8])) }

// plainEndByWords returns the index of the first byte from i on that a JSON string cannot simply hold, or that is not ASCII.
func plainEndByWords(text string, i int) int {
	for ; i+8 <= len(text); i += 8 {
		word := at(text, i)
		quotes, backslashes, controls := (word^('"'*each))-each, (word^('\\'*each))-each, word-' '*each
		if stops := (quotes | backslashes | controls | word) & tops; stops != 0 {
			return i + bits.TrailingZeros64(stops)/8
		}
	}
	for i < len(text) && ' ' <= text[i] && text[i] < 0x80 && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// TextEnd returns the index after the JSON string that opens at i, if that is UTF-8 with no escape, and otherwise 0.
func TextEnd(text string, i int) int {
	if text[i] != '"' {
		return 0
	}
	end := PlainEnd(text, i+1)
	for end < len(text) && text[end] >= utf8.RuneSelf {
		c, size := utf8.DecodeRuneInString(text[end:])
		if c == utf8.RuneError && size == 1 {
			return 0
		}
		if end += size; end < len(text) && text[end] < utf8.RuneSelf {
			end = PlainEnd(text, end)
		}
	}
	if end == len(text) || text[end] != '"' {
		return 0
	}
	return end + 1
}

// Digits reads the decimal digits that text starts with. n means nothing if there are more than 18.
func Digits(text string) (n int64, size int) {
	for ; size+8 <= len(text); size += 8 {
		values := at(text, size) ^ '0'*each
		count := leadingDigits(values)
		if count == 0 {
			return n, size
		}
		// With zeros shifted in before them, join the digits into pairs, fours and an eight.
		values <<= 8 * (8 - count) & 63
		values = (values * (10<<8 + 1) >> 8) & 0x00ff00ff00ff00ff
		values = (values * (100<<16 + 1) >> 16) & 0x0000ffff0000ffff
		if n = n*powersOfTen[count] + int64(values*(10000<<32+1)>>32); count < 8 {
			return n, size + count
		}
	}
	for ; size < len(text) && text[size]-'0' <= 9; size++ {
		n = 10*n + int64(text[size]-'0')
	}
	return n, size
}

var powersOfTen = [...]int64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// DigitsEnd returns the index of the first byte from i on that is no digit.
func DigitsEnd(text string, i int) int {
	for ; i+8 <= len(text); i += 8 {
		if count := leadingDigits(at(text, i) ^ '0'*each); count < 8 {
			return i + count
		}
	}
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return i
}

// leadingDigits takes a word in which digits have become their values.
func leadingDigits(values uint64) int {
	return bits.TrailingZeros64((values|(values+(0x80-10)*each))&tops) / 8
}

// A Label is the text before a value in an object, such as `,"name":`.
type Label struct {
	Text string
	// These have its first 16 bytes, and ones where those are.
	words, masks [2]uint64
}

// NewLabel keeps text.
func NewLabel(text string) Label {
	var own, ones [16]byte
	copy(ones[:copy(own[:], text)], "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff")
	word := binary.LittleEndian.Uint64
	return Label{text, [2]uint64{word(own[:]), word(own[8:])}, [2]uint64{word(ones[:]), word(ones[8:])}}
}

// Starts reports whether text starts with the label, and goes on.
func (l *Label) Starts(text string) bool {
	if len(text) > 16 && len(l.Text) <= 16 { // two words cost less than a call
		return (at(text, 0)^l.words[0])&l.masks[0]|(at(text, 8)^l.words[1])&l.masks[1] == 0
	}
	return len(text) > len(l.Text) && text[:len(l.Text)] == l.Text
}
