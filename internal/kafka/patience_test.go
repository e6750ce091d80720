package kafka

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/IBM/sarama"
)

func TestAnImpatientClientWaitsAsLongAsTheFailureDeserves(t *testing.T) {
	const refusal = sarama.ErrLeaderNotAvailable
	for _, c := range []struct {
		admitted    bool
		early, late error // before and after a minute
		waits       time.Duration
		says        string
	}{
		{false, io.EOF, nil, 10 * time.Second, "no broker answers"},
		{false, tokenError{io.EOF}, nil, 10 * time.Second, "gave up logging in"},
		{true, io.EOF, nil, 30 * time.Second, "out of reach"},
		{true, refusal, refusal, 2 * time.Minute, "has refused"},
		{true, refusal, io.EOF, 90 * time.Second, "out of reach"},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, err := New(Config{Brokers: []string{"127.0.0.1:1"}, Impatient: true, Logger: slog.New(slog.DiscardHandler)})
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			client.admitted.Store(c.admitted)
			began := time.Now()
			err = client.retry(t.Context(), "work", func() error {
				if client.trouble.brokerAnswered(); time.Since(began) < time.Minute { // another one does, so none is dialled
					return c.early
				}
				return c.late
			})
			if waited := time.Since(began).Truncate(2 * time.Second); !Permanent(err) || !strings.Contains(err.Error(), c.says) || waited != c.waits {
				t.Errorf("%+v: after %v: %v", c, waited, err)
			}
		})
	}
}
