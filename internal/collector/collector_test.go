package collector

import (
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"
)

func TestTheLimitIsTheBudgetUntilLiveDataOutgrowsIt(t *testing.T) {
	const budget = 32 << 20
	t.Setenv("GOMEMLIMIT", "")
	before := debug.SetMemoryLimit(-1)
	runtime.GC()
	stop := Fit(budget)
	if got := debug.SetMemoryLimit(-1); got != budget {
		t.Errorf("the limit is %d, and the budget %d", got, budget)
	}
	if stop(); debug.SetMemoryLimit(-1) != before {
		t.Error("the limit stays after stop")
	}

	rows := make([]byte, 2*budget)
	runtime.GC()
	if got := limit(budget); got < 2*budget+overhead || got > 3*budget {
		t.Errorf("the limit is %d with %d bytes live", got, len(rows))
	}
	runtime.KeepAlive(rows)

	pointers := make([]*int, 2*budget/(strconv.IntSize/8))
	runtime.GC()
	if got := limit(budget); got < 3*budget {
		t.Errorf("the limit is %d with %d pointers live", got, len(pointers))
	}
	runtime.KeepAlive(pointers)
}
