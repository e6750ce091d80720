package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/cli/internal/datafile"
	"github.com/levada-streams/levada/internal/files/rows"
	"github.com/levada-streams/levada/internal/files/sorted"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
)

// flushSize is how many bytes a loader gathers, over all partitions, before it sends them.
const flushSize = 1 << 20

// row is a record on its way from a file to a topic.
type row struct {
	record.Record
	File, Line int // File is an index into the loader's paths
}

// timeSorter puts rows in order of time.
type timeSorter struct {
	sorted.Items
	asRead bool // it only holds them, and keeps their order
	key    []byte
	data   packed
}

func (s *timeSorter) add(r row) error {
	if !s.asRead {
		s.key = appendOrdered(s.key[:0], r.Time)
	}
	s.data = s.data[:0].withNumber(r.Time).withNumber(int64(r.File)).withNumber(int64(r.Line)).withBytes(r.Key).withBytes(r.Value)
	return s.Add(s.key, s.data)
}

func (s *timeSorter) drain(visit func(row) error) error {
	what := "loading in order of time"
	if s.asRead {
		what = "loading"
	}
	return drainSorted(&s.Items, what, func(_, data []byte) error {
		var r row
		p := packed(data)
		r.Time, r.File, r.Line, r.Key, r.Value = p.number(), int(p.number()), int(p.number()), p.bytes(), p.bytes()
		return visit(r)
	})
}

// loader writes the rows of files to one topic, placing each key as Java's producer does.
type loader struct {
	loadOptions
	client  *kafka.Client
	topic   string
	configs map[string]string // of the topic, if it has to be created
	paths   []datafile.Entry
	// convert makes a row's record, which may point into the row.
	convert func(value []byte) (record.Record, error)
	// placed, if set, hears where each row goes.
	placed func(partition int32, file, line int) error
	// transaction, if set, takes the rows, and is the caller's to end.
	transaction *changelog.Producer

	notes         int             // that reading has given
	outputs       []record.Output // one for each partition, once the topic is open
	held, written int64           // rows
	size          int             // of the rows held
	inDoubt       bool            // sending those has failed, so the broker may have any of them
}

// load returns once the broker has every row. After an error, written counts those that it has.
func (l *loader) load(ctx context.Context) error {
	add := func(r row) error { return l.add(ctx, r) }
	keep := add
	order := timeSorter{Items: sorted.Items{Limit: sortMemory}}
	defer order.Close()
	if l.sortByTime {
		keep = order.add
	}
	if len(l.paths) > 1 {
		l.learnKinds(ctx)
	}
	if err := l.readAll(ctx, keep); err != nil {
		return err
	}
	if l.sortByTime {
		if err := order.drain(add); err != nil {
			return err
		}
	}
	if err := l.open(ctx); err != nil { // an empty file still gets its topic
		return err
	}
	return l.flush(ctx)
}

// learnKinds has each column read alike in all the files.
func (l *loader) learnKinds(ctx context.Context) {
	l.rows.Kinds = new(rows.Kinds)
	meter := newReadMeter(l.paths)
	defer meter.show()()
	for i, entry := range l.paths {
		meter.begin(i)
		path := entry.Path
		if info, err := os.Stat(path); path == "-" || err != nil || !info.Mode().IsRegular() || ctx.Err() != nil {
			continue
		}
		if in, err := os.Open(path); err == nil {
			options, _ := entry.WithFolders(l.rows, nil)
			datafile.Learn(l.rows.Kinds, &stoppable{ctx, in, &meter.at}, path, options)
			_ = in.Close()
		}
	}
}

func (l *loader) readAll(ctx context.Context, keep func(row) error) error {
	meter := newReadMeter(l.paths)
	defer meter.show()()
	for i := range l.paths {
		meter.begin(i)
		if err := l.read(ctx, i, meter, keep); err != nil {
			return err
		}
	}
	if len(l.paths) > 1 && l.notes > mostNotes {
		say("%s on these files left out", count(l.notes-mostNotes, "more note"))
	}
	return nil
}

// mostNotes keeps a folder of a thousand like files from giving a thousand like notes.
const mostNotes = 50

func (l *loader) note(message string) {
	if l.notes++; l.notes <= mostNotes || len(l.paths) == 1 {
		say("%s", message)
	}
}

func (l *loader) read(ctx context.Context, file int, meter *readMeter, keep func(row) error) error {
	entry := l.paths[file]
	in, name := os.Stdin, fileName(entry)
	if entry.Path != "-" {
		var err error
		// A named pipe does not open until it has a writer.
		if in, err = unlessStopped(ctx, 0, func() (*os.File, error) { return os.Open(entry.Path) }); err != nil {
			return mistake{err}
		}
		defer in.Close()
	}
	var r io.Reader = &stoppable{ctx, in, &meter.at}
	var flushErr error
	if info, err := in.Stat(); err != nil || !info.Mode().IsRegular() {
		r = &pipe{ctx: ctx, in: in, beforeWait: func() error {
			flushErr = l.flush(ctx)
			return flushErr
		}}
	}
	options, visit := entry.WithFolders(l.rows, func(line int, value []byte) error {
		if err := ctx.Err(); err != nil { // a table from a pipe is read from a copy, which does not heed it
			return err
		}
		meter.rows.Add(1)
		rec, err := l.convert(value)
		if err != nil {
			return &rows.Error{Name: name, Line: line, Err: err}
		}
		return keep(row{Record: rec, File: file, Line: line})
	})
	options.Note = l.note
	err := datafile.Read(r, name, options, visit)
	switch {
	case flushErr != nil:
		return flushErr
	case err != nil && ctx.Err() != nil: // which a reader may take for a fault of the file
		return ctx.Err()
	case errors.As(err, new(*rows.Error)):
		return mistake{err}
	}
	return err
}

