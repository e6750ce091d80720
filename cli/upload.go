package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/files/sorted"
)

// upload is a load into a topic that others read. It holds the rows back until it has them all, and then sends them
// in one transaction, so that a load which has failed can be repeated. Only JSON from a pipe goes out as it arrives.
type upload struct {
	loader
	timed bool // the rows have times of their own
	// sortsAPipe says that sorting was asked for, and so is worth the wait for a pipe's end.
	sortsAPipe bool
	// order, if set, has the load refused unless it is in order of time.
	order *timeOrder
	// expired is the time before which the topic does not keep a record, if it has such a time.
	expired *time.Time
}

func (u *upload) run(ctx context.Context) error {
	held := timeSorter{Items: sorted.Items{Limit: sortMemory}, asRead: !u.sortByTime}
	defer held.Close()
	_, isRegular := regularSize(u.paths[0])
	arriving := len(u.paths) == 1 && !isRegular && !u.sortsAPipe
	u.rows.Header = func([]string) { arriving = false } // a table gives no row until it has ended
	if len(u.paths) > 1 {
		u.learnKinds(ctx)
	}
	digest, size := fnv.New64a(), 0
	err := u.readAll(ctx, func(r row) error {
		if arriving {
			return u.send(ctx, r)
		}
		u.order.see(r)
		_, _ = digest.Write(r.Value) // a hash never fails
		size += recordOverhead + len(r.Key) + len(r.Value)
		return held.add(r)
	})
	if err == nil {
		err = u.order.check(u.paths)
	}
	if err == nil {
		err = u.prepare(ctx) // an empty file still gets its topic
	}
	if err != nil {
		return u.partly(err)
	}
	sendAll := func() error {
		if err := held.drain(func(r row) error { return u.send(ctx, r) }); err != nil {
			return err
		}
		return u.flush(ctx)
	}
	if size == 0 || size <= oneBatch && len(u.outputs) == 1 {
		return u.partly(sendAll())
	}
	// The same rows get the same id, so that a second try aborts at once what a killed one has left open.
	return u.atomically(ctx, fmt.Sprintf("levada-produce-%s-%x", u.topic, digest.Sum64()), size, sendAll)
}

const (
	// oneBatch is a size that goes to a partition whole or not at all, with no transaction.
	oneBatch, recordOverhead = 16 << 10, 16
	// A transaction that is left open holds up the topic's readers, so it gets only the time that a slow link would need.
	leastLoadTime, mostLoadTime, slowBytesASecond = time.Minute, 15 * time.Minute, 100_000
	// settlePatience bounds the wait for a transaction's end to reach the partitions.
	settlePatience = 3 * time.Second
)

func (u *upload) atomically(ctx context.Context, id string, size int, sendAll func() error) (err error) {
	timeout := min(leastLoadTime+time.Duration(size/slowBytesASecond)*time.Second, mostLoadTime)
	u.transaction, err = changelog.FenceFor(ctx, u.client, id, "", timeout)
	if errors.Is(err, sarama.ErrTransactionalIDAuthorizationFailed) {
		say("%s: loading without a transaction, which needs an ACL that allows Write on the TransactionalId prefix levada-produce-", u.topic)
		return u.partly(sendAll())
	} else if err != nil {
		return u.partly(err)
	}
	lasting := context.WithoutCancel(ctx)
	defer func() {
		// This aborts the transaction, or waits until readers can see its commit. If it fails, the broker gets there by itself.
		brief, cancel := context.WithTimeout(lasting, settlePatience)
		defer cancel()
		_, _ = changelog.Fence(brief, u.client, id, "")
	}()
	if err := sendAll(); err != nil {
		return fmt.Errorf("%w (no row was committed to topic %q)", interruption(err), u.topic)
	} else if err := u.transaction.End(lasting); err != nil {
		return fmt.Errorf("%w (topic %q has either all of the rows or none)", err, u.topic)
	}
	return nil
}

// partly adds to the error of a load with no transaction how far it has got.
func (u *upload) partly(err error) error {
	switch err = interruption(err); {
	case u.inDoubt && u.written == 0:
		return fmt.Errorf("%w (topic %q may have any of the first %s)", err, u.topic, count(u.held, "row"))
	case u.inDoubt:
		return fmt.Errorf("%w (topic %q already has the first %s, and may have any of the next %d)", err, u.topic, count(u.written, "row"), u.held)
	case err != nil && u.written > 0:
		return fmt.Errorf("%w (topic %q already has the first %s)", err, u.topic, count(u.written, "row"))
	}
	return err
}

func interruption(err error) error {
	if errors.Is(err, context.Canceled) {
		return errInterrupted
	}
	return err
}

func (u *upload) send(ctx context.Context, r row) error {
	if err := u.prepare(ctx); err != nil {
		return err
	}
	if at := time.UnixMilli(r.Time).UTC(); u.expired != nil && at.Before(*u.expired) {
		return mistakef("%s:%d: the row's time, %s, is older than topic %q keeps records, so Kafka would soon delete it: "+
			"set the topic's retention.ms to -1, or load into a new topic", fileName(u.paths[r.File]), r.Line, at.Format(time.RFC3339), u.topic)
	}
	return u.add(ctx, r)
}

// prepare opens the topic once, and learns its retention if the user may read that.
func (u *upload) prepare(ctx context.Context) error {
	if u.outputs != nil {
		return nil
	} else if err := u.open(ctx); err != nil || !u.timed {
		return err
	}
	settings, err := u.client.TopicConfig(ctx, u.topic)
	if errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
		say("%s: its retention cannot be checked without DescribeConfigs; Kafka soon deletes rows that are older than that", u.topic)
		return nil
	}
	// The built-in broker, which keeps everything, says so under the broker's name for the setting.
	ms, _ := strconv.ParseInt(cmp.Or(settings["log.retention.ms"], settings["retention.ms"]), 10, 64)
	if ms > 0 && strings.Contains(settings["cleanup.policy"], "delete") && settings["message.timestamp.type"] != "LogAppendTime" {
		u.expired = new(time.UnixMilli(time.Now().UnixMilli() - ms))
	}
	return err
}
