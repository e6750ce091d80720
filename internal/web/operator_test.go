//go:build unix && !race

package web_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/internal/web"
)

// The event times of the operator's job.
const early, later = time.Minute, 10 * time.Minute

// operator watches a fleet in two windows.
type operator struct {
	*fleet
	one, other *browser
}

// The parts follow one another as an operator's day might, since starting nodes and a browser is most of their cost.
func TestThePageOnThreeNodes(t *testing.T) {
	t.Parallel()
	o := operator{one: startBrowser(t), fleet: newFleet(t)}
	o.other, o.DeadLetters = o.one.newTab(), true
	o.send(early, "good", "expired")
	o.send(later, "good", append(rig.Numbers(100, 400), oddKeys...)...)
	a, b, c := o.startThree()
	kafkatest.Wait(t, "the first records to be committed", func() bool {
		var page web.Page
		a.get("v1/stores/seen?limit=1000", &page)
		return len(page.Records) == 301+len(oddKeys)
	})
	o.one.open(a.url)
	o.one.sees("#rows", "Page 1")
	o.one.sees("#verdict", "Running", "3 tasks running on 3 nodes")
	o.one.sees("#events", "Node "+c.name+" at 127.0.0.1", "joined")

	// It takes a while for a lag to have kept growing.
	o.brake(true)
	stopSlow := o.keepSending(10, later, "slow", o.keyWhere(func(p int32) bool { return p != o.partitionOf(markup) }))
	o.findsTheKeysThatItLists()
	o.pagesByKeyboard()
	o.seesThatWindowsHaveExpired()
	o.selectsText()
	o.seesRecordsSetAside()
	o.one.sees("#verdict .warn", "the lag keeps growing")
	o.seesTheHistoryAtOnce(b)
	stopSlow()
	o.brake(false)
	o.one.sees("#verdict .good", "Running", "with a lag of 0")

	o.kills(c)
	o.stopsCleanly(b)
	rig.Must(t, a.cmd.Process.Signal(syscall.SIGTERM))
	o.awaitExit(0, a)
	o.seesABadRecordEndTheJob()
	o.one.sees("#events", "because "+c.name+" was lost", "Node "+a.name+" stopped cleanly")
}

// keyWhere returns a new key, in a partition that passes a test.
func (o operator) keyWhere(test func(partition int32) bool) string {
	for i := 0; ; i++ {
		if key := fmt.Sprint("key ", i); test(o.partitionOf(key)) {
			return key
		}
	}
}

// oddKeys sort before the numbers. The first is SQL's null.
var oddKeys = []string{"\x00", "  spaced  ", "!\u00a0\u200b", "!\xff", `"quoted"`, "#" + markup}

const listedKeys = `[...document.querySelectorAll("#rows td.key")].map(cell => cell.innerText)`

func (o operator) findsTheKeysThatItLists() {
	b := o.one
	b.find("seen", "prefix", "")
	b.until("the first page", listedKeys+`.length === 25 && !document.querySelector("#rows").innerText.includes("Window from")`)
	listed, _ := b.eval(listedKeys).([]any)
	rig.Equal(o.t, listed[:len(oddKeys)], []any{`"\u0000"`, `"  spaced  "`, `"!\u00a0\u200b"`, `{"base64":"If8="}`, `"\"quoted\""`, `"#` + markup + `"`})
	for _, match := range []string{"prefix", "key"} {
		for _, key := range listed[:len(oddKeys)] {
			b.find("seen", match, key.(string))
			b.until(fmt.Sprint("the row of ", key), listedKeys+`.join() === document.forms.search.text.value`)
		}
	}
}

func (o operator) pagesByKeyboard() {
	b := o.one
	b.find("seen", "prefix", "1")
	b.sees("#rows", `"124"`)
	b.eval(`document.getElementById("next").focus()`)
	for page := 2; page <= 4; page++ {
		b.pressEnter()
		b.sees("#rows", fmt.Sprint("Page ", page))
	}
	rig.Equal(o.t, b.eval(`document.activeElement.id + " " + document.activeElement.ariaDisabled`), "next true")
}

func (o operator) seesThatWindowsHaveExpired() {
	b := o.one
	b.find("minutes", "key", "expired")
	b.sees("#rows", `has no key "expired". Older windows have expired: the store keeps none that ended before 1970-01-01 00:11:00 UTC`)
	b.eval(`document.forms.search.until.value = "1970-01-01 00:01:00"`)
	b.find("minutes", "key", "100")
	b.sees("#rows", "Any window of that time has expired")
	b.eval(`document.forms.search.until.value = "1970-01-01 00:10:00"`)
	b.find("minutes", "key", "100")
	b.sees("#rows", "1970-01-01 00:11:00", "Page 1")
}

func (o operator) selectsText() {
	b := o.one
	const selection = `getSelection().toString()`
	b.eval(`getSelection().selectAllChildren(document.querySelector("#tasks tbody"))`)
	selected := b.eval(selection)
	b.sees("#paused", "Paused") // one task's lag keeps changing
	b.eval(`window.heard = document.getElementById("asked").textContent`)
	b.until("the rest of the page to go on", `heard !== document.getElementById("asked").textContent`)
	rig.Equal(o.t, b.eval(selection), selected)
	rig.Equal(o.t, b.eval(`[...document.querySelectorAll(".paused")].map(part => part.id).join()`), "tasks")
	b.eval(`getSelection().removeAllRanges()`)
	b.until("the pause to end", `document.getElementById("paused").hidden && !document.querySelector(".paused")`)
}

