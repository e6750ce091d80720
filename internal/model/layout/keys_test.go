package layout_test

import (
	"bytes"
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// awkwardKey is short, and made of the bytes that escaping uses.
func awkwardKey(random *rand.Rand) []byte {
	key := make([]byte, random.IntN(4))
	for i := range key {
		key[i] = []byte{0, 1, 0xff}[random.IntN(3)]
	}
	return key
}

func TestKeysWithTimesSortAsTheirPartsDoAndComeBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	times := []int64{record.NoTime, -1, 0, 1, 255, 256, record.EndOfTime}
	for range 5000 {
		a, b, at, bt := awkwardKey(random), awkwardKey(random), times[random.IntN(len(times))], times[random.IntN(len(times))]
		stored := layout.AppendTime(layout.AppendKey(nil, a), at)
		if bytes.Compare(stored, layout.AppendTime(layout.AppendKey(nil, b), bt)) != cmp.Or(bytes.Compare(a, b), cmp.Compare(at, bt)) {
			t.Fatalf("%x@%d and %x@%d are out of order", a, at, b, bt)
		}
		key, rest, keyErr := layout.CutKey(nil, stored)
		time, rest, timeErr := layout.CutTime(rest)
		if key == nil || !bytes.Equal(key, a) || time != at || len(rest) != 0 || keyErr != nil || timeErr != nil {
			t.Fatalf("%x@%d came back as %x@%d (%v, %v)", a, at, key, time, keyErr, timeErr)
		}
	}
	for _, damaged := range []string{"", "a", "a\x00", "a\x00\x01"} {
		if _, _, err := layout.CutKey(nil, []byte(damaged)); !errors.Is(err, kv.ErrDamaged) {
			t.Errorf("%q gave %v", damaged, err)
		}
	}
}

func TestSegmentsBetweenTwoTimes(t *testing.T) {
	segments, live := layout.Segments(10), []int64{0, 2, 3, 7}
	for bounds, want := range map[[2]int64][]int64{
		{record.NoTime, record.EndOfTime}: live, {29, 30}: {2, 3}, {10, 19}: nil, {70, 0}: nil, {-5, -1}: {0},
	} {
		if got := segments.Between(live, bounds[0], bounds[1]); !slices.Equal(got, want) {
			t.Errorf("%v: got %v, want %v", bounds, got, want)
		}
	}
}
