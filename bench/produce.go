package main

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-stream/weir"
)

// linger is the default of Weir and franz-go, and is given to the other producers.
const linger = 10 * time.Millisecond

type message = weir.Message[[]byte, []byte]

// producer sends keys and values to the scratch topic. It starts the meter before the first, and
// stops it when the broker has the last.
type producer func(ctx context.Context, t *trial, records iter.Seq2[[]byte, []byte]) error

// produceAll makes the records beforehand, and tallies what can be read back afterwards.
func produceAll(p producer) run {
	return func(ctx context.Context, t *trial) error {
		if err := t.createScratch(ctx); err != nil {
			return err
		}
		// On the heap, this much would make collections rare, and hide the cost of garbage.
		size := keyBytes + t.Data.ValueBytes
		memory, err := syscall.Mmap(-1, 0, t.Data.Records*size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
		if err != nil {
			return err
		}
		for r := range t.Data.all() {
			copy(memory[r.id*size:], r.key)
			copy(memory[r.id*size+keyBytes:], r.value)
		}
		t.meter.inputKiB = len(memory) / 1024
		runtime.GC() // of what making them left
		err = p(ctx, t, func(yield func(key, value []byte) bool) {
			for both := range slices.Chunk(memory, size) {
				if !yield(both[:keyBytes], both[keyBytes:]) {
					return
				}
			}
		})
		if err != nil {
			return err
		}
		return t.kafka.readBack(ctx, t.Scratch, t.tally.add)
	}
}

func franzProducer(ctx context.Context, t *trial, records iter.Seq2[[]byte, []byte]) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(t.Brokers...))
	if err != nil {
		return err
	}
	defer client.Close()
	var failure firstError
	promise, uncancelled := failure.promise, context.Background()
	t.meter.start()
	defer t.meter.stop()
	for key, value := range records {
		client.Produce(uncancelled, &kgo.Record{Topic: t.Scratch, Key: key, Value: value}, promise)
	}
	return failure.flush(ctx, client)
}

func weirProducer(interceptors int) producer {
	return func(ctx context.Context, t *trial, records iter.Seq2[[]byte, []byte]) error {
		client, err := t.connect(ctx)
		if err != nil {
			return err
		}
		defer client.Close()
		cfg := weir.ProducerConfig[[]byte, []byte]{Key: weir.Bytes(), Value: weir.Bytes()}
		for range interceptors {
			cfg.Interceptors = append(cfg.Interceptors, &counter{want: t.Count})
		}
		p, err := weir.NewProducer(client, cfg)
		if err != nil {
			return err
		}
		uncancelled := context.Background()
		t.meter.start()
		for key, value := range records {
			p.SendAsync(uncancelled, message{Topic: t.Scratch, Key: key, Value: value}, nil)
		}
		err = p.Flush(ctx)
		t.meter.stop()
		return errors.Join(err, p.Close(ctx))
	}
}

// counter is an interceptor that does next to nothing, so that what shows is the chain's own cost.
// Plain integers will do: one goroutine sends, and acknowledgements come one at a time.
type counter struct {
	want, sent   int
	_            [128]byte // The two sides run on different cores.
	acknowledged int
	_            [128]byte
}

func (c *counter) OnSend(ctx context.Context, m message) (context.Context, message, error) {
	c.sent++
	return ctx, m, nil
}

func (c *counter) OnAcknowledgement(context.Context, weir.Metadata, error) { c.acknowledged++ }

func (c *counter) Close() error {
	if c.sent != c.want || c.acknowledged != c.want {
		return errors.New("it did not see each message once")
	}
	return nil
}
