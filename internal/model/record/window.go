package record

import (
	"bytes"
	"slices"
	"strconv"
)

// WindowHeader names the window of a result that is written under its plain key, as START/END in epoch milliseconds.
const WindowHeader = "levada.window"

// WithWindow returns a copy of headers that names this window and no other.
func WithWindow(headers []Header, start, end int64) []Header {
	bounds := strconv.AppendInt(append(strconv.AppendInt(nil, start, 10), '/'), end, 10)
	others := slices.DeleteFunc(slices.Clone(headers), func(h Header) bool { return h.Key == WindowHeader })
	return append(others, Header{WindowHeader, bounds})
}

// WindowOf returns the window that headers name.
func WindowOf(headers []Header) (start, end int64, ok bool) {
	i := slices.IndexFunc(headers, func(h Header) bool { return h.Key == WindowHeader })
	if i < 0 {
		return 0, 0, false
	}
	from, to, _ := bytes.Cut(headers[i].Value, []byte{'/'})
	start, startErr := strconv.ParseInt(string(from), 10, 64)
	end, endErr := strconv.ParseInt(string(to), 10, 64)
	return start, end, startErr == nil && endErr == nil
}
