package state

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

const benchKeys = 12_500

type counter struct{ n uint64 }

func (c *counter) Encode(dst []byte) ([]byte, error) {
	return binary.BigEndian.AppendUint64(dst, c.n), nil
}
func (c *counter) Touch() int64 { return 0 }

func (c *counter) Blame(err error) error { return err }

// scattered returns n keys in no order.
func scattered(n int) [][]byte {
	keys := make([][]byte, n)
	for i := range keys {
		keys[i] = fmt.Appendf(nil, "key-%08d", i*7919%n)
	}
	return keys
}

func filled(b *testing.B, spec kv.Spec, keys [][]byte) *fixture {
	f := newFixture(b, spec)
	for _, key := range keys {
		f.put(0, string(key), "12345678")
	}
	f.commit()
	return f
}

// BenchmarkUpdate counts by key, with a commit every 100,000 updates.
func BenchmarkUpdate(b *testing.B) {
	for _, mode := range []string{"Set", "Defer"} {
		b.Run(mode, func(b *testing.B) {
			f, keys, buf := newFixture(b, kv.Spec{}), scattered(benchKeys), make([]byte, 0, 8)
			set, store, deferring := f.Set, f.Backed, mode == "Defer"
			for i := 0; b.Loop(); i++ {
				cell, err := store.Cell(0, keys[i%benchKeys])
				must(b, err)
				c, _ := cell.Take().(*counter)
				if c == nil {
					c = new(counter)
				}
				if c.n++; deferring {
					err = cell.Defer(c)
				} else {
					err = cell.Set(binary.BigEndian.AppendUint64(buf, c.n), c)
				}
				must(b, err)
				if set.Keep(); i%100_000 == 0 {
					f.commit()
				}
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	keys := scattered(benchKeys)
	for _, where := range []string{"memory", "engine"} {
		f := filled(b, kv.Spec{}, keys)
		if where == "engine" {
			f.evict()
		}
		b.Run("committed Get from "+where, func(b *testing.B) {
			for i, r := 0, f.Committed(); b.Loop(); i++ {
				_, err := r.Get(0, keys[i%benchKeys])
				must(b, err)
			}
		})
		b.Run("short Scan from "+where, func(b *testing.B) {
			visit := func(_, _ []byte) bool { return true }
			var to []byte
			for i := 0; b.Loop(); i++ {
				to = append(append(to[:0], keys[i%benchKeys]...), 0xff)
				must(b, f.Scan(kv.Range{From: keys[i%benchKeys], To: to}, visit))
			}
		})
	}
}

func BenchmarkQueue(b *testing.B) {
	f := newFixture(b, kv.Spec{})
	var key []byte
	for i := uint64(0); b.Loop(); i++ {
		key = binary.BigEndian.AppendUint64(key[:0], i)
		must(b, f.Put(0, key, key))
		if i > benchKeys {
			f.pop(kv.Range{})
		}
		if i%100_000 == 0 {
			f.commit()
		}
	}
}

// BenchmarkReplay restores 100,000 records into an empty store, from a log that is compacted and one that is not.
func BenchmarkReplay(b *testing.B) {
	const records = 100_000
	for _, n := range []int{records, benchKeys} {
		b.Run(fmt.Sprint(n, " keys"), func(b *testing.B) {
			f, keys, log := newFixture(b, kv.Spec{}), scattered(n), new(record.Batch)
			for i := range records {
				log.Append(&record.Record{Offset: int64(i), Key: append([]byte{kindPlain}, keys[i%n]...), Value: keys[i%n]})
			}
			for b.Loop() {
				must(b, f.Replay(log, at(records)))
				b.StopTimer()
				must(b, f.Wipe("s"))
				b.StartTimer()
			}
			b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds(), "records/s")
		})
	}
}

// BenchmarkBeyondMemory writes ten million keys in no order, as a restore does, and then counts under them at random.
// Memory is that of one task with a node's default budget. The rates include the flushes.
func BenchmarkBeyondMemory(b *testing.B) {
	const keys, updates, memory = 10_000_000, 1_000_000, 40 << 20
	for b.Loop() {
		f, random := newFixture(b, kv.Spec{}), rand.New(rand.NewPCG(1, 0))
		var key []byte
		measure := func(unit string, n int64, work func(i int64)) {
			start := time.Now()
			for i := range n {
				work(i)
				if f.Keep(); i%20_000 == 0 {
					if f.commit(); f.Usage().Unflushed > memory*3/4 {
						f.flush()
					}
					f.Trim(memory)
				}
			}
			b.ReportMetric(float64(n)/time.Since(start).Seconds(), unit)
		}
		measure("writes/s", keys, func(i int64) {
			key = strconv.AppendInt(append(key[:0], "key-"...), i*7_654_321%keys, 10)
			must(b, f.Put(0, key, make([]byte, 8)))
		})
		measure("updates/s", updates, func(int64) {
			key = strconv.AppendInt(append(key[:0], "key-"...), random.Int64N(keys), 10)
			value, err := f.Get(0, key)
			must(b, err)
			must(b, f.Put(0, key, binary.BigEndian.AppendUint64(nil, binary.BigEndian.Uint64(value)+1)))
		})
	}
}

// BenchmarkCheckFile is the cost of the check at each open.
func BenchmarkCheckFile(b *testing.B) {
	path, keys := filepath.Join(b.TempDir(), "s"), scattered(200_000)
	f := filled(b, kv.Spec{Path: path}, keys)
	f.flush()
	must(b, f.Close(false))
	for b.Loop() {
		_, err := checkFile(path)
		must(b, err)
	}
	b.ReportMetric(float64(b.N*len(keys))/b.Elapsed().Seconds(), "rows/s")
}
