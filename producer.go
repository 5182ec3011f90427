package weir

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-stream/weir/internal/options"
	"github.com/weir-stream/weir/internal/outbox"
	"github.com/weir-stream/weir/internal/produce"
)

// ProducerConfig says how a [Producer] encodes and sends.
type ProducerConfig[K, V any] struct {
	// Key encodes keys. If it is nil, messages have no key.
	Key Codec[K]

	// Value encodes values. It is required.
	Value Codec[V]

	// Interceptors see every message, in this order.
	Interceptors []Interceptor[K, V]

	// Transactional makes each send join the transaction of the [ExactlyOnce] handler whose context
	// it is given. Such a send returns at once, with offset -1, and becomes visible if and when the
	// handler's record is committed.
	Transactional bool

	// Kafka holds franz-go's producer options. The defaults are acks=all, idempotent writes, snappy,
	// a linger of 10 ms, a buffer of 64 MiB or 50,000 messages, and a delivery timeout of 2 minutes.
	// A Transactional producer takes none: it writes through its consumer.
	Kafka []kgo.Opt
}

// Producer sends typed messages. It is safe for concurrent use, and must be closed.
type Producer[K, V any] struct {
	key           Codec[K]
	value         Codec[V]
	chain         chain[K, V]
	transactional bool
	hooked        bool // franz-go hooks are set, and may want the sender's context
	reuses        bool // no user code sees the records, so none can keep one
	sender        *produce.Sender
	stock         produce.Stock[send[K, V]]
	log           *slog.Logger
}

// NewProducer checks the configuration, and reports all that is wrong with it. The producer
// connects when it first sends.
func NewProducer[K, V any](c *Client, cfg ProducerConfig[K, V]) (*Producer[K, V], error) {
	if c == nil {
		return nil, errors.New("NewProducer needs a Client: call Connect first")
	}
	if c.closed.Load() {
		return nil, errClientClosed
	}
	if err := cfg.validate(); err != nil {
		return nil, fmt.Errorf("invalid ProducerConfig: %w", err)
	}
	p := &Producer[K, V]{
		key:           cfg.Key,
		value:         cfg.Value,
		chain:         chain[K, V]{slices.Clone(cfg.Interceptors), c.log},
		transactional: cfg.Transactional,
		log:           c.log,
	}
	var kafka *kgo.Client
	if !cfg.Transactional {
		var err error
		if kafka, err = c.dial(produce.Standalone(cfg.Kafka)...); err != nil {
			return nil, fmt.Errorf("invalid ProducerConfig: %w", err)
		}
		hooks, _ := kafka.OptValue(kgo.WithHooks).([]kgo.Hook)
		p.hooked = len(hooks) > 0
		p.reuses = !p.hooked && !slices.ContainsFunc(cfg.Kafka, func(opt kgo.Opt) bool { return options.Partitioner(opt) != nil })
	}
	p.sender = produce.NewSender(kafka, errProducerClosed)
	return p, nil
}

func (cfg ProducerConfig[K, V]) validate() error {
	var problems []error
	if cfg.Value == nil {
		problems = append(problems, errors.New("the Value codec is nil: use Bytes, String, JSON or your own"))
	}
	for i, interceptor := range cfg.Interceptors {
		if interceptor == nil {
			problems = append(problems, fmt.Errorf("Interceptors[%d] is nil: leave it out", i))
		}
	}
	if cfg.Transactional && len(cfg.Kafka) > 0 {
		problems = append(problems, errors.New("a Transactional producer writes through its consumer: move its Kafka options to ConsumerConfig.Kafka"))
	} else {
		problems = append(problems, options.Refuse(options.Producer, cfg.Kafka)...)
	}
	return errors.Join(problems...)
}

