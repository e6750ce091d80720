package query

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/model/kv"
)

var (
	fullQuestion = Question{Store: "totals", Task: 3, Request: Request{
		Key: []byte{}, From: []byte("\xff/"), To: []byte{0}, Since: math.MinInt64, Until: math.MaxInt64, Exact: true, Reverse: true,
		After: &Row{Key: []byte{}, Start: -4, End: 5}, Limit: PageRows, Scattered: true, Stale: true, MaxLag: 7,
		Bytes: PageBytes, Peek: true, Dated: true,
	}}
	fullPage = Page{
		Rows: []Row{{Key: []byte{}, Value: []byte{}}, {Key: []byte("\x00k"), Time: 1, Start: 2, End: 3}}, More: true,
		Next:     &Row{Key: []byte("l"), Start: 4, End: 5},
		Position: Position{Stage: "totals", Partition: 3, Node: "n", Offset: -1, Standby: true, Lag: 9},
	}
)

func TestEveryFieldCrossesTheWire(t *testing.T) {
	for _, sample := range []any{fullQuestion, fullQuestion.Request, fullPage, fullPage.Position} {
		for field, value := range reflect.ValueOf(sample).Fields() {
			if value.IsZero() && field.Name != "Segments" && field.Name != "Offsets" { // which stay on the node that answers
				t.Errorf("the sample of %T leaves %s out", sample, field.Name)
			}
		}
	}
	for _, want := range []Question{fullQuestion, {Request: Everything()}} {
		if got, err := ParseQuestion(want.Append(nil)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
	if got, err := ParsePage(fullPage.Append(nil)); err != nil || !reflect.DeepEqual(got, fullPage) {
		t.Errorf("got %+v, %v; want %+v", got, err, fullPage)
	}
}

func TestTheLongestKeysFitInAQuestion(t *testing.T) {
	long := bytes.Repeat([]byte{'k'}, 2*MaxQuestion)
	q := Question{Request: Request{Key: long, From: long, To: long, After: &Row{Key: long}, Limit: 1}}
	sent := q.Append(nil)
	got, err := ParseQuestion(sent)
	if err != nil || len(sent) > MaxQuestion || len(got.Key) <= kv.MaxKey {
		t.Errorf("%d bytes were sent for a key of %d: %v", len(sent), len(got.Key), err)
	}
}

func TestBadMessagesAreRefused(t *testing.T) {
	question, page := fullQuestion.Append(nil), fullPage.Append(nil)
	greedy, endless := Question{Request: Request{Limit: PageRows + 1}}, Page{More: true}
	questions, pages := [][]byte{greedy.Append(nil), append(question, 0)}, [][]byte{endless.Append(nil), append(page, 0)}
	for n := range question {
		questions = append(questions, question[:n])
	}
	for n := range page {
		pages = append(pages, page[:n])
	}
	for _, b := range questions {
		if q, err := ParseQuestion(b); err == nil {
			t.Errorf("%q gave %+v", b, q)
		}
	}
	for _, b := range pages {
		if p, err := ParsePage(b); err == nil {
			t.Errorf("%q gave %+v", b, p)
		}
	}
	if _, err := ParseQuestion([]byte{wireVersion + 1}); err == nil || !strings.Contains(err.Error(), "version 3") {
		t.Errorf("a newer format gave %v", err)
	}
}

func FuzzWire(f *testing.F) {
	f.Add(fullQuestion.Append(nil))
	f.Add(fullPage.Append(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		if q, err := ParseQuestion(b); err == nil && len(b) <= kv.MaxKey {
			if again, err := ParseQuestion(q.Append(nil)); err != nil || !reflect.DeepEqual(again, q) {
				t.Errorf("%+v came back as %+v, %v", q, again, err)
			}
		}
		if p, err := ParsePage(b); err == nil {
			if again, err := ParsePage(p.Append(nil)); err != nil || !reflect.DeepEqual(again, p) {
				t.Errorf("%+v came back as %+v, %v", p, again, err)
			}
		}
	})
}
