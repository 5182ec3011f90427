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
	weirBatchByKey  = withWeir(byKey(), driveRunBatch)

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

func weirRead(ctx context.Context, t *trial, h handler) error {
	client, err := t.connect(ctx, t.startOnFetch())
	if err != nil {
		return err
	}
	defer client.Close()
	for r, err := range client.Read(ctx, weir.Range{Topic: t.Topic}) {
		if err != nil {
			return unlessStopped(ctx, err)
		}
		h(r.Partition, r.Key, r.Value)
	}
	return nil
}
