package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-stream/weir"
)

func (t *trial) connect(ctx context.Context, opts ...kgo.Opt) (*weir.Client, error) {
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	if t.tls != nil {
		opts = append(opts, kgo.DialTLSConfig(t.tls))
	}
	return weir.Connect(ctx, weir.ClientConfig{Brokers: t.Brokers, Kafka: opts, Logger: log})
}

// newConsumer adds the trial's group and topic to a config.
func (t *trial) newConsumer(client *weir.Client, cfg weir.ConsumerConfig) (*weir.Consumer, error) {
	cfg.Group, cfg.Topics = t.Scratch, []string{t.Topic}
	return weir.NewConsumer(client, cfg)
}

// withWeir makes a contender's consumer of a way to drive Weir's.
func withWeir(cfg weir.ConsumerConfig, drive func(context.Context, *weir.Consumer, handler) error) consumer {
	return func(ctx context.Context, t *trial, h handler) error {
		client, err := t.connect(ctx, t.startOnFetch())
		if err != nil {
			return err
		}
		defer client.Close()
		c, err := t.newConsumer(client, cfg)
		if err != nil {
			return err
		}
		return drive(ctx, c, h)
	}
}

var (
	weirRun      = withWeir(weir.ConsumerConfig{}, driveRun)
	weirByKey    = withWeir(byKey(), driveRun)
	weirRunBatch = withWeir(weir.ConsumerConfig{}, driveRunBatch)

	weirStream = withWeir(weir.ConsumerConfig{}, func(ctx context.Context, c *weir.Consumer, h handler) error {
		for b, err := range c.Stream(ctx) {
			if err != nil {
				return err
			}
			h.each(b.Records)
			c.Ack(b.Records...)
		}
		return nil
	})
)

func byKey() weir.ConsumerConfig {
	return weir.ConsumerConfig{Ordering: weir.ByKey, Concurrency: workers}
}

func driveRun(ctx context.Context, c *weir.Consumer, h handler) error {
	return c.Run(ctx, h.forWeir())
}

func driveRunBatch(ctx context.Context, c *weir.Consumer, h handler) error {
	return c.RunBatch(ctx, func(_ context.Context, b weir.Batch) error {
		h.each(b.Records)
		return nil
	})
}

func (h handler) forWeir() weir.Handler {
	return func(_ context.Context, r weir.Record) error {
		h(r.Partition, r.Key, r.Value)
		return nil
	}
}

func (h handler) each(records []weir.Record) {
	for i := range records {
		r := &records[i]
		h(r.Partition, r.Key, r.Value)
	}
}

// runWeir is Run with the default config, for a handler that is built during the trial.
func (t *trial) runWeir(ctx context.Context, h weir.Handler) error {
	drive := func(ctx context.Context, c *weir.Consumer, _ handler) error { return c.Run(ctx, h) }
	return withWeir(weir.ConsumerConfig{}, drive)(ctx, t, nil)
}
