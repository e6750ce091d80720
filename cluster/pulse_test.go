package cluster

import (
	"strconv"
	"testing"

	"github.com/levada-streams/levada/internal/kafka/control"
)

func TestCompactionWaitsForLongerThanALease(t *testing.T) {
	const skew = 5000 // Kafka judges a record's age by its writer's clock
	if lag, err := strconv.Atoi(control.Settings()["min.compaction.lag.ms"]); err != nil || lag < mostLease+skew {
		t.Errorf("the control topic's lag is %d ms, and a lease %d: %v", lag, mostLease, err)
	}
}
