package partitions

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// A Trail goes with the records of a repartition that a rescale or a backup moves, if they are for another system.
// That may have had some of them already, and knows them by their old places. So each gets a header with the place that
// it leaves. For a graph.Receiver, each new partition also begins with a record that lists what was left of the old ones.
type Trail struct {
	calls       *graph.Async
	header, log string
	// own has the topic's partitions, and earlier those of the topics before it, of which no receiver may have heard yet.
	own, earlier []graph.Stretch
}

// NewTrail returns the trail of a channel, which does nothing unless the records are for another system.
func NewTrail(p *graph.Plan, from *graph.Channel) *Trail {
	t := &Trail{calls: new(graph.Async), header: movedHeader(from.Name), log: logOf(p, from.Topic)}
	if out := from.Writer.Output; out != nil && out.Shuffle != nil && out.Shuffle.Async != nil {
		t.calls = out.Shuffle.Async
	}
	return t
}

// Begin comes before the records of each partition, which are passed from an offset on.
func (t *Trail) Begin(partition int32, from int64) {
	t.own = append(t.own, graph.Stretch{Place: graph.Place{Log: t.log, Partition: partition, Offset: from}, End: from})
}

// Pass returns the headers with which a record is to be moved.
func (t *Trail) Pass(r *record.Record) []record.Header {
	if !t.calls.Delivers && t.calls.Open == nil {
		return r.Headers
	}
	var e envelope
	if value, err := e.parse(r.Value, r.Time); err == nil && e.flags&timeOnly != 0 {
		for _, s := range stretchesIn(value) {
			if !slices.Contains(t.earlier, s) {
				t.earlier = append(t.earlier, s)
			}
		}
		return r.Headers
	}
	own := &t.own[len(t.own)-1]
	own.End = r.Offset + 1
	place, _ := json.Marshal(graph.Place{Log: t.log, Partition: own.Partition, Offset: r.Offset}) // text and numbers always marshal
	return append(slices.Clip(r.Headers), record.Header{Key: t.header, Value: place})
}

// Opening returns the record with which each new partition is to begin, or nil.
func (t *Trail) Opening(now int64) *record.Record {
	if t.calls.Open == nil {
		return nil
	}
	stretches, _ := json.Marshal(slices.Concat(t.earlier, t.own)) // text and numbers always marshal
	e := envelope{flags: timeOnly, partitionTime: record.NoTime, senderTime: record.NoTime}
	return &record.Record{Time: now, Value: e.appendTo(nil, now, stretches)}
}

// stretchesIn reads an Opening. Any other record without data gives none.
func stretchesIn(value []byte) (stretches []graph.Stretch) {
	if json.Unmarshal(value, &stretches) != nil {
		return nil
	}
	return stretches
}

func movedHeader(shuffle string) string { return "levada.moved." + shuffle }

// logOf tells a topic from all others. One in memory has no id.
func logOf(p *graph.Plan, topic string) string { return cmp.Or(p.IDs[topic], topic) }

// cutFormer takes the headers of a Trail out of a record, and returns their places.
func cutFormer(r *record.Record, header string) (former []graph.Place) {
	r.Headers = slices.DeleteFunc(r.Headers, func(h record.Header) bool {
		if h.Key != header {
			return false
		}
		var p graph.Place
		if json.Unmarshal(h.Value, &p) == nil {
			former = append(former, p)
		}
		return true
	})
	return former
}
