package graph

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/model/kv"
)

const manifestFormat = 2

// UnmarshalJSON reads a manifest of any format so far.
func (m *Manifest) UnmarshalJSON(data []byte) error {
	type plain Manifest // without this method
	if err := json.Unmarshal(data, (*plain)(m)); err != nil {
		return err
	}
	if m.Format > manifestFormat {
		return fmt.Errorf("a manifest of format %d was %w", m.Format, kv.ErrNewerFormat)
	}
	for name, e := range m.Stores {
		if m.Format == 0 && e.Layout == (Layout{}) { // or else it has been read, and written again with a Change
			m.Stores[name] = e.fromFormat1()
		}
	}
	return nil
}

// fromFormat1 takes the layout out of the text in which format 1 had it beside the windows.
func (e Entry) fromFormat1() Entry {
	millis := func(text string) int64 {
		d, _ := time.ParseDuration(strings.ReplaceAll(text, " ", "")) // Levada wrote it
		return d.Milliseconds()
	}
	var rest []string
	for part := range strings.SplitSeq(e.Window, ", ") {
		if width, ok := strings.CutPrefix(part, "segments of "); ok {
			e.Layout.Segments = millis(width)
		} else if grace, ok := strings.CutPrefix(part, "grace "); ok {
			e.Layout.Slack = millis(grace)
		} else if grace, ok := strings.CutSuffix(part, " grace"); ok {
			e.Layout.Slack, e.Layout.Grace = millis(grace), millis(grace)
		} else if part == "final" {
			e.Layout.Final = true
		} else {
			rest = append(rest, part)
		}
		if within, ok := strings.CutPrefix(part, "within "); ok {
			e.Layout.Slack = millis(within)
		}
	}
	e.Window = strings.Join(rest, ", ")
	return e
}
