package control

import (
	"context"
	"fmt"
)

const (
	producerKeys = "producer/"
	// keptProducers bounds the records of a job that is started often: a task keeps its id, but each lane has a new one.
	keptProducers = 10_000
)

// HasProducer reports whether Kafka's id of a producer is on record as one of the job's.
func (l *Log) HasProducer(id int64) bool {
	known, _ := l.Get(fmt.Sprint(producerKeys, id), new(bool))
	return known
}

// RecordProducer notes a producer as the job's, which has to come before it writes to a sink.
func (l *Log) RecordProducer(ctx context.Context, id int64) error {
	if l.HasProducer(id) {
		return nil
	}
	var changes []change
	known := l.List(producerKeys)
	for _, oldest := range known[:max(len(known)+1-keptProducers, 0)] {
		changes = append(changes, change{key: oldest.Key})
	}
	return l.write(ctx, append(changes, change{fmt.Sprint(producerKeys, id), true}))
}
