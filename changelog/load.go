package changelog

import (
	"context"

	"github.com/levada-streams/levada/internal/model/record"
)

// Add writes to the open transaction, or begins one. With End it is Commit for more records than memory holds.
// To abort the transaction, as after an error, call Fence again.
func (p *Producer) Add(ctx context.Context, outputs []record.Output) error {
	err := p.addPartitions(ctx, outputs)
	if err == nil {
		_, err = p.writer.Write(ctx, outputs)
	}
	return p.explain(err)
}

// End commits what Add has written. After an error, it may or may not have.
func (p *Producer) End(ctx context.Context) error { return p.explain(p.end(ctx)) }
