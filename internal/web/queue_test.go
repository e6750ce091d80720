package web_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/levada-streams/levada/internal/web"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// stalled is a client that reads nothing until it is let go.
type stalled struct {
	*httptest.ResponseRecorder
	letGo   context.Context
	offered bool
}

func (s *stalled) Write(p []byte) (int, error) {
	s.offered = true
	<-s.letGo.Done()
	return s.ResponseRecorder.Write(p)
}

func TestScansWaitForRoomAndSmallQueriesDoNot(t *testing.T) {
	in := streams.Topic[string, string]{Name: "in"}
	s := tableOf(t, in)
	for _, key := range strings.Split("abcdefgh", "") {
		streamtest.Send(s.Driver, in, key, strings.Repeat("x", 512<<10))
	}
	streamtest.Send(s.Driver, in, "small", "x")
	synctest.Test(t, func(t *testing.T) {
		s.t, s.node.Scans = t, web.NewQueue(1<<20) // which leaves 4 MiB for pages
		letGo, release := context.WithCancel(t.Context())
		var asking sync.WaitGroup
		clients := make([]*stalled, 12)
		for i := range clients {
			clients[i] = &stalled{ResponseRecorder: httptest.NewRecorder(), letGo: letGo}
			asking.Go(func() { s.node.ServeHTTP(clients[i], httptest.NewRequest(http.MethodGet, "/v1/stores/rows", nil)) })
			synctest.Wait()
		}
		var offered []bool
		for _, c := range clients {
			offered = append(offered, c.offered)
		}
		// Two pages of two rows and four of one fill the room.
		equal(t, offered, []bool{0: true, 1: true, 2: true, 3: true, 4: true, 5: true, 11: false})

		s.get("rows/a", http.StatusOK)
		s.scans("rows?prefix=small", `"small"="x"`)
		release()
		asking.Wait()
		for _, c := range clients {
			equal(t, c.Code, http.StatusOK)
		}
		rows, pages := s.scan("rows?limit=1000")
		equal(t, []int{len(rows), pages}, []int{9, 5})
	})
}

func TestAScanThatGetsNoTurnIsToldToAskAgain(t *testing.T) {
	in := streams.Topic[string, string]{Name: "in"}
	s := tableOf(t, in)
	streamtest.Send(s.Driver, in, "a", strings.Repeat("\x01", 800_000)) // six times as long in JSON
	synctest.Test(t, func(t *testing.T) {
		s.t, s.node.Scans = t, web.NewQueue(1<<20)
		client := &stalled{ResponseRecorder: httptest.NewRecorder(), letGo: t.Context()}
		go s.node.ServeHTTP(client, httptest.NewRequest(http.MethodGet, "/v1/stores/rows", nil)) // the bubble waits for it
		synctest.Wait()
		for range 3 { // more than may build at once
			equal(t, s.get("rows", http.StatusServiceUnavailable).Error, "this node is busy with other scans; ask again, or run fewer at once")
		}
	})
}
