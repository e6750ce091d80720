package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/model/record"
)

// brokerCost is what some work has cost the broker.
type brokerCost struct {
	cpu float64 // seconds; NaN if unknown
	// written is the bytes by which the logs grew, but for the job's inputs. Of those, control is in its control topic,
	// and bookkeeping in Kafka's own logs of offsets and transactions.
	written, control, bookkeeping float64
}

// chargeBroker returns what the broker spends on a job while a function runs.
func (r *rig) chargeBroker(j job, during func() error) (cost brokerCost, err error) {
	before, err := r.logSizes()
	if err != nil {
		return cost, err
	}
	began, err := r.brokerCPU()
	if err == nil {
		err = during()
	}
	if err == nil {
		cost.cpu, err = r.brokerCPU()
	}
	if err != nil {
		return cost, err
	}
	after, err := r.logSizes()
	for p, size := range after {
		grown := float64(max(size-before[p], 0))
		switch name, own := strings.CutPrefix(p.Topic, j.ID+"-"); {
		case own && name == "control":
			cost.control += grown
		case strings.HasPrefix(p.Topic, "__") && r.brokerPID != 0: // on the user's cluster, others write those too
			cost.bookkeeping += grown
		case !own || slices.Contains(j.inputs, name):
			continue
		}
		cost.written += grown
	}
	cost.cpu -= began
	return cost, err
}

// brokerCPU returns the broker's CPU seconds so far, or NaN for the user's cluster. It leaves out the JVM's compiler,
// which a broker that has run for an hour no longer needs, and which would charge whichever engine came first.
func (r *rig) brokerCPU() (float64, error) {
	if r.brokerPID == 0 {
		return math.NaN(), nil
	}
	cpu, err := cpuTime(r.brokerPID)
	compiling, failed := compilerTime(r.brokerPID)
	return (cpu - compiling).Seconds(), errors.Join(err, failed)
}

// logSizes returns the bytes of each partition's largest replica.
func (r *rig) logSizes() (map[record.Partition]int64, error) {
	config := sarama.NewConfig()
	config.Metadata.Full = false
	admin, err := sarama.NewClusterAdmin(r.broker.Addrs(), config)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	brokers, _, err := admin.DescribeCluster()
	if err != nil {
		return nil, err
	}
	var ids []int32
	for _, b := range brokers {
		ids = append(ids, b.ID())
	}
	found, err := admin.DescribeLogDirs(ids)
	if err != nil {
		return nil, fmt.Errorf("reading the sizes of the brokers' logs: %w", err)
	}
	sizes := map[record.Partition]int64{}
	for _, dirs := range found {
		for _, dir := range dirs {
			for _, topic := range dir.Topics {
				for _, replica := range topic.Partitions {
					p := record.Partition{Topic: topic.Topic, Index: replica.PartitionID}
					sizes[p] = max(sizes[p], replica.Size)
				}
			}
		}
	}
	return sizes, nil
}
