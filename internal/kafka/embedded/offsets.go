package embedded

import "github.com/twmb/franz-go/pkg/kmsg"

// readSettledOffsets has kfake answer with the last committed offsets, whatever transactions are open. Asked for stable
// offsets, it would refuse a whole group while any transaction holds one of them, so busy tasks would starve one that
// is starting. Nothing is lost: kfake ends a transaction in one step, so none is decided and not yet applied.
// Kafka differs only in making the reader of a partition wait for a transaction that is open on that partition.
func readSettledOffsets(request kmsg.Request) (_ kmsg.Response, _ error, handled bool) { //nolint:revive // kfake's signature
	if fetch, ok := request.(*kmsg.OffsetFetchRequest); ok {
		fetch.RequireStable = false
	}
	return nil, nil, false
}
