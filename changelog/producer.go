package changelog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// UsualTimeout is how long a dead task's open transaction holds up readers if nobody fences it.
const UsualTimeout = 30 * time.Second

// ErrFenced means that another producer has taken the transactional id, or that the
// transaction timed out. Kafka gives the same answer for both.
var ErrFenced = errors.New("fenced by a newer producer, or the transaction timed out")

// Producer commits one task's transactions, one at a time. It holds no connection and no
// goroutine of its own, so there is nothing to close.
type Producer struct {
	client      *kafka.Client
	identity    kafka.Identity
	writer      *kafka.Writer
	coordinator kafka.Coordinator
	group       string
	joined      string // the lane
	spent       error
}

// Fence takes over the transactional id. When it returns, earlier producers can commit nothing
// more, and their last transaction is settled: only then may offsets and the changelog be read.
func Fence(ctx context.Context, c *kafka.Client, transactionalID, group string) (*Producer, error) {
	return FenceFor(ctx, c, transactionalID, group, UsualTimeout)
}

// FenceFor is Fence with a timeout for the producer's transactions. If the brokers allow less, it takes less.
func FenceFor(ctx context.Context, c *kafka.Client, transactionalID, group string, timeout time.Duration) (*Producer, error) {
	p := &Producer{client: c, group: group, coordinator: kafka.Coordinator{Type: sarama.CoordinatorTransaction, Key: transactionalID}}
	// A late copy of this request can only fence this producer, which is safe.
	err := c.Coordinate(ctx, "fence "+transactionalID, p.coordinator, kafka.Repeatable, func(b *sarama.Broker) error {
		response, err := b.InitProducerID(&sarama.InitProducerIDRequest{
			Version: 4, TransactionalID: &transactionalID, TransactionTimeout: timeout,
			ProducerID: -1, ProducerEpoch: -1,
		})
		if err != nil {
			return err
		}
		p.identity = kafka.Identity{TransactionalID: &transactionalID, ID: response.ProducerID, Epoch: response.ProducerEpoch}
		return kafka.Refusal(response.Err)
	})
	if errors.Is(err, sarama.ErrInvalidTransactionTimeout) && timeout > time.Second {
		return FenceFor(ctx, c, transactionalID, group, timeout*2/3)
	}
	if err != nil {
		return nil, p.explain(err)
	}
	p.writer = c.NewWriter(p.identity)
	return p, nil
}

// ID is what Kafka keeps with each record that the producer writes.
func (p *Producer) ID() int64 { return p.identity.ID }

// Commit makes t durable, and returns where each of t.Outputs landed. The batches remain the caller's.
//
// After an error, t may or may not have been committed and the Producer is spent:
// call Fence again, and let the committed offsets and the changelog tell.
func (p *Producer) Commit(ctx context.Context, t record.Transaction) ([]record.Written, error) {
	return p.run(Commit(p.group, t), func(r step.Request) error { return p.answer(ctx, r) })
}

// CommitTask is Commit for a task, which first offers the commit to its node's lane.
func (p *Producer) CommitTask(ctx context.Context, c step.Commit, offer func(*step.Share) error) ([]record.Written, error) {
	return p.run(CommitTask(p.group, c, &p.joined), func(r step.Request) error {
		if share, ok := r.(*step.Share); ok {
			return offer(share)
		}
		return p.answer(ctx, r)
	})
}

// Send is Commit for a lane. It gives up on a transaction that it has not been able to fill within its patience.
func (p *Producer) Send(ctx context.Context, s Send, patience time.Duration) (sent Sent) {
	filling, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	sent.Written, sent.Err = p.run(Commit(p.group, s.Transaction), func(r step.Request) (err error) {
		if _, ends := r.(*step.EndTransaction); ends {
			err = p.answer(ctx, r)
		} else {
			err = p.answer(filling, r)
		}
		if err != nil {
			sent.Failed = r
		}
		return err
	})
	return sent
}

func (p *Producer) run(e *step.Exchange[[]record.Written], answer func(step.Request) error) ([]record.Written, error) {
	if p.spent != nil {
		return nil, fmt.Errorf("an earlier transaction failed, so fence again: %w", p.spent)
	}
	written, err := e.Run(answer)
	if err != nil {
		p.spent = fmt.Errorf("commit %s: %w", p.coordinator.Key, p.explain(err))
		return nil, p.spent
	}
	return written, nil
}

func (p *Producer) explain(err error) error {
	if errors.Is(err, sarama.ErrProducerFenced) || errors.Is(err, sarama.ErrInvalidProducerEpoch) {
		return fmt.Errorf("%w: %w", ErrFenced, err)
	}
	err = kafka.Needs(err, "Read", kafka.OnGroup, p.group)
	return kafka.Needs(err, "Write", kafka.OnTransactionalID, p.coordinator.Key)
}
