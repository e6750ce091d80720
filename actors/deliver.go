package actors

import (
	"context"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/levada-streams/levada/streams"
)

// Ack is an actor's response to a record that it has dealt with.
type Ack struct{}

// IgnoreDeadLetterLogging keeps protoactor from logging an Ack that comes after its delivery was given up.
func (Ack) IgnoreDeadLetterLogging() {}

// ToActor returns a receiver for Stream.Deliver that sends each streams.Record[K, V] as a request to an actor in this process.
// The actor responds with [Ack], or with an error to be sent the record again.
//
// An actor that has stopped, or is silent until the timeout, is tried again too. So one that needs longer than Timeout for
// InFlight records from each task gets repeats in its mailbox.
func ToActor[K, V any](system *actor.ActorSystem, to *actor.PID) func(context.Context, streams.Record[K, V]) error {
	return func(ctx context.Context, r streams.Record[K, V]) error {
		replies, registry := make(inbox, 1), system.ProcessRegistry
		sender, _ := registry.Add(replies, "levada-delivery"+registry.NextId())
		defer registry.Remove(sender)
		system.Root.RequestWithCustomSender(to, r, sender)
		select {
		case <-ctx.Done():
			return fmt.Errorf("actor %s has not acknowledged the record: %w", to.GetId(), ctx.Err())
		case reply := <-replies:
			return replyError(to, reply)
		}
	}
}

func replyError(from *actor.PID, reply any) error {
	switch m := reply.(type) {
	case Ack, *Ack:
		return nil
	case *actor.DeadLetterResponse:
		return fmt.Errorf("actor %s is not running", from.GetId())
	case error:
		return fmt.Errorf("actor %s: %w", from.GetId(), m)
	}
	return fmt.Errorf("actor %s responded with %T; respond with actors.Ack or an error", from.GetId(), reply)
}

// inbox is the sender of one request, and keeps the first reply. Unlike protoactor's Future, it can be given up at any time.
type inbox chan any

func (in inbox) SendUserMessage(_ *actor.PID, message any) {
	select {
	case in <- actor.UnwrapEnvelopeMessage(message):
	default:
	}
}

func (inbox) SendSystemMessage(*actor.PID, any) {}
func (inbox) Stop(*actor.PID)                   {}
