package weir_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/testkafka"
)

// awaitBlocker waits until partition 0 is stuck on that record.
func (k *keyedTopic) awaitBlocker(c *testConsumer, want weir.Blocker) weir.PartitionStatus {
	k.t.Helper()
	return k.awaitPartition(c, "a record that is "+string(want.Reason), func(p weir.PartitionStatus) bool {
		return p.Blocker == want && !p.StuckSince.IsZero()
	})
}

func (k *keyedTopic) awaitUnblocked(c *testConsumer) {
	k.t.Helper()
	k.awaitPartition(c, "nothing to hold the commit back", func(p weir.PartitionStatus) bool {
		return p.Blocker == weir.Blocker{Offset: -1} && p.StuckSince.IsZero() && p.Lag == 0 && p.InFlight == 0 && p.DoneAbove == 0
	})
}

func TestStatusFollowsTheRecordThatHoldsTheCommitBack(t *testing.T) {
	t.Parallel()
	inOrderings(t, weir.Orderings(), func(t *testing.T, ordering weir.Ordering) {
		topic, gate, began := newKeyedTopic(t, 1, letterKeys(0, "abXcd")), newCallGate(t), time.Now()
		consumer := topic.consumer(weir.ConsumerConfig{Ordering: ordering}).start(func(ctx context.Context, r weir.Record) error {
			if r.Offset != 2 {
				return nil
			}
			if err := gate.pass(ctx); err != nil || r.Attempt > 1 {
				return err
			}
			return errKeyDown
		})
		running := topic.awaitBlocker(consumer, weir.Blocker{Offset: 2, Reason: weir.Running})
		if running.InFlight != 1 || running.LastErr != nil || running.StuckSince.Before(began) || running.StuckSince.After(time.Now()) {
			t.Errorf("the status is %+v, want one record in flight since this test began", running)
		}

		consumer.PauseAll()
		gate.open()
		failed := topic.awaitBlocker(consumer, weir.Blocker{Offset: 2, Failures: 1, Reason: weir.Queued})
		if !failed.StuckSince.Equal(running.StuckSince) || !errors.Is(failed.LastErr, errKeyDown) || failed.InFlight != 0 {
			t.Errorf("the status is %+v, want the handler's error, and stuck since %v", failed, running.StuckSince)
		}
		consumer.ResumeAll()
		topic.awaitUnblocked(consumer)
	})
}

func TestStatusNamesTheBlamedRecordOfABatch(t *testing.T) {
	t.Parallel()
	topic := newKeyedTopic(t, 1, letterKeys(0, "abXc"))
	cfg := weir.ConsumerConfig{BatchSize: 4, BatchWait: time.Hour, Retry: weir.RetryPolicy{InitialDelay: time.Hour}}
	consumer := topic.consumer(cfg).startBatch(func(_ context.Context, b weir.Batch) error {
		return &weir.RecordError{Record: b.Records[2], Err: errKeyDown}
	})
	if p := topic.awaitBlocker(consumer, weir.Blocker{Offset: 2, Failures: 1, Reason: weir.Retrying}); p.Committed != 0 || !errors.Is(p.LastErr, errKeyDown) {
		t.Errorf("the status is %+v, want a commit of 0 and the handler's error", p)
	}
}

func TestStatusOfAStreamedRecord(t *testing.T) {
	t.Parallel()
	topic, streamed := newKeyedTopic(t, 1, letterKeys(0, "abc")), newRecorder(t)
	consumer := topic.consumer(weir.ConsumerConfig{})
	consumer.drive(func(ctx context.Context) error {
		for b, err := range consumer.Stream(ctx) {
			if err != nil {
				return err
			}
			streamed.add(b.Records...)
		}
		return nil
	})
	records := streamed.await(3)
	consumer.Ack(records[0])
	if p := topic.awaitBlocker(consumer, weir.Blocker{Offset: 1, Reason: weir.AwaitingAck}); p.InFlight != 2 {
		t.Errorf("%d records are in flight, want 2", p.InFlight)
	}
	consumer.PauseAll()
	consumer.Fail(records[1], errKeyDown)
	topic.awaitBlocker(consumer, weir.Blocker{Offset: 1, Failures: 1, Reason: weir.Queued})
	consumer.ResumeAll()
	consumer.Ack(streamed.await(4)...)
	topic.awaitUnblocked(consumer)
}

func TestStatusOfARecordThatWaitsForItsDeadLetter(t *testing.T) {
	t.Parallel()
	topic, network := newKeyedTopic(t, 1, letterKeys(0, "a")), testkafka.NewNetwork(t)
	topic.client = topic.Connect(network.Opt())
	held := network.On(kmsg.Produce).Hold()
	consumer := topic.consumer(weir.ConsumerConfig{Retry: weir.RetryPolicy{MaxAttempts: 2, DeadLetterTopic: topic.Topic(1)}})
	consumer.start(func(context.Context, weir.Record) error { return errKeyDown })
	topic.awaitBlocker(consumer, weir.Blocker{Offset: 0, Failures: 2, Reason: weir.Forwarding})
	held.Clear()
	topic.awaitUnblocked(consumer)
}

func TestStatusOfARecordWhoseCommitFails(t *testing.T) {
	t.Parallel()
	topic, network := newKeyedTopic(t, 1), testkafka.NewNetwork(t)
	topic.client = topic.Connect(network.Opt())
	consumer := topic.consumer(weir.ConsumerConfig{Ordering: weir.ByKey}).start(newRecorder(t).handle)
	consumer.awaitAssigned(1)
	refusal := network.On(kmsg.OffsetCommit).Fail(kerr.RebalanceInProgress)
	topic.Produce(topic.name, letterKeys(0, "ab")...)
	if p := topic.awaitBlocker(consumer, weir.Blocker{Offset: 0, Reason: weir.Committing}); !errors.Is(p.LastErr, kerr.RebalanceInProgress) {
		t.Errorf("the last error is %v, want the broker's", p.LastErr)
	}
	refusal.Clear()
	topic.awaitUnblocked(consumer)
}

func TestOtherKeysTransactionsDoNotHideAStuckRecord(t *testing.T) {
	t.Parallel()
	topic, network := newKeyedTopic(t, 1, letterKeys(0, "X")), testkafka.NewNetwork(t)
	topic.client = topic.Connect(network.Opt())
	consumer := topic.consumer(weir.ConsumerConfig{Ordering: weir.ByKey, Guarantee: weir.ExactlyOnce})
	consumer.start(failingAt(newRecorder(t), func(offset int64) bool { return offset == 0 }))
	before := topic.awaitBlocker(consumer, weir.Blocker{Offset: 0, Reason: weir.Retrying})

	held := network.On(kmsg.TxnOffsetCommit).Hold()
	defer held.Clear()
	topic.Produce(topic.name, letterKeys(0, "a")...)
	held.AwaitHits(1)
	if now := consumer.Status().Partitions[topic.partition(0)]; now.Blocker != before.Blocker || !now.StuckSince.Equal(before.StuckSince) {
		t.Errorf("the status went from %+v to %+v", before, now)
	}
}
