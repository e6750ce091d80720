package partitions

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

const (
	envelopeVersion = 2
	// maxSender keeps a malformed record from growing the table of senders without bound.
	maxSender = 1 << 20
)

// flags describe a repartition record.
type flags byte

const (
	safe        flags = 1 << iota // the sender's safe time is its watermark
	hasPosition                   // the reader takes records in order
	timeOnly                      // there is no data; only format 1 has such records
	nullValue                     // the value is Kafka's null
	hasPartitionTime
	hasSenderTime
	hasExtra
	hasOrigin // it is not that of the position, which is a later record's

	ofFormat1 = timeOnly | nullValue | hasPartitionTime | hasSenderTime
)

// envelope is the start of a repartition record's value: the time and the order that travel with it.
type envelope struct {
	flags         flags
	sender        int32
	partitionTime int64 // the agreed time of the record's source partition
	senderTime    int64 // the sender's watermark
	position      step.Position
	origin        int64
	extra         []byte // a graph.Extra
}

// appendTo writes the envelope and then the value. Times are stored as differences from the record's own, at.
func (e *envelope) appendTo(dst []byte, at int64, value []byte) []byte {
	start, f := len(dst), e.flags
	dst = binary.AppendUvarint(append(dst, envelopeVersion, 0), uint64(e.sender))
	if e.partitionTime != record.NoTime {
		f, dst = f|hasPartitionTime, binary.AppendVarint(dst, e.partitionTime-at)
	}
	if e.senderTime != record.NoTime {
		f, dst = f|hasSenderTime, binary.AppendVarint(dst, e.senderTime-at)
	}
	if f&hasPosition != 0 {
		if dst = appendOrigin(binary.AppendVarint(dst, e.position.Time-at), e.position.Origin); e.origin != e.position.Origin {
			f, dst = f|hasOrigin, appendOrigin(dst, e.origin)
		}
	}
	if len(e.extra) > 0 {
		f, dst = f|hasExtra, append(binary.AppendVarint(dst, int64(len(e.extra))), e.extra...)
	}
	if value == nil {
		f |= nullValue
	}
	dst[start+1] = byte(f)
	return append(dst, value...)
}

var errEnvelope = errors.New("the record was not written by Levada")

// parse reads the envelope of a repartition record's value, and returns the rest. Both point into data.
func (e *envelope) parse(data []byte, at int64) (value []byte, err error) {
	if len(data) < 3 || data[0] == 0 {
		return nil, errEnvelope
	}
	if data[0] > envelopeVersion {
		return nil, fmt.Errorf("a repartition record of format %d was %w, or by another program", data[0], kv.ErrNewerFormat)
	}
	sender, n := binary.Uvarint(data[2:])
	if n <= 0 || sender >= maxSender {
		return nil, errEnvelope
	}
	*e = envelope{flags: flags(data[1]), sender: int32(sender), partitionTime: record.NoTime, senderTime: record.NoTime}
	if data[0] == 1 {
		e.flags &= ofFormat1
	}
	in := varints{rest: data[2+n:]}
	if e.flags&hasPartitionTime != 0 {
		e.partitionTime = at + in.next()
	}
	if e.flags&hasSenderTime != 0 {
		e.senderTime = at + in.next()
	}
	if e.flags&hasPosition != 0 {
		e.position = step.Position{Time: at + in.next(), Origin: in.origin()}
		if e.origin = e.position.Origin; e.flags&hasOrigin != 0 {
			e.origin = in.origin()
		}
	}
	if e.flags&hasExtra != 0 {
		size := in.next()
		if size < 0 || size > int64(len(in.rest)) {
			return nil, errEnvelope
		}
		e.extra, in.rest = in.rest[:size], in.rest[size:]
	}
	switch {
	case in.short:
		return nil, errEnvelope
	case e.flags&nullValue != 0:
		return nil, nil
	}
	return in.rest, nil
}

// appendOrigin writes the partition and the offset apart, since both are small.
func appendOrigin(dst []byte, origin int64) []byte {
	return binary.AppendVarint(binary.AppendVarint(dst, origin/graph.OffsetsPerPartition), origin%graph.OffsetsPerPartition)
}

func (v *varints) origin() int64 { return v.next()*graph.OffsetsPerPartition + v.next() }

type varints struct {
	rest  []byte
	short bool
}

func (v *varints) next() int64 {
	n, size := binary.Varint(v.rest)
	if size <= 0 {
		v.short = true
		return 0
	}
	v.rest = v.rest[size:]
	return n
}

// TimeOnly reports whether a record of a repartition topic carries no data, so that nothing is lost with it.
func TimeOnly(r *record.Record) bool {
	var e envelope
	_, err := e.parse(r.Value, r.Time)
	return err == nil && e.flags&timeOnly != 0
}
