package layout

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/move"
	"github.com/levada-streams/levada/internal/model/record"
)

// Some keys of metadata mark how far a task has got, in bytes that sort as progress does. After a rescale a task has keys from
// several old ones, which had not got equally far. It goes on from the least of their marks, and inherits them all.

// inherited has a mark for each old task, for each rescale whose marks may still be ahead.
type inherited [][][]byte

const inheritedSuffix = " before"

func inheritedKey(mark []byte) []byte { return append(slices.Clip(mark), inheritedSuffix...) }

func readInherited(store kv.Reader, mark []byte) (inherited, error) {
	stored, err := store.Get(kv.Metadata, inheritedKey(mark))
	if stored == nil {
		return nil, err
	}
	return parseInherited(bytes.Clone(stored))
}

func parseInherited(stored []byte) (all inherited, err error) {
	for f := (fields{rest: stored}); len(f.rest) > 0; {
		var marks [][]byte
		for tasks := f.number(); tasks > 0 && !f.short; tasks-- {
			marks = append(marks, f.next())
		}
		if all = append(all, marks); f.short || marks == nil {
			return nil, fmt.Errorf("the marks from before a rescale are cut short: %w", kv.ErrDamaged)
		}
	}
	return all, nil
}

// of returns the furthest mark of the tasks that have had a key, or nil.
func (all inherited) of(key []byte) (furthest []byte) {
	for _, marks := range all {
		if mark := marks[record.Place(key, len(marks))]; bytes.Compare(mark, furthest) > 0 {
			furthest = mark
		}
	}
	return furthest
}

// isMark reports whether a key of metadata is a mark, or what has been inherited of it.
func isMark(key, mark []byte) bool {
	return bytes.Equal(bytes.TrimSuffix(key, []byte(inheritedSuffix)), mark)
}

// moveMark takes a key for which isMark holds.
func moveMark(m *move.Move, mark, key, value []byte) error {
	return m.Gather(key, value, func() error {
		marks := m.Gathered(mark)
		least := slices.MinFunc(marks, bytes.Compare)
		all, err := parseInherited(m.Gathered(inheritedKey(mark))[0])
		if err != nil {
			return err
		}
		var stored []byte
		for _, marks := range append(all, marks) {
			if bytes.Compare(slices.MaxFunc(marks, bytes.Compare), least) <= 0 {
				continue
			}
			stored = binary.AppendVarint(stored, int64(len(marks)))
			for _, mark := range marks {
				stored = appendField(stored, mark)
			}
		}
		if err := m.GiveAll(mark, least); err != nil {
			return err
		}
		return m.GiveAll(inheritedKey(mark), stored)
	})
}
