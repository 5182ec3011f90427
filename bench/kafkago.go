package main

import (
	"context"
	"errors"
	"iter"
	"net"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"
)

// kafkaGoLoop is kafka-go's Reader in a group. It does less than the others: it never checks a
// batch's CRC, and has no setting that would make it.
func kafkaGoLoop(ctx context.Context, t *trial, h handler) error {
	onFetch := func(conn net.Conn) {
		t.meter.start()
		context.AfterFunc(ctx, func() { conn.Close() }) // or Close would sit out a 10 s fetch
	}
	reader := kafkago.NewReader(kafkago.ReaderConfig{
		Brokers: t.Brokers, GroupID: t.Scratch, Topic: t.Topic, IsolationLevel: kafkago.ReadCommitted,
		MaxBytes:       10e6,        // as in its README
		CommitInterval: time.Second, // its README's advice; by default each commit is a round trip
		QueueCapacity:  4096,        // at the default of 100, its goroutines wake each other more often
		Dialer: &kafkago.Dialer{DialFunc: func(ctx context.Context, network, address string) (net.Conn, error) {
			return dialWatched(ctx, network, address, onFetch)
		}},
	})
	defer reader.Close()
	for {
		m, err := reader.FetchMessage(ctx)
		if err != nil {
			return unlessStopped(ctx, err)
		}
		h(int32(m.Partition), m.Key, m.Value)
		// Even a deferred commit allocates and crosses a channel, so most messages go without.
		if m.Offset%1000 == 0 || m.Offset+1 == m.HighWaterMark {
			if err := reader.CommitMessages(ctx, m); err != nil {
				return unlessStopped(ctx, err)
			}
		}
	}
}

// kafkaGoProducer is its asynchronous Writer, given many messages a call. It cannot be idempotent.
func kafkaGoProducer(ctx context.Context, t *trial, records iter.Seq2[[]byte, []byte]) error {
	var failure atomic.Pointer[error]
	writer := &kafkago.Writer{
		Addr: kafkago.TCP(t.Brokers...), Topic: t.Scratch, Balancer: kafkago.Murmur2Balancer{},
		RequiredAcks: kafkago.RequireAll, Compression: kafkago.Snappy,
		Async: true, BatchTimeout: linger, BatchSize: 5000, // the default batch is 100 messages
		Completion: func(_ []kafkago.Message, err error) {
			if err != nil {
				failure.Store(&err)
			}
		},
	}
	t.meter.start()
	defer t.meter.stop()
	messages := make([]kafkago.Message, 0, 1000)
	for key, value := range records {
		if len(messages) == cap(messages) {
			if err := writer.WriteMessages(ctx, messages...); err != nil {
				return err
			}
			messages = messages[:0] // The writer has copied them into its batches.
		}
		messages = append(messages, kafkago.Message{Key: key, Value: value})
	}
	err := errors.Join(writer.WriteMessages(ctx, messages...), writer.Close())
	if failed := failure.Load(); failed != nil {
		return *failed
	}
	return err
}