func (o operator) seesRecordsSetAside() {
	b := o.one
	origin := func(offset int64) string {
		return fmt.Sprintf("topic %s, partition %d, offset %d", o.Input, o.partitionOf(markup), offset)
	}
	late := o.send(early, "good", markup)
	stop := o.keepSending(20, later, "bad "+markup, markup)
	b.sees("#parked", "minutes", origin(late), markup)
	b.sees("#verdict", "were skipped or became dead letters")
	stop()
	last := o.send(later, "bad \xff", markup)
	b.sees("#dead-letters tbody tr", origin(last), "base64 YmFkIP8=")
	b.sees("#dead-letters", "MapValues", "refused bad "+markup, "older records")
	rig.Equal(o.t, b.eval(`document.querySelectorAll("#dead-letters tbody tr").length + " " + document.querySelectorAll("main img").length`), "20 0")

	key := o.keyWhere(func(p int32) bool { return p == o.partitionOf(markup) })
	b.find("seen", "key", key)
	b.sees("#rows", "has no key")
	defer o.keepSending(20, later, "good", key)()
	b.sees("#rows", "Page 1")
	b.until("the warning to go", `!document.getElementById("verdict").textContent.includes("were skipped")`)
}

func (o operator) seesTheHistoryAtOnce(m *member) {
	b := o.other
	// This notes the first plot that the page draws.
	b.call("Page.enable", nil)
	b.call("Page.addScriptToEvaluateOnNewDocument", object{"source": `new MutationObserver(() => {
		window.firstPlot ??= document.querySelector("path.lag")?.getAttribute("d");
	}).observe(document, {childList: true, subtree: true})`})
	b.open(m.url)
	b.sees("#charts", "Records a second", "Lag, in offsets")
	if heights, _ := b.eval(`new Set(firstPlot.split(/[ML]/).map(point => point.split(" ")[1])).size`).(float64); heights < 5 {
		o.t.Errorf("the first plot of the lag is %v", b.eval("firstPlot"))
	}
	rig.Equal(o.t, b.eval(`document.querySelectorAll("#charts .amount").length === 6 && /^\d\d:\d\d/.test(document.querySelector("#charts .time").textContent)`), true)
}

func (o operator) kills(m *member) {
	var had string
	for _, task := range m.status().Tasks {
		if task.Node == m.name && task.Phase == "running" {
			had = fmt.Sprint(task.Stage, "-", task.Partition)
		}
	}
	m.Kill()
	for _, b := range []*browser{o.one, o.other} {
		b.sees("#events", had+" moved from "+m.name+" to ", "because "+m.name+" was lost")
		b.sees("#verdict .good", "3 tasks running on 2 nodes", "Node "+m.name+" was lost")
	}
}

// stopsCleanly stops the node that the other window shows.
func (o operator) stopsCleanly(m *member) {
	for _, b := range []*browser{o.one, o.other} {
		b.eval(`window.alarms = []; new MutationObserver(() => {
			const alarm = document.querySelector("#verdict .bad, :is(.silent, .failed) #offline")?.textContent;
			// On a machine that is overloaded, a node may indeed not answer in time.
			if (alarm && !/deadline exceeded|no answer came|no progress/.test(alarm)) alarms.push(alarm);
		}).observe(document.body, {childList: true, subtree: true})`)
	}
	rig.Must(o.t, m.cmd.Process.Signal(syscall.SIGTERM))
	o.awaitExit(0, m)
	o.other.sees("#verdict", "Stopped")
	o.one.sees("#events", "Node "+m.name+" stopped cleanly", "because "+m.name+" was stopped")
	o.one.sees("#verdict .good", "3 tasks running on 1 node")
	o.other.until("it to have asked in vain", `performance.getEntriesByType("resource").at(-1).responseStatus === 0`)
	o.other.sees("#offline", "This node has stopped cleanly")
	for _, b := range []*browser{o.one, o.other} {
		rig.Equal(o.t, b.eval(`alarms.join("\n")`), "")
	}
}

func (o operator) seesABadRecordEndTheJob() {
	o.DeadLetters = false
	a, b, c := o.startThree()
	o.one.open(a.url)
	o.other.open(c.url)
	o.one.sees("#verdict", "on 3 nodes")
	o.other.sees("#verdict", "on 3 nodes")
	value := "bad and held " + markup
	failure := []string{"The job failed", "step MapValues", fmt.Sprintf("failed on topic %s, partition %d, offset %d: refused %s",
		o.Input, o.partitionOf("k"), o.send(later, value, "k"), value)}
	o.awaitExit(1, a, b, c)
	for _, tab := range []*browser{o.one, o.other} {
		tab.sees("#offline", "This node has ended with the error below")
		tab.sees("#verdict .bad", failure...)
	}

	o.brake(true)
	again := o.start()
	o.one.open(again.url)
	o.one.sees("#verdict .bad", failure...)
	o.one.sees("#events", "Node "+b.name+" ended", failure[2])
	rig.Equal(o.t, o.one.eval(`document.getElementById("offline").hidden && !document.querySelector("main img")`), true)
	o.brake(false)
	o.awaitExit(1, again)
	o.one.sees("#offline", "This node has ended with the error below")
	o.one.sees("#verdict .bad", failure...)

	o.DeadLetters = true
	o.one.open(o.start().url)
	o.one.sees("#events", "has got past its failure")
	o.one.until("the failure to be over", `!document.getElementById("verdict").textContent.includes("The job failed")`)
}
