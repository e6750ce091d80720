package embedded

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// shareFetchLimit turns a fetch's limit on the whole response into limits on its partitions, and leaves the
// request to kfake. When kfake reaches the limit on the whole, it leaves out the aborted transactions
// of the partition that it is reading, so a read-committed consumer would take their records for committed.
func shareFetchLimit(request kmsg.Request) (_ kmsg.Response, _ error, handled bool) { //nolint:revive // kfake's signature
	fetch, ok := request.(*kmsg.FetchRequest)
	if !ok || fetch.IsolationLevel == 0 {
		return nil, nil, false
	}
	var partitions int32
	for _, topic := range fetch.Topics {
		partitions += int32(len(topic.Partitions))
	}
	for _, topic := range fetch.Topics {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			p.PartitionMaxBytes = min(p.PartitionMaxBytes, fetch.MaxBytes/partitions)
		}
	}
	fetch.MaxBytes = math.MaxInt32
	return nil, nil, false
}
