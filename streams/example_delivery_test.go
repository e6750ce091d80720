package streams_test

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/levada-streams/levada/streams"
)

// till stands for a system with transactions, which keeps a total and what it has had of each log.
type till struct {
	sync.Mutex
	total int64
	logs  map[string]*tillLog
}

type tillLog struct {
	done int64
	had  map[int64]bool
}

func (db *till) log(name string) *tillLog {
	if db.logs[name] == nil {
		db.logs[name] = &tillLog{had: map[int64]bool{}}
	}
	return db.logs[name]
}

func (db *till) add(ctx context.Context, r streams.Record[string, int64]) error {
	at, _ := streams.DeliveryOf(ctx)
	db.Lock() // one transaction, which locks the log
	defer db.Unlock()
	log := db.log(at.Log)
	if at.Offset < log.done || log.had[at.Offset] {
		return nil // a repeat
	}
	db.total += r.Value
	log.had[at.Offset] = true
	log.done = max(log.done, at.Done)
	maps.DeleteFunc(log.had, func(offset int64, _ bool) bool { return offset < log.done })
	return nil
}

func ExampleDeliveryOf() {
	db := &till{logs: map[string]*tillLog{}}
	t := streams.NewTopology()
	streams.ReadStream(t, streams.Topic[string, int64]{Name: "sales"}).Deliver("to-till", db.add, streams.DeliverOptions{})

	d := drive(t)
	sendAfterNoon(d, "sales", 0, "faro", int64(1200))
	sendAfterNoon(d, "sales", 1, "faro", int64(300))
	fmt.Println(db.total)
	// Output: 1500
}
