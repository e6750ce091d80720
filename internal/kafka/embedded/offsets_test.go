package embedded

import (
	"errors"
	"testing"

	"github.com/IBM/sarama"
)

func TestAnOpenTransactionHidesOnlyItsOwnOffsets(t *testing.T) {
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	c, err := Start("", 1)
	must(err)
	defer c.Close()
	must(c.fake.CreateTopic("payments", 2, nil))
	config := sarama.NewConfig()
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent, config.Producer.Return.Successes = true, true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Transaction.ID = "sibling"
	client, err := sarama.NewClient(c.Addrs(), config)
	must(err)
	defer client.Close()
	producer, err := sarama.NewSyncProducerFromClient(client)
	must(err)
	defer producer.Close()
	commit := func(partition int32, offset int64) error {
		offsets := map[string][]*sarama.PartitionOffsetMetadata{"payments": {{Partition: partition, Offset: offset}}}
		return errors.Join(producer.BeginTxn(), producer.AddOffsetsToTxn(offsets, "shop"), producer.CommitTxn())
	}
	must(commit(0, 10), commit(1, 20))

	// Sarama's producer holds offsets back until it commits, so the open transaction is made by hand.
	broker, err := client.Coordinator("shop")
	must(err)
	id, err := broker.InitProducerID(&sarama.InitProducerIDRequest{TransactionalID: new("busy"), TransactionTimeout: 60e9})
	must(err)
	_, err = broker.AddOffsetsToTxn(&sarama.AddOffsetsToTxnRequest{
		TransactionalID: "busy", ProducerID: id.ProducerID, ProducerEpoch: id.ProducerEpoch, GroupID: "shop",
	})
	must(err)
	_, err = broker.TxnOffsetCommit(&sarama.TxnOffsetCommitRequest{
		TransactionalID: "busy", ProducerID: id.ProducerID, ProducerEpoch: id.ProducerEpoch, GroupID: "shop",
		Topics: map[string][]*sarama.PartitionOffsetMetadata{"payments": {{Partition: 1, Offset: 21}}},
	})
	must(err)

	expect := func(partition int32, want int64) {
		t.Helper()
		request := &sarama.OffsetFetchRequest{Version: 7, ConsumerGroup: "shop", RequireStable: true}
		request.AddPartition("payments", partition)
		response, err := broker.FetchOffset(request)
		must(err)
		if b := response.GetBlock("payments", partition); b.Err != sarama.ErrNoError || b.Offset != want {
			t.Errorf("partition %d is at %d (%v), want %d", partition, b.Offset, b.Err, want)
		}
	}
	expect(0, 10)
	expect(1, 20)
	_, err = broker.EndTxn(&sarama.EndTxnRequest{
		TransactionalID: "busy", ProducerID: id.ProducerID, ProducerEpoch: id.ProducerEpoch, TransactionResult: true,
	})
	must(err)
	expect(1, 21)
}
