package main

import (
	"context"
	"sync"

	"github.com/weir-stream/weir"
)

// unorderedWorkers is Weir's default.
const unorderedWorkers = 64

var (
	weirUnordered   = withWeir(weir.ConsumerConfig{Ordering: weir.Unordered, Concurrency: unorderedWorkers}, driveRun)
	weirAtMostOnce  = withWeir(weir.ConsumerConfig{Guarantee: weir.AtMostOnce}, driveRun)
	weirNoGuarantee = withWeir(weir.ConsumerConfig{Guarantee: weir.NoGuarantee}, driveRun)

	weirBatchByKey = withWeir(byKey(), func(ctx context.Context, c *weir.Consumer, h handler) error {
		return c.RunBatch(ctx, func(_ context.Context, b weir.Batch) error {
			h.each(b.Records)
			return nil
		})
	})

	weirGenerations = withWeir(weir.ConsumerConfig{}, func(ctx context.Context, c *weir.Consumer, h handler) error {
		for generation, err := range c.Generations(ctx) {
			if err != nil {
				return err
			}
			var readers sync.WaitGroup
			for _, stream := range generation.Streams {
				readers.Go(func() {
					for b := range stream {
						h.each(b.Records)
						c.Ack(b.Records...)
					}
				})
			}
			readers.Wait()
		}
		return nil
	})
)

func weirReplay(ctx context.Context, t *trial, h handler) error {
	client, err := t.connect(ctx, t.startOnFetch())
	if err != nil {
		return err
	}
	defer client.Close()
	return unlessStopped(ctx, client.Replay(ctx, weir.Range{Topic: t.Topic}, weir.ConsumerConfig{}, h.forWeir()))
}

func (h handler) forWeir() weir.Handler {
	return func(_ context.Context, r weir.Record) error {
		h(r.Partition, r.Key, r.Value)
		return nil
	}
}

// runWeir is Run with the default config, for a handler that is built during the trial.
func (t *trial) runWeir(ctx context.Context, h weir.Handler) error {
	drive := func(ctx context.Context, c *weir.Consumer, _ handler) error { return c.Run(ctx, h) }
	return withWeir(weir.ConsumerConfig{}, drive)(ctx, t, nil)
}
