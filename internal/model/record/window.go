package record

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
)

// WindowHeader names the window of a result that is written under its plain key, as "START/END TOPIC" with the bounds
// in epoch milliseconds. Jobs pass headers on, so it counts only in that topic. With none named, it counts in any.
const WindowHeader = "levada.window"

// WithWindow returns a copy of headers that names this window and no other.
func WithWindow(headers []Header, start, end int64, topic string) []Header {
	text := strconv.AppendInt(append(strconv.AppendInt(make([]byte, 0, 32+len(topic)), start, 10), '/'), end, 10)
	if topic != "" {
		text = append(append(text, ' '), topic...)
	}
	return append(slices.DeleteFunc(slices.Clone(headers), isWindow), Header{WindowHeader, text})
}

// WindowOf returns the window that the headers of a record in topic name.
func WindowOf(headers []Header, topic string) (start, end int64, ok bool) {
	i := slices.IndexFunc(headers, isWindow)
	if i < 0 {
		return 0, 0, false
	}
	bounds, in, limited := bytes.Cut(headers[i].Value, []byte{' '})
	from, to, _ := bytes.Cut(bounds, []byte{'/'})
	start, startErr := strconv.ParseInt(string(from), 10, 64)
	end, endErr := strconv.ParseInt(string(to), 10, 64)
	return start, end, startErr == nil && endErr == nil && (!limited || string(in) == topic)
}

func isWindow(h Header) bool { return h.Key == WindowHeader }

// WithdrawnHeader is on a tombstone that takes back a record which has no key of its own, and has that record's value as JSON.
const WithdrawnHeader = "levada.withdrawn"

// Withdrawing returns a copy of headers for such a tombstone.
func Withdrawing(headers []Header, value []byte) []Header {
	return append(slices.Clip(headers), Header{WithdrawnHeader, value})
}

// Withdrawn returns the value that r takes back, if it is such a tombstone.
func Withdrawn(r *Record) (value []byte, ok bool) {
	i := slices.IndexFunc(r.Headers, func(h Header) bool { return h.Key == WithdrawnHeader })
	if i < 0 || r.Value != nil || !json.Valid(r.Headers[i].Value) {
		return nil, false
	}
	return r.Headers[i].Value, true
}
