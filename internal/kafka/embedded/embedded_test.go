package embedded

import (
	"testing"
	"time"

	"github.com/IBM/sarama"
)

func TestRetentionSparesOldRecords(t *testing.T) {
	c, err := Start("", 1)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if err := c.fake.CreateTopic("history", 1, nil); err != nil {
		t.Fatal(err)
	}
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	producer, err := sarama.NewSyncProducer(c.Addrs(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	if _, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: "history", Timestamp: time.Unix(1, 0)}); err != nil {
		t.Fatal(err)
	}

	c.fake.ApplyRetention()
	if p := c.fake.PartitionInfo("history", 0); p.LogStartOffset != 0 || p.HighWatermark != 1 {
		t.Errorf("the log runs from %d to %d, want 0 to 1", p.LogStartOffset, p.HighWatermark)
	}
}