// findFiles returns the files that some paths, folders and patterns stand for, with - for standard input.
func findFiles(given []string) ([]datafile.Entry, error) {
	list := datafile.List{Note: func(message string) { say("%s", message) }}
	for _, path := range given {
		if path == "-" {
			list.AddStdin()
		} else if err := list.Add(path); err != nil {
			return nil, mistake{err}
		}
	}
	return list.Entries(), nil
}

func fileName(e datafile.Entry) string {
	if e.Path == "-" {
		return "standard input"
	}
	return e.Path
}

// regularSize reports false for a pipe, and for what cannot be found.
func regularSize(e datafile.Entry) (size int64, isRegular bool) {
	info, err := os.Stat(e.Path)
	if e.Path == "-" {
		info, err = os.Stdin.Stat()
	}
	if err != nil || !info.Mode().IsRegular() {
		return 0, false
	}
	return info.Size(), true
}

// open waits for the first row, so that a file which cannot be read leaves no topic behind.
func (l *loader) open(ctx context.Context) error {
	if l.outputs != nil {
		return nil
	}
	topics, err := l.client.Topics(ctx, l.topic)
	if _, exists := topics[l.topic]; err == nil && !exists {
		if _, err = l.client.CreateTopic(ctx, l.topic, max(1, int(l.partitions)), l.configs); err == nil {
			topics, err = l.client.Topics(ctx, l.topic)
		}
	}
	switch n := topics[l.topic].Partitions; {
	case err != nil:
		return err
	case n == 0:
		return fmt.Errorf("topic %q was deleted as soon as it was created", l.topic)
	case l.partitions != 0 && n != int(l.partitions):
		return mistakef("topic %q exists with %s; leave out --partitions %d", l.topic, count(n, "partition"), l.partitions)
	}
	for _, p := range kafka.PartitionsOf(l.topic, topics[l.topic].Partitions) {
		l.outputs = append(l.outputs, record.Output{Partition: p, Batch: new(record.Batch)})
	}
	return nil
}

func (l *loader) add(ctx context.Context, r row) error {
	if err := l.open(ctx); err != nil {
		return err
	}
	// Rows without a key are dealt in turn, so that every partition spans the same time.
	partition := int32((l.written + l.held) % int64(len(l.outputs)))
	if r.Key != nil {
		partition = record.Place(r.Key, len(l.outputs))
	}
	if l.placed != nil {
		if err := l.placed(partition, r.File, r.Line); err != nil {
			return err
		}
	}
	batch := l.outputs[partition].Batch
	before := batch.Size()
	batch.Append(&r.Record)
	l.held++
	if l.size += batch.Size() - before; l.size < flushSize {
		return nil
	}
	return l.flush(ctx)
}

func (l *loader) flush(ctx context.Context) error {
	if l.held == 0 {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := l.write(ctx); err != nil {
		l.inDoubt = true
		return err
	}
	for i := range l.outputs {
		l.outputs[i].Batch.Release()
		l.outputs[i].Batch = record.NewBatch(flushSize / len(l.outputs))
	}
	l.written, l.held, l.size = l.written+l.held, 0, 0
	return nil
}

func (l *loader) write(ctx context.Context) error {
	if l.transaction != nil {
		return l.transaction.Add(ctx, l.outputs)
	}
	_, err := l.client.Append(ctx, l.outputs...)
	return err
}

// stoppable is a file whose reads fail once the context has ended, and that tells how far they have got.
type stoppable struct {
	ctx  context.Context
	file *os.File
	at   *atomic.Int64
}

func (s *stoppable) Read(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := s.file.Read(p)
	s.at.Add(int64(n))
	return n, err
}

func (s *stoppable) ReadAt(p []byte, offset int64) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := s.file.ReadAt(p, offset)
	s.at.Add(int64(n))
	return n, err
}

func (s *stoppable) Seek(offset int64, whence int) (int64, error) {
	at, err := s.file.Seek(offset, whence)
	s.at.Store(at)
	return at, err
}

// pipe is an input that may keep its reader waiting, such as the output of tail -f.
type pipe struct {
	ctx        context.Context
	in         io.Reader
	beforeWait func() error
	buffer     [64 << 10]byte
	err        error // sticks, since a terminal would wait again after its end of file
}

func (p *pipe) Read(dst []byte) (int, error) {
	if p.err = cmp.Or(p.err, p.ctx.Err()); p.err == nil {
		p.err = p.beforeWait()
	}
	if p.err != nil {
		return 0, p.err
	}
	var n int
	buffer := p.buffer[:min(len(dst), len(p.buffer))] // the read may outlive this call
	n, p.err = unlessStopped(p.ctx, 0, func() (int, error) { return p.in.Read(buffer) })
	return copy(dst, buffer[:n]), p.err
}
