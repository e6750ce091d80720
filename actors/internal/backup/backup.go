// Package backup is the file that holds one consistent cut of a job.
//
// It has a signature and a version, the records in a zstd stream, the index as JSON, the index's length in 8 bytes, and
// the SHA-256 of all that comes before.
package backup

import (
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/partitions/cut"
)

const (
	signature = "Levada backup\n"
	version   = 1
	// Extension ends the name of a backup in a folder.
	Extension = ".backup"
	// maxIndex and maxFrame keep a file that has a right checksum and wrong contents from taking all memory.
	maxIndex, maxFrame = 256 << 20, 16 << 20
	window             = 1 << 20
)

// Index is all of a backup but its records.
type Index struct {
	App      string         `json:"app"`
	Taken    time.Time      `json:"taken"`
	Manifest graph.Manifest `json:"manifest"`
	Records  int64          `json:"records"`
	Inputs   []Input        `json:"inputs"`
}

// Input is where the job had got to in one partition: of a user's topic if it has an Anchor, or else of the topic with that role.
type Input struct {
	Name      string     `json:"name"`
	Partition int32      `json:"partition"`
	Offset    cut.Offset `json:"offset"`
	Anchor    *Anchor    `json:"anchor,omitempty"`
}

// Anchor says what lay around an offset, so that the same place can be found in a mirror.
type Anchor struct {
	// TopicID is that of the topic in which the offset itself holds.
	TopicID string `json:"topic_id"`
	// Before are the last few records before it. If Kafka had deleted all of those, After are the first few from it on.
	Before []Print `json:"before,omitempty"`
	After  []Print `json:"after,omitempty"`
	// Whole says that Kafka had deleted nothing.
	Whole bool `json:"whole,omitempty"`
	// Run counts the records before it, from the first whose timestamp is that of the last or later. RunSum is their hash.
	Run    int64  `json:"run,omitempty"`
	RunSum uint64 `json:"run_sum,omitempty"`
}

// Print stands for a record: its timestamp, and the XXH64 of its key and value.
type Print struct {
	Time int64  `json:"time"`
	Sum  uint64 `json:"sum"`
}
