package aggregate

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
)

// A stored State is a version byte and the number of cells. Each cell then has its name,
// function, count and time, and its total or chosen value as JSON, which is empty for a count
// or an empty cell. From stddev on, the functions have one more text. Numbers are unsigned varints, and text follows its length.
const version = 1

var errDamaged = errors.New("the stored aggregate is damaged")

// Format names a State's bytes, in stores and in repartition topics alike.
const Format = "pipeline-aggregate"

// Encode appends the bytes of s.
func Encode(dst []byte, s State) ([]byte, error) {
	dst = binary.AppendUvarint(append(dst, version), uint64(len(s)))
	for i := range s {
		c := &s[i]
		dst = appendText(dst, c.name)
		dst = binary.AppendUvarint(dst, uint64(c.function))
		dst = binary.AppendUvarint(dst, uint64(c.count))
		dst = binary.AppendUvarint(dst, uint64(c.time))
		if c.count > 0 && c.function.totals() {
			var buf [32]byte
			dst = appendText(dst, c.total.Append(buf[:0]))
		} else {
			dst = appendText(dst, string(c.chosen))
		}
		if c.function >= StdDev {
			dst = appendText(dst, c.more)
		}
	}
	return dst, nil
}

func appendText[T string | []byte](dst []byte, text T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// Decode reads what Encode wrote.
func Decode(data []byte) (s State, err error) {
	err = s.Reuse(data, graph.Reusing{})
	return s, err
}

// Reuse implements graph.Reusable.
func (s *State) Reuse(data []byte, _ graph.Reusing) error {
	if len(data) > 0 && data[0] > version {
		return fmt.Errorf("the stored aggregate has format %d, and this release reads up to %d: upgrade Levada", data[0], version)
	}
	const leastCell = 5
	r := reader{data: data}
	format, cells := r.number(), r.number()
	if r.failed || format != version || cells > uint64(len(data)/leastCell) {
		return errDamaged
	}
	if *s == nil || len(*s) != int(cells) {
		*s = make(State, cells)
	}
	for i := range *s {
		if err := (*s)[i].read(&r); err != nil {
			return err
		}
	}
	if r.at != len(data) {
		return errDamaged
	}
	return nil
}

func (c *cell) read(r *reader) (err error) {
	name, function, count, time := r.text(c.name), r.number(), int64(r.number()), int64(r.number())
	*c = cell{name: name, function: Function(function), count: count, time: time}
	var empty bool
	if c.function.totals() {
		total := r.bytes()
		if empty = len(total) == 0; !empty {
			c.total, err = decimal.Parse(string(total))
		}
	} else if text := r.text(""); text != "" {
		c.chosen, err = jsonval.ParseText(text)
	} else {
		empty = true
	}
	if c.function >= StdDev {
		c.more = r.text("")
	}
	if r.failed || function >= uint64(len(allNames)) || count < 0 || empty != (c.function == Count || c.function == Collect || count == 0) || !c.sound() {
		return errDamaged
	} else if err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return nil
}

// sound checks the further text of a cell.
func (c *cell) sound() bool {
	switch c.function {
	case StdDev:
		_, err := decimal.Parse(cmp.Or(c.more, "0"))
		return err == nil
	case Collect:
		end := 0
		for i := range items(c.more) {
			if _, err := jsonval.ParseText(string(i.value)); err != nil {
				return false
			}
			end = i.end()
		}
		return end == len(c.more)
	default:
		return true
	}
}

// reader hands out texts that share one copy of the data.
type reader struct {
	data   []byte
	copied string
	at     int
	failed bool
}

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.data[r.at:])
	r.at += max(size, 0)
	r.failed = r.failed || size <= 0
	return n
}

func (r *reader) bytes() []byte {
	size := r.number()
	if size > uint64(len(r.data)-r.at) {
		r.failed = true
		return nil
	}
	r.at += int(size)
	return r.data[r.at-int(size) : r.at]
}

// text needs no copy if it is what was expected.
func (r *reader) text(expected string) string {
	b := r.bytes()
	if string(b) == expected {
		return expected
	} else if r.copied == "" {
		r.copied = string(r.data)
	}
	return r.copied[r.at-len(b) : r.at]
}
