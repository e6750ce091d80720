package streamtest

import (
	"time"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
)

// DeadLetter is a record that failed, as its stage read it, and the account of that.
type DeadLetter struct {
	streams.Record[[]byte, []byte]
	Cause, Step, Stage string
	// Topic, Partition and Offset are where the record first failed. Topic is empty if no record set the failure off.
	Topic     string
	Partition int32
	Offset    int64
	// Final says why the dead letter cannot be redriven, and is empty if it can.
	Final string
}

// DeadLetters returns the dead letters that have been written since it was last called.
func (d *Driver) DeadLetters() []DeadLetter {
	d.tb.Helper()
	var deadLetters []DeadLetter
	for _, e := range d.job.Read(d.deadLetters.topic, d.deadLetters.read) {
		l := d.parse(e)
		in := streams.Record[[]byte, []byte]{Key: e.Key, Value: e.Value, Time: time.UnixMilli(l.Input.Time).UTC(), Headers: l.Input.Headers}
		deadLetters = append(deadLetters, DeadLetter{in, l.Cause, l.Step, l.Stage, l.At.Topic, l.At.Index, l.Input.Offset, l.Final})
		d.deadLetters.read = e.Seq
	}
	return deadLetters
}

// Redrive feeds back the dead letters that it has not yet, as actors.App does, and returns how many those are.
func (d *Driver) Redrive() (fed int) {
	d.tb.Helper()
	for _, e := range d.job.Read(d.deadLetters.topic, d.deadLetters.redriven) {
		if l := d.parse(e); l.Final == "" {
			d.job.Redrive(l, e.Record)
			fed++
		}
		d.deadLetters.redriven = e.Seq
	}
	d.settle()
	return fed
}

// dead letters is the dead-letter topic, with the last record that DeadLetters has returned and the last that Redrive has seen.
type deadLetters struct {
	topic          string
	read, redriven int
}

func (d *Driver) parse(e memrun.Entry) deadletter.Failure {
	d.tb.Helper()
	l, err := deadletter.Parse(&e.Record)
	if err != nil {
		d.tb.Fatalf("reading topic %q, partition %d, offset %d: %v", d.deadLetters.topic, e.Partition, e.Offset, err)
	}
	return l
}
