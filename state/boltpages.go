package state

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"io"
	"slices"
)

// bbolt trusts its pages. A flipped bit in one can hide a key from a search though not from a scan, let a
// later write overwrite live rows, or send it into endless recursion, which no recover catches. Its own
// Check runs on a goroutine whose faults end the process. So the pages are checked here, with plain reads.

// The layout of a bbolt file, version 2. Numbers are in the machine's own byte order.
const (
	pageHeader   = 16 // id (8), type (2), count (2), overflow pages (4)
	pageElement  = 16
	bucketHeader = 16 // root page (8), sequence (8)

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
	bucketFlag   = 0x01

	metaPageSize, metaRoot, metaFreelist     = pageHeader + 8, pageHeader + 16, pageHeader + 32
	metaPages, metaTransaction, metaChecksum = pageHeader + 40, pageHeader + 48, pageHeader + 56
)

var native = binary.NativeEndian

// metaPage is one of the two pages that say where a file's tree begins. Transactions write them in turn.
type metaPage [metaChecksum + 8]byte

func (m *metaPage) number(at int) uint64 { return native.Uint64(m[at:]) }
func (m *metaPage) pageSize() uint64     { return uint64(native.Uint32(m[metaPageSize:])) }

func (m *metaPage) sound() bool {
	sum := fnv.New64a()
	_, _ = sum.Write(m[pageHeader:metaChecksum]) // it never fails
	return sum.Sum64() == m.number(metaChecksum)
}

// latestMeta returns the newer of a file's meta pages. Unlike bbolt, it needs both to be sound.
func latestMeta(file io.ReaderAt) (metaPage, error) {
	var metas [2]metaPage
	for i := range metas {
		if _, err := file.ReadAt(metas[i][:], int64(i)*int64(metas[0].pageSize())); err != nil {
			return metaPage{}, err
		}
		if !metas[i].sound() {
			return metaPage{}, damaged("a meta page does not match its checksum")
		}
	}
	if metas[1].number(metaTransaction) > metas[0].number(metaTransaction) {
		return metas[1], nil
	}
	return metas[0], nil
}

// pageWalk reads a file's pages, and checks that none is used twice and that keys are in order.
// An offset that points outside its page panics, which the caller's guard reports as damage.
type pageWalk struct {
	file     io.ReaderAt
	meta     metaPage
	pageSize uint64
	seen     []bool
	spare    [][]byte // buffers of pages that have been walked
}

// visitor gets the rows of a bucket in order. The bytes are valid during the visit only.
type visitor func(key, value []byte) error

func skip(_, _ []byte) error { return nil }

// walkAt begins a walk of the file as a transaction left it.
func walkAt(file io.ReaderAt, fileSize int64, pageSize, transaction int) (*pageWalk, error) {
	var meta metaPage
	if _, err := file.ReadAt(meta[:], int64(transaction%2*pageSize)); err != nil {
		return nil, err
	}
	return newPageWalk(file, fileSize, meta, uint64(pageSize))
}

func newPageWalk(file io.ReaderAt, fileSize int64, meta metaPage, pageSize uint64) (*pageWalk, error) {
	if meta.number(metaPages) > uint64(fileSize)/pageSize {
		return nil, damaged("it is cut short")
	}
	w := &pageWalk{file: file, meta: meta, pageSize: pageSize, seen: make([]bool, meta.number(metaPages))}
	return w, w.claim(0, 2)
}

// checkPages checks the free list and the tree, but for the buckets that are spared.
func checkPages(file io.ReaderAt, fileSize int64, pageSize, transaction int, spared map[string]bool) error {
	w, err := walkAt(file, fileSize, pageSize, transaction)
	if err == nil {
		err = w.freelist()
	}
	if err != nil {
		return err
	}
	return w.buckets(func(name, bucket []byte) error {
		if spared[string(name)] {
			return nil
		}
		return w.rows(bucket, skip)
	})
}

// checkNoneLost follows a walk of the free list and of every bucket.
func (w *pageWalk) checkNoneLost() error {
	if id := slices.Index(w.seen, false); id >= 0 {
		return damaged("page %d is neither free nor in use", id)
	}
	return nil
}

