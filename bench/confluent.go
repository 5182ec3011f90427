//go:build cgo && confluent

package main

import (
	"context"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

func init() { confluent.consumer, confluent.producer = confluentLoop, confluentProducer }

// confluentLoop polls, as its docs advise over the deprecated channel. Poll stores a message's
// offset before the handler has run, so a crash could lose that one message. Storing each offset
// afterwards would be a second call into C, which is not charged to it here.
func confluentLoop(ctx context.Context, t *trial, h handler) error {
	c, err := kafka.NewConsumer(&kafka.ConfigMap{
		"bootstrap.servers": strings.Join(t.Brokers, ","), "group.id": t.Scratch,
		"isolation.level": "read_committed", "check.crcs": true,
		// By default it stops fetching for a second when its queue is full, and partitions with a
		// backlog can wait half a second behind a fetch for those with none.
		"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 10,
	})
	if err != nil {
		return err
	}
	defer c.Close()
	// It has no hook on requests. With the offsets given, a fetch is the next thing that it sends.
	err = c.Subscribe(t.Topic, func(c *kafka.Consumer, e kafka.Event) error {
		assigned, ok := e.(kafka.AssignedPartitions)
		if !ok {
			return nil
		}
		for i := range assigned.Partitions {
			assigned.Partitions[i].Offset = 0
		}
		defer t.meter.start()
		return c.Assign(assigned.Partitions)
	})
	for err == nil && ctx.Err() == nil {
		switch e := c.Poll(50).(type) {
		case *kafka.Message:
			if err = e.TopicPartition.Error; err == nil {
				h(e.TopicPartition.Partition, e.Key, e.Value)
			}
		case kafka.Error:
			err = e
		}
	}
	return err
}

// confluentProducer goes without delivery reports, which it cannot limit to failures, and which
// cost it an event for each message. Reading the topic back shows any loss.
func confluentProducer(ctx context.Context, t *trial, records iter.Seq2[[]byte, []byte]) error {
	p, err := kafka.NewProducer(&kafka.ConfigMap{
		"bootstrap.servers": strings.Join(t.Brokers, ","), "enable.idempotence": true, "acks": "all",
		"compression.type": "snappy", "linger.ms": int(linger.Milliseconds()), "go.delivery.reports": false,
	})
	if err != nil {
		return err
	}
	defer p.Close()
	// Without this, it can take a second to ask for the producer id and the topic's partitions.
	if _, err := p.GetMetadata(&t.Scratch, false, 5000); err != nil {
		return err
	}
	m := kafka.Message{TopicPartition: kafka.TopicPartition{Topic: &t.Scratch, Partition: kafka.PartitionAny}}
	t.meter.start()
	defer t.meter.stop()
	for m.Key, m.Value = range records {
		err := p.Produce(&m, nil)
		for ; isQueueFull(err) && ctx.Err() == nil; err = p.Produce(&m, nil) {
			time.Sleep(time.Millisecond)
		}
		if err != nil {
			return err
		}
	}
	return until(ctx, func() bool { return p.Len() == 0 })
}

func isQueueFull(err error) bool {
	refusal, ok := errors.AsType[kafka.Error](err)
	return ok && refusal.Code() == kafka.ErrQueueFull
}
