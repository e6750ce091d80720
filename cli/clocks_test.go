package cli

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// These run jobs on records from wrong clocks, which must not cost the other records anything.

const day = 24 * 3600_000

func retaining(ttl string) string {
	return "sources: {a: {topic: '@a'}}\nsteps:\n  - {name: s, aggregate: {n: {sum: value.n}}, store: {retention: " + ttl + "}}\n  - to: '@out'\n"
}

// readings returns one record a second from ten devices in turn, of which d3 is ahead by some milliseconds.
func readings(n int, ahead int64) (rows []object) {
	for i := range int64(n) {
		row := object{"k": fmt.Sprint("d", i%10), "t": at("10:00") + i*1000, "n": 1}
		if i%10 == 3 {
			row["t"] = at("10:00") + i*1000 + ahead
		}
		rows = append(rows, row)
	}
	return rows
}

func TestOneDateFarFromTheRest(t *testing.T) {
	j := newTrial(t)
	rows := []object{event("x", "10:00", 1), {"k": "y", "t": time.Now().UnixMilli(), "n": 1}}
	for minute := 1; minute < 50; minute++ {
		rows = append(rows, event("x", fmt.Sprintf("10:%02d", minute), 1))
	}
	j.put("a", 1, rows)
	equal(t, j.finish(summing("tumbling: 1h, grace: 5m")).last()["x 10:00"], "50")
}

func TestOneClockFiftyMinutesFast(t *testing.T) {
	j, start := newTrial(t), time.Now().Truncate(time.Minute).Add(-time.Minute).UTC()
	var rows []object
	for i := range int64(100) {
		if i%10 == 0 {
			rows = append(rows, object{"k": "fast", "t": start.UnixMilli() + 50*60_000 + i, "n": 1})
		}
		rows = append(rows, object{"k": "x", "t": start.UnixMilli() + i, "n": 1})
	}
	j.put("a", 1, rows)
	equal(t, j.finish(summing("tumbling: 1m, grace: 1m")).last()[start.Format("x 15:04")], "100")
}

func TestSeveralWrongTimesInARowMakeNothingLate(t *testing.T) {
	wild := object{"k": "d3", "t": at("10:00") + 30*day, "n": 1}
	var bursts []object
	for _, row := range readings(600, 50*60_000) {
		bursts = append(bursts, row, row, row)
	}
	for name, rows := range map[string][]object{
		"three from a device that was right": slices.Insert(readings(600, 0), 104, wild, wild, wild),
		"the first two":                      slices.Insert(readings(600, 0), 0, wild, wild),
		"a fast device that sends in bursts": bursts,
	} {
		t.Run(name, func(t *testing.T) {
			j := newTrial(t)
			j.put("a", 1, rows, "--time", "value.t")
			want := map[string]int{}
			for _, row := range rows {
				want[fmt.Sprint(row["k"], time.UnixMilli(row["t"].(int64)).UTC().Format(" 15:04"))]++
			}
			got := j.finish(summing("tumbling: 1m")).last()
			for window, n := range want {
				if window != "d3 10:00" { // the wild ones have that time of day too
					equal(t, window+" "+got[window], fmt.Sprint(window, " ", n))
				}
			}
		})
	}
}

func TestAWildDateAtTheEndOfARunExpiresNothing(t *testing.T) {
	j := newTrial(t)
	j.put("a", 1, []object{event("x", "10:00", 100), event("x", "10:01", 200), {"k": "z", "t": at("10:00") + 300*day, "n": 1}})
	j.finish(retaining("1d"))
	j.put("a", 1, []object{event("x", "10:10", 10), event("y", "10:30", 7)})
	equal(t, j.finish(retaining("1d")).last(), map[string]string{"x": "310", "y": "7", "z": "1"})
}

func TestAClockThatIsFastByMoreThanTheTTLExpiresNothing(t *testing.T) {
	j, want := newTrial(t), map[string]string{}
	for i := range 10 {
		want[fmt.Sprint("d", i)] = "400"
	}
	j.put("a", 1, readings(4000, 50*60_000))
	equal(t, j.finish(retaining("30m")).last(), want)
}
