package main

import (
	"context"
	"errors"
	"iter"
	"net"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"
)

// saramaConfig has what consuming and producing share. sarama always checks CRCs.
func saramaConfig() *sarama.Config {
	metrics.UseNilMetrics = true // its meters and histograms cost CPU, and Weir's telemetry is off too
	cfg := sarama.NewConfig()
	cfg.Version = sarama.MaxVersion
	cfg.Metadata.Full = false
	cfg.ChannelBufferSize = 4096 // at the default of 256, its goroutines wake each other more often
	return cfg
}

func saramaLoop(ctx context.Context, t *trial, h handler) error {
	cfg := saramaConfig()
	cfg.Consumer.IsolationLevel = sarama.ReadCommitted
	cfg.Consumer.Offsets.Initial = sarama.OffsetOldest
	cfg.Net.Proxy.Enable = true // its only way to take a dialer
	cfg.Net.Proxy.Dialer = saramaDialer{t}
	group, err := sarama.NewConsumerGroup(t.Brokers, t.Scratch, cfg)
	if err != nil {
		return err
	}
	for err == nil && ctx.Err() == nil {
		err = group.Consume(ctx, []string{t.Topic}, saramaHandler(h))
	}
	return errors.Join(unlessStopped(ctx, err), group.Close())
}

type saramaDialer struct{ *trial }

func (d saramaDialer) Dial(network, address string) (net.Conn, error) {
	return dialWatched(context.Background(), network, address, func(net.Conn) { d.meter.start() })
}

type saramaHandler handler

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

// ConsumeClaim marks only the last of the messages at hand, since marking takes two locks.
func (h saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	messages := claim.Messages()
	for m := range messages {
		h(m.Partition, m.Key, m.Value)
		if len(messages) == 0 {
			session.MarkMessage(m, "")
		}
	}
	return nil
}

// saramaProducer is its AsyncProducer, told of failures only.
func saramaProducer(_ context.Context, t *trial, records iter.Seq2[[]byte, []byte]) error {
	cfg := saramaConfig()
	cfg.Producer.RequiredAcks, cfg.Producer.Idempotent = sarama.WaitForAll, true
	cfg.Net.MaxOpenRequests = 1 // which it demands of an idempotent producer
	cfg.Producer.Compression = sarama.CompressionSnappy
	cfg.Producer.Flush.Frequency, cfg.Producer.Flush.Bytes = linger, 1<<20
	p, err := sarama.NewAsyncProducer(t.Brokers, cfg)
	if err != nil {
		return err
	}
	t.meter.start()
	defer t.meter.stop()
	go func() {
		defer p.AsyncClose()
		for key, value := range records {
			p.Input() <- &sarama.ProducerMessage{Topic: t.Scratch, Key: sarama.ByteEncoder(key), Value: sarama.ByteEncoder(value)}
		}
	}()
	for failure := range p.Errors() {
		err = failure
	}
	return err
}
