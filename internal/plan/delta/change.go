// Package delta has the operators that keep a multiset of rows up to date while their inputs change.
//
// Rows have no ids, so changes commute: the final state cannot depend on the order between tasks. A row is taken back by the
// task that added it, along the same way, so no count goes below zero. Each operator that keeps state reads a repartition of its
// own. The functions that operators are given must always have the same result for a row, and may run on any goroutine.
//
// This package is for Levada's own use, and may change.
package delta

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// Row is a JSON value, a failure, or empty for none.
type Row = jsonval.Value

// Change takes one row out and puts another in.
type Change struct{ Was, Now Row }

// A failure stands in for a row that could not be computed, and comes and goes like any other. Operators pass it on untouched.
// It is failureMark, with which no JSON starts, and then an object.
const failureMark = '!'

// longestMessage is in bytes.
const longestMessage = 2000

func failure(step string, err error) Row {
	message := err.Error()
	message = strings.ToValidUTF8(message[:min(len(message), longestMessage)], "")
	return Row(failureMark) + `{"error":` + jsonval.Quote(message) + `,"step":` + jsonval.Quote(step) + `}`
}

func failed(r Row) bool { return r != "" && r[0] == failureMark }

// split separates a change's rows from its failures.
func (c Change) split() (rows, failures Change) {
	if rows = c; failed(c.Was) {
		rows.Was, failures.Was = "", c.Was
	}
	if failed(c.Now) {
		rows.Now, failures.Now = "", c.Now
	}
	return rows, failures
}

// idSize is how much of a SHA-256 hash stands for a row in a key.
const idSize = 20

func appendID[T ~string | ~[]byte](dst []byte, text T) []byte {
	sum := sha256.Sum256([]byte(text))
	return append(dst, sum[:idSize]...)
}

func textID[T ~string | ~[]byte](text T) string { return hex.EncodeToString(appendID(nil, text)) }

// hashedKey starts a key that stands for a longer one. JSON, which most keys are, never starts with it.
const hashedKey = 0xff

// shortKey returns a key that is no longer than a hash needs to be.
func shortKey(key string) string {
	if len(key) <= 3*idSize {
		return key
	}
	return string(appendID([]byte{hashedKey}, key))
}
