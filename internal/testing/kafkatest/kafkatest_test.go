package kafkatest_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/testing/apachekafka"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
)

func connect(addrs []string) (sarama.Client, error) {
	config := sarama.NewConfig()
	config.Metadata.Retry.Max = 0
	config.Metadata.AllowAutoTopicCreation = false
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Retry.Max = 0
	config.Producer.Return.Successes = true
	return sarama.NewClient(addrs, config)
}

const partitions = 6

func createTopic(t *testing.T, addrs []string) string {
	t.Helper()
	admin, err := sarama.NewClusterAdmin(addrs, sarama.NewConfig())
	if err != nil {
		t.Fatal(err)
	}
	defer admin.Close()
	topic := kafkatest.Name(t)
	if err := admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: partitions, ReplicationFactor: int16(len(addrs))}, false); err != nil {
		t.Fatal(err)
	}
	return topic
}

// appendToAll writes a record to each partition, and returns their offsets.
func appendToAll(t *testing.T, addrs []string, topic string) []int64 {
	t.Helper()
	var offsets []int64
	kafkatest.Wait(t, "every partition to take a record", func() bool {
		client, err := connect(addrs)
		if err != nil {
			return false
		}
		defer client.Close()
		producer, err := sarama.NewSyncProducerFromClient(client)
		if err != nil {
			t.Fatal(err)
		}
		defer producer.Close()
		for len(offsets) < partitions {
			_, offset, err := producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Partition: int32(len(offsets))})
			if err != nil {
				return false
			}
			offsets = append(offsets, offset)
		}
		return true
	})
	return offsets
}

func TestAnOutageKeepsTheData(t *testing.T) {
	for name, brokers := range map[string]int{"of the only broker": 1, "of one in three": 3} {
		t.Run(name, func(t *testing.T) {
			c := kafkatest.Cluster(t, brokers)
			topic := createTopic(t, c.Addrs())
			last := appendToAll(t, c.Addrs(), topic)
			appendMore := func(addrs []string) {
				t.Helper()
				next := appendToAll(t, addrs, topic)
				for p := range next {
					if next[p] <= last[p] {
						t.Fatalf("wrote at offsets %v after %v", next, last)
					}
				}
				last = next
			}

			c.Stop(0)
			if client, err := connect(c.Addrs()[:1]); err == nil {
				client.Close()
				t.Fatal("the stopped broker answers")
			}
			if brokers > 1 {
				appendMore(c.Addrs()[1:])
			}
			c.Start(0)
			appendMore(c.Addrs()[:1])
		})
	}
}

func TestNamesAreLegalAndNew(t *testing.T) {
	t.Run("Ünusual/name #1, and a long one at that", func(t *testing.T) {
		first, second := kafkatest.Name(t), kafkatest.Name(t)
		if first == second || !regexp.MustCompile(`^[a-z0-9-]{1,41}$`).MatchString(first) {
			t.Errorf("got %q and %q", first, second)
		}
	})
}

func TestKafkasGroupToolReadsTheSharedBroker(t *testing.T) {
	if !kafkatest.Real() {
		t.Skip("it needs Java, and runs with the tests on Apache Kafka")
	}
	addrs := kafkatest.Brokers(t)
	topic, group := createTopic(t, addrs), kafkatest.Name(t)
	appendToAll(t, addrs, topic)
	out, err := apachekafka.Tool(t.Context(), apachekafka.GroupTool, "--bootstrap-server", addrs[0],
		"--group", group, "--topic", topic+":0", "--reset-offsets", "--to-latest", "--dry-run", "--export")
	if err != nil {
		t.Fatal(err)
	}
	if strings.TrimSpace(out) != `"`+topic+`",0,1` {
		t.Errorf("it printed %q", out)
	}
}
