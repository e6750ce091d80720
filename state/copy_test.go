package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/model/kv"
)

func (f *fixture) spec() kv.Spec { return f.Backed.(*store).spec }

func lend(t testing.TB, spec kv.Spec) kv.Loan {
	loan, err := Lend(spec)
	must(t, err)
	t.Cleanup(func() { _ = loan.Close() })
	return loan
}

func sent(t testing.TB, loan kv.Loan) []byte {
	var stream bytes.Buffer
	n, err := loan.WriteTo(&stream)
	must(t, err)
	equal(t, n, int64(stream.Len()))
	return stream.Bytes()
}

func (f *fixture) receive(stream []byte) (kv.Copy, error) {
	return Receive(f.Context(), f.spec(), bytes.NewReader(stream), noLimit, func(_, _ int64) {})
}

func (f *fixture) adopt(stream []byte) {
	c, err := f.receive(stream)
	must(f, err)
	must(f, f.Adopt("s", c))
}

func (f *fixture) wantNoCopy() {
	f.Helper()
	_, err := os.Stat(f.spec().Path + kv.CopySuffix)
	wantError(f, err, fs.ErrNotExist)
}

// rewrite gives so many keys a new value, on disk.
func (f *fixture) rewrite(keys, round int) {
	for i := range keys {
		f.put(0, fmt.Sprintf("%0100d", i), strconv.Itoa(round))
	}
	f.evict()
}

func idleFile(t *testing.T) (_ kv.Spec, content []byte, rows map[int64][]string) {
	spec := kv.Spec{Path: filepath.Join(t.TempDir(), "s")}
	content, rows = usedFile(t)
	must(t, os.WriteFile(spec.Path, content, 0o600))
	return spec, content, rows
}

func TestACopyReplacesAStoreAndOutlivesARestart(t *testing.T) {
	idle, _, rows := idleFile(t)
	f := newFixture(t, kv.Spec{})
	f.rewrite(10, 0)
	f.put(1, "unflushed", "x")
	f.commit()
	loan := lend(t, idle)
	f.adopt(sent(t, loan))
	f.wantNoCopy()
	equal(t, f.Checkpoint(), loan.Offer().Checkpoint)
	f.next = f.Checkpoint().Next[0]
	want := rows[f.next]
	equal(t, dumpAll(f), want)

	f.put(1, "more", "x")
	f.evict()
	must(t, f.Close(false))
	equal(t, dumpAll(newFixture(t, f.spec())), append(want, "more=x"))
}

func TestALoanKeepsItsMomentAndHoldsNothingUp(t *testing.T) {
	const keys = 3000
	f := newFixture(t, kv.Spec{})
	size := func() int64 {
		info, err := os.Stat(f.spec().Path)
		must(t, err)
		return info.Size()
	}
	for round := range 6 {
		f.rewrite(keys, round)
	}
	want, loan, usual := dumpAll(f), lend(t, f.spec()), size()
	for round := range 40 {
		f.rewrite(keys, 6+round)
	}
	if size() > 2*usual {
		t.Errorf("the file grew from %d to %d bytes while it was on loan", usual, size())
	}
	must(t, f.Close(true))

	g := newFixture(t, kv.Spec{})
	g.adopt(sent(t, loan))
	equal(t, dumpAll(g), want)
}

func TestARunGoesOnceItsLoanHasEnded(t *testing.T) {
	f := newRunFile(t)
	must(t, f.Write(Change{Rows: []Row{{Segment: 1, Key: []byte("a"), Value: []byte("1")}}, Checkpoint: new(progress).encode()}))
	loan := lend(t, kv.Spec{Path: f.path})
	must(t, f.Write(Change{Drop: []int64{1}}))
	equal(t, len(f.listed), 1)
	must(t, loan.Close())
	must(t, f.Write(Change{}))
	equal(t, len(f.listed), 0)
}

func TestARunOnLoanIsNotTakenForANewOneOfItsID(t *testing.T) {
	f := newRunFile(t)
	must(t, f.Write(Change{Rows: []Row{{Segment: 1, Key: []byte("a"), Value: []byte("1")}}, Checkpoint: new(progress).encode()}))
	lend(t, kv.Spec{Path: f.path})
	must(t, f.Write(Change{Drop: []int64{1}}))
	f.reopen()
	f.fill(0, 10, []byte("v"))
	f.reopen()
	must(t, f.discarded)
}

func TestLoansBesideFlushesAreWhole(t *testing.T) {
	f, g := newFixture(t, kv.Spec{}), newFixture(t, kv.Spec{})
	f.rewrite(500, 0)
	spec, done := f.spec(), make(chan struct{})
	defer func() { <-done }()
	go func() {
		defer close(done)
		for round := range 60 {
			f.rewrite(500, round+1)
		}
	}()
	for last := int64(0); last < 61*500; {
		loan, err := Lend(spec)
		if errors.Is(err, errRestless) {
			continue
		}
		must(t, err)
		g.adopt(sent(t, loan))
		must(t, loan.Close())
		last = g.Checkpoint().Next[0]
		rows := dump(t, g, 0)
		equal(t, len(rows), 500)
		for _, row := range rows {
			if !strings.HasSuffix(row, fmt.Sprint("=", last/500-1)) {
				t.Fatalf("at offset %d it has the row %s", last, row)
			}
		}
	}
}

