package transfer

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/state"
)

const (
	offerRoute = "/state/1/offer"
	fileRoute  = "/state/1/file"
	// maxSends is how many files a node sends at once.
	maxSends = 4
	// sendPatience is how long a node waits for another to take the next part of a file. That may be syncing its disk.
	sendPatience = 30 * time.Second
)

// Lender answers for the files in a node's folder, whether or not their tasks run.
type Lender struct {
	find     func(store string, partition int32) (kv.Spec, bool)
	logger   *slog.Logger
	sends    chan struct{}
	patience time.Duration
}

// NewLender returns a lender of the stores that find knows.
func NewLender(find func(store string, partition int32) (kv.Spec, bool), logger *slog.Logger) *Lender {
	return &Lender{find: find, logger: logger, sends: make(chan struct{}, maxSends), patience: sendPatience}
}

// Serve adds the routes at which other nodes ask.
func (l *Lender) Serve(mux *http.ServeMux) {
	mux.HandleFunc("GET "+offerRoute, l.offer)
	mux.HandleFunc("GET "+fileRoute, l.send)
}

// lend returns nil if it has refused the request.
func (l *Lender) lend(w http.ResponseWriter, r *http.Request) kv.Loan {
	partition, err := strconv.ParseInt(r.FormValue("partition"), 10, 32)
	spec, found := l.find(r.FormValue("store"), int32(partition))
	if err != nil || !found {
		http.Error(w, "it has no such store", http.StatusNotFound)
		return nil
	}
	loan, err := state.Lend(spec)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
	}
	return loan
}

// offer is a kv.Offer on the wire.
type offer struct {
	Topic   []byte          `json:"topic"`
	Next    map[int32]int64 `json:"next"`
	Current int64           `json:"current"`
	Rows    int64           `json:"rows"`
}

func (l *Lender) offer(w http.ResponseWriter, r *http.Request) {
	if loan := l.lend(w, r); loan != nil {
		o := loan.Offer()
		_ = loan.Close() // it was only read
		c := o.Checkpoint
		_ = json.NewEncoder(w).Encode(offer{c.Topic[:], c.Next, c.Current.UnixMilli(), o.Rows}) // the caller notices a failure
	}
}

func (l *Lender) send(w http.ResponseWriter, r *http.Request) {
	select {
	case l.sends <- struct{}{}:
		defer func() { <-l.sends }()
	default:
		http.Error(w, errBusy.Error(), http.StatusTooManyRequests)
		return
	}
	loan := l.lend(w, r)
	if loan == nil {
		return
	}
	defer loan.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	logger := l.logger.With("store", r.FormValue("store"), "partition", r.FormValue("partition"), "to", r.RemoteAddr)
	if sent, err := loan.WriteTo(impatientWriter{w, http.NewResponseController(w), l.patience}); err != nil {
		logger.Warn("cannot send a store to another node", "reason", err) // that finds rows missing
	} else {
		logger.Info("sent a store to another node", "size", humanize.Bytes(uint64(sent)))
	}
}

// impatientWriter gives each write its own deadline, in place of the one for a whole call.
type impatientWriter struct {
	to       io.Writer
	control  *http.ResponseController
	patience time.Duration
}

func (w impatientWriter) Write(p []byte) (int, error) {
	if err := w.control.SetWriteDeadline(time.Now().Add(w.patience)); err != nil {
		return 0, err
	}
	return w.to.Write(p)
}
