package compiler

import "testing"

func TestCalendarWindows(t *testing.T) {
	j := start(t, `
sources: {in: {time: value.at}}
steps:
  - {name: days, window: {calendar: day, zone: America/Chicago, emit: final}, aggregate: {n: {sum: value.n}}}
  - to: days
  - {name: months, window: {calendar: month, zone: America/Chicago, emit: final}, aggregate: {n: {sum: value.n}}}
  - to: months
  - {from: in, name: utc, window: {calendar: month, emit: final}, aggregate: {n: {sum: value.n}}}
  - to: utc
`, 1)
	j.send("in", `k {"at":"2024-03-10T06:00Z","n":1}`, `k {"at":"2024-03-11T04:59Z","n":2}`, `k {"at":"2024-03-11T05:00Z","n":4}`)
	j.driver.CloseWindows()
	j.expect("days",
		`k {"n":3,"window_start":1710050400000,"window_end":1710133200000}`, `k {"n":4,"window_start":1710133200000,"window_end":1710219600000}`)
	j.expect("months", `k {"n":7,"window_start":1709272800000,"window_end":1711947600000}`)
	j.expect("utc", `k {"n":7,"window_start":1709251200000,"window_end":1711929600000}`)
}

func TestMistakesInCalendarsAndEnvelopes(t *testing.T) { expectMistakes(t, "testdata/calendars.yaml") }
