package kafka

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/IBM/sarama"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/model/record"
)

// A compressed batch is read as a stream. One that grows to more than its reader has room for is delivered in parts,
// and fetched again for each. So that this stays rare, a part may be usualGrowth times the batch's size, within these bounds.
const usualGrowth, leastPart, mostPart = 10, 1 << 20, 8 << 20

// pieceSize is where a part is cut into several deliveries. A task that has finished with one may still point into it,
// and so keeps the collector from its last.
const pieceSize = 256 << 10

// overdraft is about how many bytes all of a client's feeds together may deliver beyond their credit, in such parts.
const overdraft = 24 << 20

// spare returns how large a part may be now. Every feed gets a little, so that none waits for another.
func (fr *fetcher) spare() int {
	fr.mu.Lock()
	defer fr.mu.Unlock()
	left := int64(overdraft)
	for _, f := range fr.feeds {
		left += min(f.credit.Load(), 0)
	}
	return max(int(left), overdraft/2/max(len(fr.feeds), 1))
}

// maxInflated is the most that a batch may grow to, unless the program has set sarama's own limit.
func maxInflated() int64 { return cmp.Or(int64(sarama.MaxDecompressedBatchSize), 64<<20) }

func errInflated() error {
	return permanent(fmt.Errorf("a batch at or soon after it is over the limit of %d MiB once decompressed; "+
		"have its producer write smaller batches, and write its records again: %w", maxInflated()>>20, sarama.ErrDecompressedBatchTooLarge))
}

// inflater holds what decompressing one batch takes.
type inflater struct {
	source  bytes.Reader
	gzip    gzip.Reader
	lz4     *lz4.Reader
	zstd    *zstd.Decoder
	snappy  []byte
	limited io.LimitedReader
	records bufio.Reader
	record  []byte
}

var inflaters = sync.Pool{New: func() any { return new(inflater) }}

func (d *decoder) addCompressed(b *kmsg.RecordBatch, codec sarama.CompressionCodec, room int) (whole bool, err error) {
	in, _ := inflaters.Get().(*inflater)
	defer inflaters.Put(in)
	defer in.source.Reset(nil)
	if in.limited.R, err = in.open(codec, b.Records); err != nil {
		return false, err
	}
	in.limited.N = maxInflated() + 1
	in.records.Reset(&in.limited)
	fresh, full := d.next <= b.FirstOffset, d.size()+max(room, min(max(usualGrowth*len(b.Records), leastPart), mostPart, d.spare()))
	left := b.NumRecords
	for ; left > 0 && err == nil && d.size() < full; left-- {
		if d.batch.Size() >= pieceSize {
			d.earlier, d.earlierSize = append(d.earlier, record.Fetched{Batch: d.batch, Next: d.next}), d.size()
			d.batch, d.capacity = nil, pieceSize*5/4
		}
		if err = in.next(); err == nil {
			err = d.addRecord(b, in.record)
		}
	}
	if fresh { // so that a batch over the limit is refused before any of it is processed
		_, rest := io.Copy(io.Discard, &in.limited)
		err = cmp.Or(err, rest)
	}
	if in.limited.N == 0 || errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = errInflated()
	}
	return left == 0, err
}

func (in *inflater) next() error {
	size, err := binary.ReadVarint(&in.records)
	if err != nil || size < 0 || size > maxInflated() {
		return cmp.Or(err, errMalformed)
	}
	in.record = slices.Grow(in.record[:0], int(size))[:size]
	_, err = io.ReadFull(&in.records, in.record)
	return err
}

func (in *inflater) open(codec sarama.CompressionCodec, data []byte) (_ io.Reader, err error) {
	switch in.source.Reset(data); codec {
	case sarama.CompressionGZIP:
		return &in.gzip, in.gzip.Reset(&in.source)
	case sarama.CompressionLZ4:
		if in.lz4 == nil {
			in.lz4 = lz4.NewReader(nil)
		}
		in.lz4.Reset(&in.source)
		return in.lz4, nil
	case sarama.CompressionZSTD:
		if in.zstd == nil { // with a concurrency of 1 it has no goroutine, and needs no closing
			if in.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20)); err != nil {
				return nil, err
			}
		}
		return in.zstd, in.zstd.Reset(&in.source)
	case sarama.CompressionSnappy:
		return &in.source, in.unsnap(data)
	default:
		return nil, permanent(fmt.Errorf("a batch has the unknown compression %d", codec))
	}
}

// unsnap decompresses all at once. Snappy has no stream to read from, but grows about twentyfold at most.
func (in *inflater) unsnap(data []byte) error {
	for size := int64(max(cap(in.snappy), 4*len(data))); ; size *= 2 {
		size = min(size, maxInflated())
		in.snappy = slices.Grow(in.snappy[:0], int(size))
		out, err := xerial.DecodeCapped(in.snappy[:0:size], data)
		if !errors.Is(err, xerial.ErrDstTooSmall) {
			in.source.Reset(out)
			return err
		}
		if size == maxInflated() {
			return errInflated()
		}
	}
}
