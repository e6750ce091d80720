// Package kafkatest gives tests their brokers: embedded ones, or Apache Kafka
// when LEVADA_TEST_BROKERS names one. The same test must pass on both.
package kafkatest

import (
	"crypto/rand"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/kafka/embedded"
	"github.com/levada-streams/levada/internal/testing/apachekafka"
)

const brokersVariable = "LEVADA_TEST_BROKERS"

// Real reports whether the tests run on Apache Kafka.
func Real() bool { return os.Getenv(brokersVariable) != "" }

// Brokers returns the addresses of a broker that lasts as long as the test.
// Apache Kafka is shared with other tests, so begin every name with [Name].
// The embedded broker is new on each call.
func Brokers(t testing.TB) []string {
	t.Helper()
	if Real() {
		return strings.Split(os.Getenv(brokersVariable), ",")
	}
	return Cluster(t, 1).Addrs()
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns a new prefix for topics and application ids on each call.
func Name(t testing.TB) string {
	name := notInNames.ReplaceAllString(strings.ToLower(t.Name()), "-")
	return name[:min(len(name), 32)] + "-" + strings.ToLower(rand.Text()[:8])
}

// A Private cluster belongs to one test, which may stop and start its brokers.
// Its methods fail the test, so call them from the test's goroutine.
type Private struct {
	t           testing.TB
	addrs       []string
	stop, start func(i int) error
}

// Cluster starts 1 or 3 brokers that last as long as the test. On Apache Kafka
// that takes seconds, so prefer [Brokers] unless the test needs an outage.
func Cluster(t testing.TB, brokers int) *Private {
	t.Helper()
	if !Real() {
		c, err := embedded.Start("", brokers)
		must(t, err)
		t.Cleanup(func() { must(t, c.Close()) })
		return &Private{t: t, addrs: c.Addrs(), stop: c.Stop, start: c.Start}
	}
	c, err := apachekafka.Start(t.Context(), apachekafka.Options{Version: apachekafka.Tested(), Brokers: brokers})
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return &Private{
		t:     t,
		addrs: c.Addrs(),
		stop:  func(i int) error { c.Stop(i); return nil },
		start: func(i int) error { return c.Start(t.Context(), i) },
	}
}

// Addrs returns the host and port of each broker, running or not.
func (p *Private) Addrs() []string { return p.addrs }

// Stop takes broker i, counted from 0, away. Its data stays. Of three, the
// other two take over its partitions and coordinators; but only Apache Kafka
// can do so for broker 2, so a test of failover stops 0 or 1.
func (p *Private) Stop(i int) {
	p.t.Helper()
	must(p.t, p.stop(i))
}

// Start brings broker i back at its old address.
func (p *Private) Start(i int) {
	p.t.Helper()
	must(p.t, p.start(i))
}

// waitLimit only turns a hang into a failure that says what was awaited.
const waitLimit = 90 * time.Second

// Wait polls cond until it holds. After a minute and a half it fails the test,
// saying that it waited for what.
func Wait(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(waitLimit)
	for pause := time.Millisecond; !cond(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", waitLimit, what)
		}
		time.Sleep(pause)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
