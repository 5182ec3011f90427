package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weir-stream/weir"
)

const (
	latencyP50 metric = "p50 ms"
	latencyP99 metric = "p99 ms"
)

// endToEnd measures from when a record is given to the producer until its handler starts. Every
// consumer has the same producer, in its own process, which does not wait for it or for the broker.
func endToEnd(perSecond int, c consumer) run {
	return func(ctx context.Context, t *trial) error {
		sent, started, err := t.consumeFed(ctx, c, time.Second/time.Duration(perSecond), t.tally.add)
		if err != nil {
			return err
		}
		took := make([]float64, len(sent))
		for id := range took {
			took[id] = millis(started[id].Sub(sent[id]))
		}
		t.noteLatencies(took)
		return nil
	}
}

// noteLatencies takes milliseconds, by id.
func (t *trial) noteLatencies(took []float64) {
	warm := took[t.warmUp():]
	t.figures[latencyP50], t.figures[latencyP99] = percentile(warm, 50), percentile(warm, 99)
}

// sender connects a producer, and gives use a function that returns when the broker has a record.
type sender func(ctx context.Context, t *trial, use func(send func(key, value []byte) error) error) error

// sendAll times each send, from goroutines that send one record after another.
func sendAll(goroutines int, s sender) run {
	return func(ctx context.Context, t *trial) error {
		if err := t.createScratch(ctx); err != nil {
			return err
		}
		var records []*kgo.Record
		for r := range t.Data.all() {
			records = append(records, r.export())
		}
		took := make([]float64, len(records))
		err := s(ctx, t, func(send func(key, value []byte) error) error {
			var senders errgroup.Group
			var taken atomic.Int64
			t.meter.start()
			defer t.meter.stop()
			for range goroutines {
				senders.Go(func() error {
					for id := taken.Add(1) - 1; id < int64(len(records)); id = taken.Add(1) - 1 {
						began := time.Now()
						if err := send(records[id].Key, records[id].Value); err != nil {
							return err
						}
						took[id] = millis(time.Since(began))
					}
					return nil
				})
			}
			return senders.Wait()
		})
		if err != nil {
			return err
		}
		t.noteLatencies(took)
		return t.kafka.readBack(ctx, t.Scratch, t.tally.add)
	}
}

func weirSender(ctx context.Context, t *trial, use func(func(key, value []byte) error) error) error {
	client, err := t.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	p, err := weir.NewProducer(client, weir.ProducerConfig[[]byte, []byte]{Key: weir.Bytes(), Value: weir.Bytes()})
	if err != nil {
		return err
	}
	err = use(func(key, value []byte) error {
		_, err := p.Send(ctx, message{Topic: t.Scratch, Key: key, Value: value})
		return err
	})
	return errors.Join(err, p.Close(ctx))
}

func franzSender(ctx context.Context, t *trial, use func(func(key, value []byte) error) error) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(t.Brokers...))
	if err != nil {
		return err
	}
	defer client.Close()
	return use(func(key, value []byte) error {
		return client.ProduceSync(ctx, &kgo.Record{Topic: t.Scratch, Key: key, Value: value}).FirstErr()
	})
}
