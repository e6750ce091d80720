package step

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

const (
	// metadataVersion is the format of metadata that has Taken or Packed, which no reader may ignore. All others have format 1.
	metadataVersion = 2
	// maxMetadata is a little under the default of the broker's offset.metadata.max.bytes.
	maxMetadata = 4000
	// maxUnpacked bounds what malformed metadata can inflate to.
	maxUnpacked = 1 << 20
)

// ErrForeign says that offset metadata was not written by Levada.
var ErrForeign = errors.New("the offsets were not committed by Levada")

// Metadata is what a task keeps in the metadata of an input's committed offset. The tasks downstream read it too.
type Metadata struct {
	Version int `json:"levada"`

	// Time is the input's watermark. Nil is none yet.
	Time *int64 `json:"time,omitempty"`
	Idle bool   `json:"idle,omitempty"`
	// Leaps is set on a source partition while its watermark alone does not say how to judge the next record.
	Leaps *Leaps `json:"leaps,omitempty"`
	// Key is a hash of the last record's key.
	Key int32 `json:"key,omitempty"`
	// IdleSince is when, by the wall clock, a source partition fell idle after its last record.
	IdleSince int64 `json:"idle_since,omitempty"`
	// Taken lists the records at and after the offset that have been processed already.
	Taken []Taken `json:"taken,omitempty"`
	// HandedOver says that the partition is read by a forwarding stage from here on.
	HandedOver bool `json:"handed_over,omitempty"`
	// Run identifies the run to the end that has finished with a source partition.
	Run uint32 `json:"run,omitempty"`

	// Began is the offset at which the job began to read a source partition, or -1 if that is not known. Nil is its very start.
	Began *int64 `json:"began,omitempty"`
	// Shift is what has to be added to an offset of a mirrored partition for the origins of its records to go on from the original's.
	Shift int64 `json:"shift,omitempty"`

	// Logs is set on a task's first input. It has the task's changelogs, each under its LogName.
	Logs map[string]Reach `json:"logs,omitempty"`

	Times
	// Busy says that the task has output to come even if no more input does.
	Busy bool `json:"busy,omitempty"`

	// Packed holds all the other fields, deflated, if they are too long.
	Packed []byte `json:"packed,omitempty"`
}

// Reach says that a changelog ends at End or later, and how many losses of its end the user has accepted.
type Reach struct {
	End    int64 `json:"end"`
	Losses int   `json:"losses,omitempty"`
}

// After reports whether r is the later word on a changelog.
func (r Reach) After(other Reach) bool {
	return r.Losses > other.Losses || r.Losses == other.Losses && r.End > other.End
}

// LogName is a hash of a changelog's partition and its topic's id.
func LogName(p record.Partition, id record.TopicID) string {
	return strconv.FormatUint(xxhash.Sum64(fmt.Append(nil, p, id))>>24, 36)
}

// Position is a record's place in the order in which tasks take records: the watermark that its source partition had
// with it, and then its origin, which is one number for its topic, partition and offset there.
type Position struct {
	Time   int64 `json:"t,omitempty"`
	Origin int64 `json:"o,omitempty"`
}

// Compare orders two positions.
func (p Position) Compare(q Position) int {
	if p.Time != q.Time {
		return cmp.Compare(p.Time, q.Time)
	}
	return cmp.Compare(p.Origin, q.Origin)
}

// Taken stands for the records of a repartition that lie below an offset and, in order of position and then of
// offset, are no later than one record.
type Taken struct {
	Below int64 `json:"below"`
	Position
	At int64 `json:"at"`
}

// Outlet is what a task tells the readers of a repartition. No record that it writes later has an earlier position.
type Outlet struct {
	Time    int64 `json:"time"`
	Lag     int64 `json:"lag,omitempty"` // of the safe time behind Time
	Idle    bool  `json:"idle,omitempty"`
	Dormant bool  `json:"dormant,omitempty"`
	Position
	// Furthest is the time of the latest position among the tasks that a rescale has replaced with this one, which goes on from the earliest.
	Furthest int64 `json:"furthest,omitempty"`
}

// Leaps is what a source partition remembers of records that were far ahead of it.
type Leaps struct {
	// Agreed is the time by which its records are judged.
	Agreed int64 `json:"agreed"`
	// Count is how many of the last records in a row were far ahead of Agreed. Their times go from Least to Latest.
	Count  int   `json:"count,omitempty"`
	Least  int64 `json:"least,omitempty"`
	Latest int64 `json:"latest,omitempty"`
	// Alone says that those all have one key, which the record before them did not have.
	Alone bool `json:"alone,omitempty"`
	// Doubt counts down the records since a leap was last contradicted.
	Doubt int `json:"doubt,omitempty"`
	// While Agreed may yet go back to Former, For counts the records that bear its last leap out, and Against those that do not.
	Former  int64 `json:"former,omitempty"`
	For     int   `json:"for,omitempty"`
	Against int   `json:"against,omitempty"`
}

// Encode returns it as Kafka stores it.
func (n Metadata) Encode() string {
	if n.Version = 1; len(n.Taken) > 0 {
		n.Version = metadataVersion
	}
	text, _ := json.Marshal(n) //nolint:errchkjson // numbers and strings cannot fail
	if len(text) > maxMetadata {
		var packed bytes.Buffer
		w, _ := flate.NewWriter(&packed, flate.BestCompression)
		_, _ = w.Write(text) // nor can a buffer
		_ = w.Close()
		text, _ = json.Marshal(Metadata{Version: metadataVersion, Packed: packed.Bytes()}) //nolint:errchkjson // as above
	}
	return string(text)
}

// WithLane adds to encoded metadata the lane in which its task commits, if there is one.
func WithLane(metadata, lane string) string {
	if lane == "" {
		return metadata
	}
	return strings.TrimSuffix(metadata, "}") + `,"lane":` + strconv.Quote(lane) + "}"
}

// LaneIn returns the lane that offset metadata names, or "".
func LaneIn(metadata string) string {
	var named struct {
		Lane string `json:"lane"`
	}
	_ = json.Unmarshal([]byte(metadata), &named) // ParseMetadata reports any fault
	return named.Lane
}

// ParseMetadata reads offset metadata.
func ParseMetadata(metadata string) (Metadata, error) {
	var n Metadata
	err := json.Unmarshal([]byte(metadata), &n) // which reads all that it can, whatever else it finds
	switch {
	case n.Version < 1:
		return Metadata{}, ErrForeign
	case n.Version > metadataVersion:
		return Metadata{}, fmt.Errorf("offset metadata of format %d was %w", n.Version, kv.ErrNewerFormat)
	case err == nil && n.Packed != nil:
		text := io.LimitReader(flate.NewReader(bytes.NewReader(n.Packed)), maxUnpacked)
		err = json.NewDecoder(text).Decode(&n)
		n.Packed = nil
	}
	if err != nil {
		return Metadata{}, fmt.Errorf("offset metadata is malformed: %w", err)
	}
	return n, nil
}
