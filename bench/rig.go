package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/devbroker"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/testing/apachekafka"
)

// A rig is what all trials share: one broker, a client of it, and a folder.
type rig struct {
	broker interface {
		Addrs() []string
		Close() error
	}
	brokerName string
	brokerPID  int // 0 for the user's cluster
	client     *kafka.Client
	prefix     string // of every job's id, and so of its topics; no other run has it
	dir        string
	self       string // this program
	trials     int
	compiled   map[string]string // class paths, by their Java sources
}

// borrowed is the user's cluster, which outlives the run.
type borrowed []string

func (b borrowed) Addrs() []string { return b }
func (borrowed) Close() error      { return nil }

// newRig starts a broker, unless it is given the addresses of some.
func newRig(ctx context.Context, embedded bool, brokers ...string) (_ *rig, err error) {
	r := &rig{prefix: "levada-bench-" + strings.ToLower(rand.Text()[:12]) + "-", compiled: map[string]string{}}
	switch {
	case len(brokers) > 0:
		r.broker, r.brokerName = borrowed(brokers), "the cluster at "+strings.Join(brokers, ",")
		if _, err := r.topicsFrom(r.prefix); err != nil { // Levada's client would wait for them for ever.
			return nil, fmt.Errorf("reaching %s without TLS or a login: %w", r.brokerName, err)
		}
	case embedded:
		b, err := devbroker.Start(devbroker.Options{})
		if err != nil {
			return nil, err
		}
		r.broker, r.brokerName, r.brokerPID = b, "the embedded broker", os.Getpid()
	default:
		b, err := apachekafka.Start(ctx, apachekafka.Options{
			JVM: []string{"-Xms1g", "-Xmx1g", keepCompilers},
			// Deleted topics leave the disk before the next trial, not during it.
			Properties: map[string]string{"log.segment.delete.delay.ms": "100"},
		})
		if err != nil {
			return nil, err
		}
		r.broker, r.brokerName, r.brokerPID = b, "Apache Kafka "+apachekafka.Version, b.PID(0)
	}
	if r.self, err = os.Executable(); err == nil {
		r.dir, err = os.MkdirTemp("", "levada-bench-")
	}
	if err == nil {
		r.client, err = kafka.New(kafka.Config{Brokers: r.broker.Addrs(), ClientID: "bench"})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("setting up: %w", err), r.close())
	}
	return r, nil
}

// topicsFrom lists the topics whose names begin with a prefix.
func (r *rig) topicsFrom(prefix string) ([]string, error) {
	config := sarama.NewConfig()
	config.Net.DialTimeout, config.Net.ReadTimeout = 5*time.Second, 10*time.Second
	lister, err := sarama.NewClient(r.broker.Addrs(), config)
	if err != nil {
		return nil, err
	}
	defer lister.Close()
	topics, err := lister.Topics()
	return slices.DeleteFunc(topics, func(name string) bool { return !strings.HasPrefix(name, prefix) }), err
}

// sweep deletes what failed or interrupted trials have left. The engines have ended, but a
// topic that one of them asked for may be listed late, so it goes on until it twice finds none.
func (r *rig) sweep() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for clean := 0; clean < 2; clean++ {
		topics, err := r.topicsFrom(r.prefix)
		if len(topics) > 0 {
			clean, err = -1, r.client.DeleteTopics(ctx, topics...)
		}
		if err == nil && clean == 0 {
			err = pause(ctx, 500*time.Millisecond)
		}
		if err != nil {
			return fmt.Errorf("topics whose names begin with %q may be left for you to delete: %w", r.prefix, err)
		}
	}
	return nil
}

func (r *rig) close() (err error) {
	if r.client != nil {
		if r.brokerPID == 0 {
			err = r.sweep()
		}
		r.client.Close()
	}
	return errors.Join(err, r.broker.Close(), os.RemoveAll(r.dir))
}