// Send writes a message and waits until the broker has it. It does not linger. The caller may
// reuse the message's slices as soon as it returns.
//
// If ctx ends first, Send returns its error and leaves other messages alone. After that, or after
// the delivery timeout, the message may have been written or may yet be.
func (p *Producer[K, V]) Send(ctx context.Context, m Message[K, V]) (Metadata, error) {
	s := send[K, V]{producer: p}
	round := p.sender.Begin()
	if round == nil {
		s.address(&m)
		return s.metadata(&s.Record), sendError(m.Topic, errProducerClosed)
	}
	defer p.sender.End(round)

	err := s.prepare(ctx, &m)
	if err == nil && m.Timestamp.IsZero() {
		s.Record.Timestamp = time.Now()
	}
	s.Record.Timestamp = s.Record.Timestamp.Truncate(time.Millisecond)
	md := s.metadata(&s.Record)
	switch record := new(s.Record); { // The record alone may outlive this call.
	case err != nil:
	case p.transactional:
		if !outbox.From(ctx).Add(record) {
			err = ErrNoTransaction
		}
	default:
		var abandoned bool
		if abandoned, err = p.sender.Send(ctx, round, record); !abandoned {
			md = s.metadata(record)
		}
	}
	err = sendError(m.Topic, err)
	produce.Callback(func() { p.chain.onAcknowledgement(&s.contexts, &md, err) })
	return md, err
}

// SendAsync buffers a message and returns. It waits only while the buffer is full, and ctx bounds
// only that wait. The caller may reuse the message's slices as soon as it returns.
//
// done is called once with the result. Calls come one at a time on another goroutine, in the order
// of each partition, and may use the producer. If done is nil, a failure is logged and returned by
// the next Flush or Close.
//
// A Transactional producer calls done before SendAsync returns. If done is nil, a failure fails
// the handler's attempt.
func (p *Producer[K, V]) SendAsync(ctx context.Context, m Message[K, V], done func(Metadata, error)) {
	if p.transactional {
		p.sendInTransaction(ctx, m, done)
		return
	}
	s := p.newSend(done)
	round := p.sender.Begin()
	if round == nil {
		s.address(&m)
		p.refuse(ctx, nil, s, errProducerClosed)
	} else if err := s.prepare(ctx, &m); err != nil {
		p.refuse(ctx, round, s, err)
	} else {
		p.sender.Start(ctx, round, &s.Message, s)
	}
}

// refuse fails a SendAsync. With no callback that also fails the ExactlyOnce attempt that made it,
// which would otherwise be committed without its output.
func (p *Producer[K, V]) refuse(ctx context.Context, round *produce.Round, s *send[K, V], err error) {
	if box := outbox.From(ctx); box != nil && s.done == nil {
		box.Fail(s.Unwatched(err))
	}
	p.sender.Fail(round, &s.Message, s, err)
}

func (p *Producer[K, V]) sendInTransaction(ctx context.Context, m Message[K, V], done func(Metadata, error)) {
	md, err := p.Send(ctx, m)
	if done != nil {
		done(md, err)
	} else if box := outbox.From(ctx); err != nil && (box == nil || !box.Fail(err)) {
		p.sender.Lose(err)
		p.logLost(err)
	}
}

func (p *Producer[K, V]) logLost(err error) {
	p.log.Error("a message sent with no callback failed", "error", err)
}

// Flush waits until every message sent before it has its result and its callback has returned.
// From within a callback it waits for the results alone.
//
// It returns the failures, since the last Flush, of messages that had no callback.
func (p *Producer[K, V]) Flush(ctx context.Context) error {
	if box := outbox.From(ctx); box != nil && p.transactional {
		return box.Failure()
	}
	return p.sender.Flush(ctx)
}

// Close refuses further sends with [ErrClosed], flushes, and closes every interceptor. If ctx ends
// first, the messages that are left fail with ErrClosed. It returns what Flush would, and the
// interceptors' errors. It may be called again.
func (p *Producer[K, V]) Close(ctx context.Context) error {
	return p.sender.Close(ctx, p.chain.close)
}
