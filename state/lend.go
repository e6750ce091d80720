package state

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"sync"

	"github.com/levada-streams/levada/internal/model/kv"
)

// A file is lent without bbolt. A long transaction there would hold up a close and a remapping, and with that every
// read, and would keep all pages from being used again. But a run's pages never change, so plain reads will do
// as long as the engine does not delete its bucket. Should they see anything else, the receiver's check fails.

const (
	// streamBuffer is the bytes that are sent or received at a time.
	streamBuffer = 128 << 10
	// outlineTries is how often a summary is read, when transactions keep replacing it.
	outlineTries = 20
)

var (
	errOwnEngine = errors.New("the store has an engine of its own")
	errRestless  = errors.New("the file keeps changing")
)

// Copyable reports whether a store's file can pass between nodes, as that of the default engine can.
//
// It is for Levada's own use, and may change.
func Copyable(spec kv.Spec) bool {
	if spec.Engine == nil {
		return true
	}
	open := reflect.ValueOf(spec.Engine)
	return open.Kind() == reflect.Func && open.Pointer() == reflect.ValueOf(Bolt).Pointer()
}

// Lend takes hold of what a store's file has now. The store may be open or not, and nothing that it does waits for the loan.
//
// It is for Levada's own use, and may change.
func Lend(spec kv.Spec) (kv.Loan, error) {
	if !Copyable(spec) {
		return nil, errOwnEngine
	}
	file, err := os.OpenInRoot(filepath.Split(spec.Path)) // unlike os.Open, this lets Windows delete the file meanwhile
	if err != nil {
		return nil, err
	}
	l := &loan{path: spec.Path, file: file}
	for range outlineTries {
		if err = l.hold(); err == nil {
			return l, nil
		}
	}
	return nil, errors.Join(err, l.Close())
}

type loan struct {
	path  string
	file  *os.File
	walk  *pageWalk
	offer kv.Offer
	outline
	held []listedRun
}

// hold reads the file's outline, and has its runs kept.
func (l *loan) hold() error {
	meta, err := latestMeta(l.file)
	if err != nil {
		return err
	}
	info, err := l.file.Stat()
	if err != nil {
		return err
	}
	err = guard(func() (err error) {
		if l.walk, err = newPageWalk(l.file, info.Size(), meta, meta.pageSize()); err == nil {
			l.outline, err = readOutline(l.walk)
		}
		return err
	})
	if err != nil {
		return err
	}
	loans.count(l.path, l.held, -1)
	l.held = l.runs
	loans.count(l.path, l.held, 1)
	// The next transaction leaves these pages and runs alone. If it has not ended yet, those after it know of the loan.
	if now, err := latestMeta(l.file); err != nil || now != meta {
		return errRestless
	}
	l.offer, err = offerOf(l.summary)
	return err
}

func offerOf(s summary) (kv.Offer, error) {
	if s.checkpoint == nil {
		return kv.Offer{}, errors.New("the file has no checkpoint yet")
	}
	p, err := parseProgress(s.checkpoint)
	return kv.Offer{Checkpoint: p.Checkpoint, Rows: s.rows()}, err
}

func (l *loan) Offer() kv.Offer { return l.offer }

// WriteTo sends the summary, and then the bbolt key and value of each block of each run. Each follows its length.
func (l *loan) WriteTo(w io.Writer) (sent int64, err error) {
	out := bufio.NewWriterSize(w, streamBuffer)
	send := func(parts ...[]byte) (err error) {
		for _, part := range parts {
			size := binary.BigEndian.AppendUint32(out.AvailableBuffer(), uint32(len(part)))
			_, _ = out.Write(size) // an error stays for the next write
			_, err = out.Write(part)
			sent += int64(len(size) + len(part))
		}
		return err
	}
	err = guard(func() error {
		err := send(l.encode())
		for i := 0; i < len(l.runs) && err == nil; i++ {
			err = l.walk.rows(l.take(l.runs[i]), func(key, packed []byte) error { return send(key, packed) })
		}
		return err
	})
	if err == nil {
		err = out.Flush()
	}
	return sent - int64(out.Buffered()), err
}

func (l *loan) Close() error {
	loans.count(l.path, l.held, -1)
	l.held = nil
	return l.file.Close()
}

// loans counts the loans of each run in the process. It is not an engine's, since a loan may begin before the file is opened.
var loans = ledger{runs: map[lentRun]int{}}

type ledger struct {
	mu   sync.Mutex
	runs map[lentRun]int
}

type lentRun struct {
	path string
	id   int64
}

func (l *ledger) count(path string, runs []listedRun, change int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range runs {
		key := lentRun{path, r.id}
		if l.runs[key] += change; l.runs[key] == 0 {
			delete(l.runs, key)
		}
	}
}

func (l *ledger) has(path string, id int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.runs[lentRun{path, id}] > 0
}
