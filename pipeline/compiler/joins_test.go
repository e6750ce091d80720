package compiler

import (
	"testing"
)

func TestAStreamLooksUpRowsAndKeepsItsKey(t *testing.T) {
	for _, as := range []string{"table", "global_table"} {
		t.Run(as, func(t *testing.T) {
			j := start(t, `
sources: {orders: {}, users: {as: `+as+`}}
steps:
  - {from: orders, join: {with: users, on: value.user, kind: left, value: '[left.n, right?.name]'}}
  - to: left
  - {from: orders, name: known, join: {with: users, on: value.user, value: right.name}}
  - to: inner
  - {from: orders, name: own, join: {with: users}}
  - to: by-key
`, 3)
			j.send("users", `7 {"name":"Ana"}`, `8 {"name":"Rui"}`, `9 {"name":"Eva"}`, `9 -`)
			j.send("orders", `o1 {"n":1,"user":7}`, `o2 {"n":2,"user":9}`, `8 {"n":3}`, `- {"n":4,"user":"8"}`, `- {"n":5}`)
			j.expect("left", `o1 [1,"Ana"]`, `o2 [2,null]`, `8 [3,null]`, `- [4,"Rui"]`, `- [5,null]`)
			j.expect("inner", `o1 "Ana"`, `- "Rui"`)
			j.expect("by-key", `8 {"left":{"n":3},"right":{"name":"Rui"}}`)
		})
	}
}

func TestAGlobalTablesRowsExpire(t *testing.T) {
	j := start(t, `
sources: {orders: {}, users: {as: global_table, time: value, store: {retention: 10ms}}}
steps:
  - {from: orders, join: {with: users, value: right}}
  - to: out
`, 1)
	j.send("users", "a 1", "b 5", "c 11")
	j.send("orders", "a 0", "b 0")
	j.expect("out", "b 5")
}

func TestAJoinWithGraceWaitsForTheRowOfItsTime(t *testing.T) {
	j := start(t, `
sources: {orders: {time: value.t}, rates: {as: table, time: value.t}}
steps:
  - {from: orders, name: priced, join: {with: rates, on: value.in, grace: 10ms, value: right.rate}}
  - to: out
`, 1)
	j.send("rates", `eur {"t":1,"rate":1.1}`)
	j.send("orders", `o1 {"t":4,"in":"eur"}`, `o2 {"t":6,"in":"eur"}`)
	j.send("rates", `eur {"t":5,"rate":1.2}`, `eur {"t":7,"rate":1.3}`)
	j.expect("out")
	j.driver.CloseWindows()
	j.expect("out", "o1 1.1", "o2 1.2")
}

func TestTwoStreamsJoinWithinTheirBounds(t *testing.T) {
	for kind, want := range map[string][]string{
		"inner": {"a [10,14]"},
		"left":  {"a [10,14]", "b [20,null]"},
		"outer": {"a [10,14]", "b [null,18]", "b [20,null]"},
	} {
		j := start(t, `
sources: {shown: {time: value}, clicked: {time: value}}
steps:
  - from: shown
    name: pairs
    join: {with: clicked, kind: `+kind+`, before: 1ms, after: 5ms, grace: 2ms, late_to: late, value: '[left, right]'}
  - to: out
`, 1)
		j.send("shown", "a 10", "b 20")
		j.send("clicked", "a 14", "b 18", "c 1")
		j.driver.CloseWindows()
		j.expect("out", want...)
		j.expect("late", "c 1")
	}
}

func TestTablesJoinByKeyAndByForeignKey(t *testing.T) {
	j := start(t, `
sources: {orders: {as: table}, notes: {as: table}, users: {as: table}}
steps:
  - {from: orders, name: noted, join: {with: notes, kind: outer, value: '[left?.user, right]'}}
  - to: noted
  - {from: orders, name: owned, join: {with: users, on: value.user, value: right.name}}
  - to: owned
`, 3)
	j.send("users", `1 {"name":"Ana"}`)
	j.send("notes", `o "rush"`)
	j.send("orders", `o {"user":1}`)
	j.driver.Restart()
	j.send("users", `1 {"name":"Anna"}`)
	j.send("notes", `o -`)
	j.send("orders", `o {}`, `o -`)
	j.expect("noted", `o [null,"rush"]`, `o [1,"rush"]`, `o [1,null]`, `o [null,null]`, `o -`)
	j.expect("owned", `o "Ana"`, `o "Anna"`, `o -`)
}
