package kafka

import (
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/IBM/sarama"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// deflater compresses the records of one batch after another.
type deflater struct {
	codec sarama.CompressionCodec
	level int // as in sarama's Producer.CompressionLevel

	plain  []byte
	zstd   *zstd.Encoder
	stream interface {
		io.WriteCloser
		Reset(io.Writer)
	}
}

// deflate replaces data[from:] with its compressed form.
func (d *deflater) deflate(data []byte, from int) ([]byte, error) {
	if d.codec == sarama.CompressionNone {
		return data, nil
	}
	if err := d.open(); err != nil {
		return nil, permanent(fmt.Errorf("compress records: %w", err))
	}
	d.plain, data = append(d.plain[:0], data[from:]...), data[:from]
	switch d.codec {
	case sarama.CompressionSnappy:
		return append(data, xerial.Encode(data[from:], d.plain)...), nil // it writes its own head only to an empty slice
	case sarama.CompressionZSTD:
		return d.zstd.EncodeAll(d.plain, data), nil
	}
	out := bytes.NewBuffer(data)
	d.stream.Reset(out)
	_, err := d.stream.Write(d.plain)
	err = cmp.Or(err, d.stream.Close())
	return out.Bytes(), err
}

// open makes the codec's writer, the first time.
func (d *deflater) open() (err error) {
	if d.stream != nil || d.zstd != nil {
		return nil
	}
	switch d.codec {
	case sarama.CompressionSnappy:
	case sarama.CompressionGZIP:
		level := gzip.DefaultCompression
		if d.level != sarama.CompressionLevelDefault {
			level = d.level
		}
		d.stream, err = gzip.NewWriterLevel(nil, level)
	case sarama.CompressionLZ4:
		w := lz4.NewWriter(nil)
		d.stream, err = w, w.Apply(lz4.BlockSizeOption(lz4.Block64Kb))
	case sarama.CompressionZSTD:
		level := zstd.SpeedDefault
		if d.level != sarama.CompressionLevelDefault {
			level = zstd.EncoderLevelFromZstd(d.level)
		}
		d.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1))
	default:
		err = fmt.Errorf("there is no codec %d", d.codec)
	}
	return err
}
