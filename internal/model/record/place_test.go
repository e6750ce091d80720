package record_test

import (
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/levada-streams/levada/internal/model/record"
)

func TestPlaceAgreesWithJava(t *testing.T) {
	for key, want := range map[string]int32{"21": 0, "foobar": 6, "abc": 3, "kafka": 4, "100:48069": 9} {
		if got := record.Place([]byte(key), 12); got != want {
			t.Errorf("%q goes to partition %d of 12, want %d", key, got, want)
		}
	}
}

func TestPlaceAgreesWithAnotherClientOnAnyBytes(t *testing.T) {
	other := kgo.StickyKeyPartitioner(nil).ForTopic("")
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		key, n := make([]byte, random.IntN(20)), 1+random.IntN(1000)
		for i := range key {
			key[i] = byte(random.Uint32())
		}
		if got, want := int(record.Place(key, n)), other.Partition(&kgo.Record{Key: key}, n); got != want {
			t.Fatalf("seed %d: %x goes to partition %d of %d, want %d", seed, key, got, n, want)
		}
	}
}
