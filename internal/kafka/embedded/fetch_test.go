package embedded

import (
	"errors"
	"testing"

	"github.com/IBM/sarama"
)

func TestAFullResponseStillNamesAbortedTransactions(t *testing.T) {
	c, err := Start("", 1)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if err := c.fake.CreateTopic("payments", 1, nil); err != nil {
		t.Fatal(err)
	}
	config := sarama.NewConfig()
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent, config.Producer.Return.Successes = true, true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Transaction.ID = "aborts"
	client, err := sarama.NewClient(c.Addrs(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	producer, err := sarama.NewSyncProducerFromClient(client)
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	send := func() error {
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: "payments", Value: make(sarama.ByteEncoder, 1000)})
		return err
	}
	if err := errors.Join(producer.BeginTxn(), send(), send(), producer.AbortTxn()); err != nil {
		t.Fatal(err)
	}

	leader, err := client.Leader("payments", 0)
	if err != nil {
		t.Fatal(err)
	}
	request := &sarama.FetchRequest{Version: 4, MaxBytes: 1500, Isolation: sarama.ReadCommitted}
	request.AddBlock("payments", 0, 0, 1<<20, -1)
	response, err := leader.Fetch(request)
	if err != nil {
		t.Fatal(err)
	}
	if b := response.GetBlock("payments", 0); len(b.RecordsSet) != 1 || len(b.AbortedTransactions) != 1 {
		t.Errorf("got %d batches and %d aborted transactions, want one of each", len(b.RecordsSet), len(b.AbortedTransactions))
	}
}
