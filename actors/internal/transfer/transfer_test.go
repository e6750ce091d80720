package transfer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/state"
)

var (
	task = graph.TaskID{Stage: "n"}
	seek = step.Seek{Store: "n", Gain: func(o kv.Offer) int64 { return o.Checkpoint.Next[0] }}
)

// peers is a cluster of plain HTTP servers, and a node that borrows from them.
type peers struct {
	t    *testing.T
	view membership.View
	spec kv.Spec
	*Borrower
}

func newPeers(t *testing.T) *peers {
	p := &peers{t: t, spec: kv.Spec{Name: "n", Path: filepath.Join(t.TempDir(), "n-0.db")}}
	p.Borrower = NewBorrower(p, 0)
	return p
}

func (p *peers) Node() string           { return "self" }
func (p *peers) View() *membership.View { return &p.view }

func (p *peers) Call(address string, r *http.Request) (*http.Response, error) {
	r.URL.Scheme, r.URL.Host = "http", address
	return http.DefaultTransport.RoundTrip(r)
}

func (p *peers) Stream(address string, r *http.Request) (*http.Response, error) {
	return p.Call(address, r)
}

func (p *peers) add(node string, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	p.t.Cleanup(server.Close)
	p.view.Peers = append(p.view.Peers, membership.Peer{Beat: membership.Beat{Node: node, Gossip: server.Listener.Addr().String()}})
	return server
}

func (p *peers) copyFrom(node string) step.Copied {
	copied := p.Copy(p.t.Context(), p.spec, 0, step.Copy{Store: "n", Node: node, Filters: 1 << 20}, func(step.Copying) {})
	if _, err := os.Stat(p.spec.Path + kv.CopySuffix); (err == nil) != (copied.Err == nil) {
		p.t.Fatalf("the copy ended with %v, and its file with %v", copied.Err, err)
	}
	return copied
}

// lenderOf has a store of so many rows of 10 kB, at that offset.
func lenderOf(t *testing.T, rows int64) (*Lender, http.Handler) {
	spec := kv.Spec{Name: "n", Path: filepath.Join(t.TempDir(), "n-0.db")}
	stores, err := state.Open([]kv.Spec{spec})
	rig.Must(t, err)
	batch := record.NewBatch(0)
	for i := range rows {
		batch.Append(&record.Record{Key: fmt.Append(nil, i), Value: make([]byte, 10_000)})
	}
	rig.Must(t, stores.Store("n").Load(batch, kv.Checkpoint{Topic: record.TopicID{7}, Next: map[int32]int64{0: rows}, Current: time.UnixMilli(5)}))
	rig.Must(t, errors.Join(stores.Flush()(), stores.Close(false)))
	l := NewLender(func(store string, partition int32) (kv.Spec, bool) { return spec, store == "n" && partition == 0 }, slog.New(slog.DiscardHandler))
	mux := http.NewServeMux()
	l.Serve(mux)
	return l, mux
}

func lending(t *testing.T, rows int64) http.Handler {
	_, handler := lenderOf(t, rows)
	return handler
}

// partOf sends the first half of a response, and then does something else.
func partOf(whole http.Handler, then func(*http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		recorded := httptest.NewRecorder()
		whole.ServeHTTP(recorded, r)
		_, _ = w.Write(recorded.Body.Bytes()[:recorded.Body.Len()/2])
		then(r)
	}
}

func hang(r *http.Request) { <-r.Context().Done() }

func TestTheBestOfferComesFromTheTasksOwnNodesIfTheyHaveOne(t *testing.T) {
	p := newPeers(t)
	p.add("released", http.NewServeMux())
	p.add("dead", nil).Close()
	p.add("garbled", partOf(lending(t, 9), func(*http.Request) {}))
	p.add("keeper", lending(t, 3))
	p.add("standby", lending(t, 2))
	p.view.Places = membership.Places{task: {Owner: "released", Standbys: []string{"dead", "garbled", "standby"}}}
	offered := p.Seek(t.Context(), task, seek)
	rig.Equal(t, offered.Node, "standby")
	file := p.copyFrom(offered.Node).File
	rig.Equal(t, file.Offer(), offered.Offer)
	file.Discard()

	other := seek
	other.Except = []string{"standby"}
	rig.Equal(t, p.Seek(t.Context(), task, other).Node, "keeper")
	other.Store = "unknown"
	rig.Equal(t, p.Seek(t.Context(), task, other).Node, "")
	for _, node := range []string{"released", "dead", "garbled", "gone"} {
		if copied := p.copyFrom(node); copied.Err == nil || copied.Busy {
			t.Errorf("from the node that is %s came %+v", node, copied)
		}
	}
}

func TestASilentNodeDoesNotHoldUpAnothersOffer(t *testing.T) {
	p := newPeers(t)
	p.patience = time.Hour
	p.add("frozen", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { hang(r) }))
	p.add("well", lending(t, 1))
	rig.Equal(t, p.Seek(t.Context(), task, seek).Node, "well")
}

func TestANodeThatStallsIsLeftAlone(t *testing.T) {
	for name, handler := range map[string]http.Handler{
		"at once": http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { hang(r) }),
		"halfway": partOf(lending(t, 300), hang),
	} {
		t.Run(name, func(t *testing.T) {
			p := newPeers(t)
			p.patience = 100 * time.Millisecond
			p.add("a", handler)
			rig.Equal(t, errors.Is(p.copyFrom("a").Err, errStalled), true)
			p.patience = time.Hour
			rig.Equal(t, errors.Is(p.copyFrom("a").Err, errStalled), true)
			rig.Equal(t, p.Seek(t.Context(), task, seek).Node, "")
		})
	}
}

func TestANodeCopiesOnlySoManyFilesAtOnce(t *testing.T) {
	p, asked := newPeers(t), new(atomic.Int32)
	p.patience = time.Hour
	p.add("a", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		hang(r)
	}))
	first, stop := context.WithCancel(t.Context())
	done := make(chan step.Copied)
	go func() { done <- p.Copy(first, p.spec, 0, step.Copy{Store: "n", Node: "a"}, nil) }()
	kafkatest.Wait(t, "the first copy", func() bool { return asked.Load() == 1 })
	second, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	rig.Equal(t, errors.Is(p.Copy(second, p.spec, 0, step.Copy{Store: "n", Node: "a"}, nil).Err, context.DeadlineExceeded), true)
	rig.Equal(t, asked.Load(), 1)
	stop()
	rig.Equal(t, errors.Is((<-done).Err, context.Canceled), true)
}

func TestReadersThatStallFillALenderOnlyForAWhile(t *testing.T) {
	for _, patience := range []time.Duration{time.Hour, 50 * time.Millisecond} {
		p := newPeers(t)
		l, handler := lenderOf(t, 2000) // more than the sockets hold
		l.patience = patience
		address := p.add("a", handler).Listener.Addr().String()
		for range maxSends {
			body, err := get(t.Context(), p.Stream, address, fileRoute, "n", 0)
			rig.Must(t, err)
			t.Cleanup(func() { _ = body.Close() })
		}
		if patience == time.Hour {
			rig.Equal(t, p.copyFrom("a").Busy, true)
		} else {
			kafkatest.Wait(t, "the lender to give up", func() bool { return len(l.sends) == 0 })
		}
	}
}
