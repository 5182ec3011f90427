//go:build synctests

package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/history"
)

var errHandler = errors.New("the handler failed")

// drive consumes until the member is told to go.
func (m *member) drive() error {
	switch m.setup.driver {
	case run:
		return m.consumer.Run(m.ctx, func(ctx context.Context, r weir.Record) error { return m.handle(ctx, r) })
	case runBatch:
		return m.consumer.RunBatch(m.ctx, func(ctx context.Context, b weir.Batch) error { return m.handle(ctx, b.Records...) })
	case stream:
		for b, err := range m.consumer.Stream(m.ctx) {
			if err != nil {
				return err
			}
			m.take(b)
		}
	case generations:
		for g, err := range m.consumer.Generations(m.ctx) {
			if err != nil {
				return err
			}
			for _, batches := range g.Streams {
				m.running.Go(func() {
					for b := range batches {
						m.take(b)
					}
				})
			}
		}
	}
	return nil
}

func (m *member) recordCall(kind history.Kind, call int64, records ...weir.Record) {
	for _, r := range records {
		m.journal.add(history.Event{
			Kind: kind, Member: m.name, Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Key: string(r.Key), Call: call,
		})
	}
}

func (m *member) handle(ctx context.Context, records ...weir.Record) error {
	call := m.calls.Add(1)
	m.recordCall(history.Started, call, records...)
	err := errors.Join(m.send(ctx, call, records), m.work(ctx, records))
	if err == nil {
		m.recordCall(history.Finished, call, records...)
		return nil
	}
	m.recordCall(history.Failed, call, records...)
	switch {
	case m.dice.oneIn(10):
		panic(err)
	case m.setup.driver == runBatch && m.dice.oneIn(2):
		return &weir.RecordError{Record: pick(m.dice, records...), Err: err}
	}
	return err
}

// take acks or fails each streamed record on its own, in any order.
func (m *member) take(b weir.Batch) {
	for _, r := range b.Records {
		call := m.calls.Add(1)
		m.recordCall(history.Started, call, r)
		m.running.Go(func() {
			if err := m.work(m.t.Context(), []weir.Record{r}); err != nil {
				m.recordCall(history.Failed, call, r)
				m.consumer.Fail(r, err)
				return
			}
			m.recordCall(history.Finished, call, r)
			m.consumer.Ack(r)
		})
	}
}

func (m *member) send(ctx context.Context, call int64, records []weir.Record) error {
	if m.producer == nil {
		return nil
	}
	for _, r := range records {
		message := weir.Message[string, string]{Topic: output, Value: fmt.Sprintln(m.name, call, r.Partition, r.Offset)}
		if _, err := m.producer.Send(ctx, message); err != nil {
			return err
		}
	}
	return nil
}

// work takes its time, and sometimes seeks or fails.
func (m *member) work(ctx context.Context, records []weir.Record) error {
	d := m.dice
	if m.calm.Load() || m.brisk && !d.oneIn(60) {
		return nil
	}
	switch {
	case d.oneIn(100):
		m.seek(ctx, records[0].TopicPartition(), d)
	case d.oneIn(100) && !m.peaceful:
		m.journal.note(history.Fault, m.name, "has a handler that may outlast a drain, and ignores its context")
		time.Sleep(d.upTo(slowestCall))
	case d.oneIn(2):
		if !cluster.Sleep(ctx, d.upTo(pick(d, 10*time.Millisecond, 100*time.Millisecond, time.Second))) {
			return ctx.Err()
		}
	}
	switch {
	case !d.oneIn(6):
		return nil
	case d.oneIn(5):
		return weir.RetryAfter(errHandler, d.upTo(time.Second))
	case d.oneIn(4) && m.config.Retry.DeadLetterTopic != "":
		return weir.Permanent(errHandler)
	}
	return errHandler
}
