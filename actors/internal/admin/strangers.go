package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/record"
)

// A rebuild deletes the rows of a sink that the job no longer has, but another program may write that topic too. Kafka keeps
// the id of the producer with each record, and the job notes its own in the control topic. One that is not there, but has written to
// one of the job's changelogs, is the job's too. Any other is a stranger, though it may be the job's from before a reset.

// strangers has the stretches of each of a sink's partitions that strangers wrote, in order.
type strangers map[int32][]record.Authored

func (s strangers) wrote(partition int32, offset int64) bool {
	i, _ := slices.BinarySearchFunc(s[partition], offset, func(a record.Authored, offset int64) int { return cmp.Compare(a.To-1, offset) })
	return i < len(s[partition]) && s[partition][i].From <= offset
}

// findStrangers goes through a sink's spans, and through the changelogs for as long as any of its producers is unaccounted for.
func (r *rebuilding) findStrangers(ctx context.Context, topic string, spans map[record.Partition]record.Span) (strangers, error) {
	unknown := map[int64]bool{}
	if err := r.eachAuthor(ctx, topic, spans, func(_ int32, a record.Authored) { unknown[a.Producer] = true }); err != nil {
		return nil, err
	}
	maps.DeleteFunc(unknown, func(id int64, _ bool) bool { return r.Control.HasProducer(id) })
	// After the switch, the old changelogs are among the topics that the change has yet to delete.
	for _, log := range slices.Concat(slices.Sorted(maps.Keys(r.current.Manifest.Owned())), r.state().Topics) {
		if len(unknown) == 0 || !strings.HasSuffix(log, "-changelog") {
			continue
		}
		whole, err := spansOf(ctx, r.Client, log)
		if err == nil {
			err = r.eachAuthor(ctx, log, whole, func(_ int32, a record.Authored) { delete(unknown, a.Producer) })
		}
		if err != nil {
			return nil, err
		}
	}
	if len(unknown) == 0 {
		return nil, nil
	}
	found, joins := strangers{}, map[int32]bool{}
	return found, r.eachAuthor(ctx, topic, spans, func(p int32, a record.Authored) {
		if strange := unknown[a.Producer]; strange && joins[p] {
			found[p][len(found[p])-1].To = a.To
		} else if joins[p] = strange; strange {
			found[p] = append(found[p], a)
		}
	})
}

func (r *rebuilding) eachAuthor(ctx context.Context, topic string, spans map[record.Partition]record.Span, visit func(int32, record.Authored)) error {
	for p, span := range spans {
		if p.Topic != topic {
			continue
		}
		r.report("finding who wrote %v", p)
		if err := r.Client.Authors(ctx, p, span.Start, span.End, func(a record.Authored) { visit(p.Index, a) }); err != nil {
			return err
		}
	}
	return nil
}

// askAboutStrangers comes before the switch. It refuses to guess whether a stranger's row is one that the job should delete.
func (r *rebuilding) askAboutStrangers(ctx context.Context) error {
	for _, topic := range r.supply.Sinks {
		if r.SoleWriter || !r.sinkOf(topic).keyed || slices.Contains(r.Graph.Kept, topic) {
			continue
		}
		c, err := r.correctSink(ctx, topic, true)
		if err != nil {
			return err
		} else if c.spared > 0 {
			return fmt.Errorf("topic %q has rows that the rebuilt job lacks and that another program may have written: %d, such as that of the key %q; "+
				"run the rebuild again with --keep %[1]s (Topology.Keep) to leave them or, if only this job writes its sinks, "+
				"with --sole-writer (Config.RebuildSoleWriter) to delete them", topic, c.spared, c.sparedKey)
		}
	}
	return nil
}
