//go:build unix

package main

import (
	"github.com/levada-streams/levada/internal/testing/apachekafka"
	"github.com/levada-streams/levada/internal/testing/netfault"
)

// eagerKafka has the cleaner take each segment within seconds, and a broker that is back lead again.
var eagerKafka = map[string]string{
	"log.roll.ms":                             "5000",
	"log.cleaner.min.cleanable.ratio":         "0.01",
	"log.cleaner.delete.retention.ms":         "60000",
	"log.segment.delete.delay.ms":             "1000",
	"log.index.size.max.bytes":                "262144",
	"leader.imbalance.check.interval.seconds": "5",
}

// brokers are Apache Kafka's, each reached by all others through a link.
type brokers struct {
	*apachekafka.Cluster
	links []*netfault.Relay
}

func (r *rig) startBrokers(n int) (_ *brokers, err error) {
	b := new(brokers)
	b.Cluster, err = apachekafka.Start(r.ctx, apachekafka.Options{
		Brokers: n, Properties: eagerKafka,
		JVM: []string{"-Xmx320m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"},
		Advertise: func(bound string) string {
			link := netfault.NewRelay(r)
			link.To(bound)
			b.links = append(b.links, link)
			return link.Addr()
		},
	})
	if err != nil {
		return nil, err
	}
	r.Cleanup(func() {
		if err := b.Close(); err != nil {
			r.say("Cannot remove the brokers' files: %v", err)
		}
	})
	return b, nil
}