func (w *pageWalk) claim(first, n uint64) error {
	for i := range n {
		id := first + i
		if id >= uint64(len(w.seen)) || w.seen[id] {
			return damaged("page %d is out of range, or used twice", id)
		}
		w.seen[id] = true
	}
	return nil
}

// read claims a page, and reads it with its overflow into a buffer, which it returns.
func (w *pageWalk) read(id uint64, buffer []byte) ([]byte, error) {
	if err := w.claim(id, 1); err != nil {
		return nil, err
	}
	page := slices.Grow(buffer[:0], int(w.pageSize))[:w.pageSize]
	if _, err := w.file.ReadAt(page, int64(id*w.pageSize)); err != nil {
		return nil, err
	}
	if native.Uint64(page) != id {
		return nil, damaged("page %d has the wrong number", id)
	}
	overflow := uint64(native.Uint32(page[12:]))
	if err := w.claim(id+1, overflow); err != nil || overflow == 0 {
		return page, err
	}
	page = slices.Grow(page, int(overflow*w.pageSize))[:(1+overflow)*w.pageSize]
	_, err := w.file.ReadAt(page[w.pageSize:], int64((id+1)*w.pageSize))
	return page, err
}

func (w *pageWalk) freelist() error {
	id := w.meta.number(metaFreelist)
	page, err := w.read(id, nil)
	if err != nil {
		return err
	}
	if native.Uint16(page[8:]) != freelistPage {
		return damaged("page %d is not the free list", id)
	}
	count, ids := uint64(native.Uint16(page[10:])), page[pageHeader:]
	if count == 0xFFFF { // too many for the header
		count, ids = native.Uint64(ids), ids[8:]
	}
	for i := range count {
		if err := w.claim(native.Uint64(ids[8*i:]), 1); err != nil {
			return err
		}
	}
	return nil
}

// buckets visits each bucket's name, with the value that rows takes.
func (w *pageWalk) buckets(visit visitor) error {
	return w.tree(w.meta.number(metaRoot), nil, nil, leaves{bucketFlag, visit})
}

// rows visits a bucket. A small one has its one page inline.
func (w *pageWalk) rows(bucket []byte, visit visitor) error {
	if root := native.Uint64(bucket); root != 0 {
		return w.tree(root, nil, nil, leaves{0, visit})
	}
	return w.node(bucket[bucketHeader:], nil, nil, leaves{0, visit})
}

// leaves says what the rows of a tree must be, and who gets them.
type leaves struct {
	flags uint32
	visit visitor
}

// tree walks the pages under id. Unless they are nil, first is its first key, and all its keys are before end.
func (w *pageWalk) tree(id uint64, first, end []byte, l leaves) error {
	var buffer []byte
	if n := len(w.spare); n > 0 {
		buffer, w.spare = w.spare[n-1], w.spare[:n-1]
	}
	page, err := w.read(id, buffer)
	if err == nil {
		err = w.node(page, first, end, l)
		w.spare = append(w.spare, page)
	}
	return err
}

func (w *pageWalk) node(page, first, end []byte, l leaves) error {
	page = slices.Clip(page)
	kind, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if kind != leafPage && kind != branchPage || count == 0 && (kind == branchPage || first != nil) {
		return damaged("a page of the tree has the wrong type, or is empty")
	}
	for i := range count {
		element := page[pageHeader+i*pageElement:]
		key, next := elementKey(kind, element), end
		if i+1 < count {
			next = elementKey(kind, element[pageElement:])
		}
		var err error
		switch {
		case !before(key, next) || i == 0 && first != nil && !bytes.Equal(key, first):
			err = damaged("its keys are out of order")
		case kind == branchPage:
			err = w.tree(native.Uint64(element[8:]), key, next, l)
		case native.Uint32(element) != l.flags:
			err = damaged("a row has the wrong flags")
		default: // the value follows the key
			err = l.visit(key, key[len(key):cap(key)][:native.Uint32(element[12:])])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// elementKey reads a branch's element, which is the key's offset (4), its size (4) and a child (8),
// or a leaf's, which is flags (4), the same two, and the value's size (4).
func elementKey(kind uint16, element []byte) []byte {
	place := element
	if kind == leafPage {
		place = element[4:]
	}
	return element[native.Uint32(place):][:native.Uint32(place[4:])]
}
