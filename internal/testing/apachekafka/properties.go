package apachekafka

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// internalPartitions is the size of the offsets and transaction topics.
// Kafka's 50 take seconds to create.
const internalPartitions = 3

// properties returns the configuration file of n, which is one of all.
func properties(n *node, all []*node, o Options) []byte {
	var voters []string
	for _, v := range all {
		voters = append(voters, fmt.Sprintf("%d@%s", v.id, v.controller))
	}
	replicas, majority := strconv.Itoa(len(all)), strconv.Itoa(len(all)/2+1)
	settings := map[string]string{
		"process.roles":                  "broker,controller",
		"node.id":                        strconv.Itoa(n.id),
		"log.dirs":                       filepath.ToSlash(n.data()),
		"listeners":                      "PLAINTEXT://" + n.bound + ",CONTROLLER://" + n.controller + o.listeners,
		"advertised.listeners":           "PLAINTEXT://" + n.addr + o.listeners,
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"controller.listener.names":      "CONTROLLER",
		"controller.quorum.voters":       strings.Join(voters, ","),

		"default.replication.factor":               replicas,
		"offsets.topic.replication.factor":         replicas,
		"transaction.state.log.replication.factor": replicas,
		"min.insync.replicas":                      majority,
		"transaction.state.log.min.isr":            majority,
		"offsets.topic.num.partitions":             strconv.Itoa(internalPartitions),
		"transaction.state.log.num.partitions":     strconv.Itoa(internalPartitions),

		// Retention goes by record time, and tests replay old records.
		"log.retention.ms": "-1",

		// The rest only shortens waits and saves memory.
		"group.initial.rebalance.delay.ms":                            "0",
		"broker.heartbeat.interval.ms":                                "500",
		"broker.session.timeout.ms":                                   "6000",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
		"log.cleaner.backoff.ms":                                      "1000",
		"log.cleaner.dedupe.buffer.size":                              "16777216",
	}
	maps.Copy(settings, o.Properties)
	var file []byte
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		file = fmt.Appendf(file, "%s=%s\n", name, settings[name])
	}
	return file
}

func newClusterID() string {
	var id [16]byte
	_, _ = rand.Read(id[1:]) // It never fails. The zero byte keeps a dash from the front.
	return base64.RawURLEncoding.EncodeToString(id[:])
}
