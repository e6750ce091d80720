package graph

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/kv"
)

const manifestFormat = 2

// manifest is a Manifest without its methods.
type manifest Manifest

// storedManifest lists the ids of repartition topics apart. A node of format 1 cannot read their records. Not finding
// them where it looks, it takes them for removed, and gives up its tasks as it would for any such change.
type storedManifest struct {
	manifest
	Queues map[string]string `json:"queues,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (m Manifest) MarshalJSON() ([]byte, error) {
	stored := storedManifest{manifest(m), map[string]string{}}
	stored.IDs = maps.Clone(m.IDs)
	for topic, id := range m.internal() {
		if strings.HasSuffix(topic, "-repartition") || strings.HasSuffix(topic, "-forward") {
			stored.Queues[topic] = id
			delete(stored.IDs, topic)
		}
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads a manifest of any format so far.
func (m *Manifest) UnmarshalJSON(data []byte) error {
	var stored storedManifest
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	if *m = Manifest(stored.manifest); m.Format > manifestFormat {
		return fmt.Errorf("a manifest of format %d was %w", m.Format, kv.ErrNewerFormat)
	}
	if m.IDs == nil {
		m.IDs = map[string]string{}
	}
	maps.Copy(m.IDs, stored.Queues)
	for name, e := range m.Stores {
		if m.Format == 0 {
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