func TestADamagedOrCutTransferLeavesNothing(t *testing.T) {
	idle, _, _ := idleFile(t)
	stream, f := sent(t, lend(t, idle)), newFixture(t, kv.Spec{})
	f.rewrite(10, 0)
	want, random := dumpAll(f), rand.New(rand.NewPCG(1, 2))
	for i := range 200 {
		at := random.IntN(len(stream))
		if i < 60 { // the summary and the first lengths
			at = i
		}
		flipped := bytes.Clone(stream)
		flipped[at] ^= 1 << random.IntN(8)
		for _, bad := range [][]byte{flipped, stream[:at], stream[:len(stream)-1-i]} {
			if _, err := f.receive(bad); err == nil {
				t.Fatalf("a fault at byte %d of %d went unnoticed", at, len(stream))
			}
			f.wantNoCopy()
		}
	}
	equal(t, dumpAll(f), want)
}

func TestADamagedFileIsNeverCopiedWrong(t *testing.T) {
	idle, content, rows := idleFile(t)
	f, random, refused := newFixture(t, kv.Spec{}), rand.New(rand.NewPCG(3, 4)), 0
	copyOver := func() error {
		loan, err := Lend(idle)
		if err != nil {
			return err
		}
		defer loan.Close()
		var stream bytes.Buffer
		_, _ = loan.WriteTo(&stream) // the receiver is not told
		c, err := f.receive(stream.Bytes())
		if err == nil {
			must(t, f.Adopt("s", c))
		}
		return err
	}
	for range 150 {
		flipped := bytes.Clone(content)
		flipped[random.IntN(len(content)/4096)*4096+random.IntN(1<<random.IntN(13))] ^= 1 << random.IntN(8)
		must(t, os.WriteFile(idle.Path, flipped, 0o600))
		if copyOver() != nil {
			refused++
		} else {
			equal(t, dumpAll(f), rows[f.Checkpoint().Next[0]])
		}
	}
	if refused == 0 {
		t.Error("no damage was found")
	}
}

func TestAStoreIsKeptWhenItsCopyHasVanished(t *testing.T) {
	idle, _, _ := idleFile(t)
	f := newFixture(t, kv.Spec{})
	f.rewrite(10, 0)
	want := dumpAll(f)
	c, err := f.receive(sent(t, lend(t, idle)))
	must(t, err)
	must(t, os.Remove(f.spec().Path+kv.CopySuffix))
	wantError(t, f.Adopt("s", c), fs.ErrNotExist)
	must(t, f.Err())
	equal(t, dumpAll(f), want)
}

func TestOnlyTheDefaultEnginesFilesAreCopied(t *testing.T) {
	idle, _, _ := idleFile(t)
	idle.Engine = Opener(Bolt)
	stream := sent(t, lend(t, idle))
	idle.Engine = Opener(Memory)
	_, err := Lend(idle)
	wantError(t, err, errOwnEngine)
	_, err = newFixture(t, kv.Spec{Engine: Memory}).receive(stream)
	wantError(t, err, errOwnEngine)
}

func TestACopysFiltersKeepToTheirLimit(t *testing.T) {
	f, g := newFixture(t, kv.Spec{}), newFixture(t, kv.Spec{})
	f.rewrite(20_000, 0)
	var rows, of int64
	c, err := Receive(t.Context(), g.spec(), bytes.NewReader(sent(t, lend(t, f.spec()))), 5000, func(r, o int64) { rows, of = r, o })
	must(t, err)
	must(t, g.Adopt("s", c))
	equal(t, []int64{rows, of, g.Usage().Cached}, []int64{20_000, 20_000, 4096})
	equal(t, dumpAll(g), dumpAll(f))
}

func TestACancelledCopyLeavesNothing(t *testing.T) {
	idle, _, _ := idleFile(t)
	f := newFixture(t, kv.Spec{})
	ctx, cancel := context.WithCancel(t.Context())
	_, err := Receive(ctx, f.spec(), bytes.NewReader(sent(t, lend(t, idle))), noLimit, func(_, _ int64) { cancel() })
	wantError(t, err, context.Canceled)
	f.wantNoCopy()
}

// BenchmarkCopy sends, receives, checks and opens a file of three million small rows.
func BenchmarkCopy(b *testing.B) {
	const keys = 3_000_000
	f, g := newFixture(b, kv.Spec{}), newFixture(b, kv.Spec{})
	for i := range keys {
		if f.put(0, fmt.Sprint("user-", i*7919%keys), "12345678"); i%250_000 == 249_999 {
			f.evict()
		}
	}
	for b.Loop() {
		loan := lend(b, f.spec())
		from, to := io.Pipe()
		go func() {
			_, err := loan.WriteTo(to)
			to.CloseWithError(err)
		}()
		c, err := Receive(b.Context(), g.spec(), from, 4<<20, func(_, _ int64) {})
		must(b, err)
		must(b, g.Adopt("s", c))
	}
	b.ReportMetric(float64(b.N*keys)/b.Elapsed().Seconds(), "rows/s")
}
