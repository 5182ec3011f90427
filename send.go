package weir

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-stream/weir/internal/outbox"
	"github.com/weir-stream/weir/internal/produce"
	"github.com/weir-stream/weir/internal/retry"
)

var errProducerClosed = fmt.Errorf("the producer is %w", ErrClosed)

// maxKeptValue is the largest value whose buffer a send keeps for its next message.
const maxKeptValue = 1 << 10

// send is one message on its way through a producer.
type send[K, V any] struct {
	produce.Message
	producer *Producer[K, V]
	done     func(Metadata, error)
	contexts contexts
	headers  Headers

	shelf *produce.Shelf[send[K, V]] // nil unless it will be reused
	value []byte
}

// newSend returns a send that Finish will put back.
func (p *Producer[K, V]) newSend(done func(Metadata, error)) *send[K, V] {
	if !p.reuses {
		return &send[K, V]{producer: p, done: done}
	}
	s, shelf := p.stock.Take()
	s.producer, s.done, s.shelf = p, done, shelf
	return s
}

func (s *send[K, V]) putBack() {
	if s.shelf != nil {
		s.Record, s.done, s.contexts, s.headers = kgo.Record{}, nil, contexts{}, Headers{}
		s.shelf.Return()
	}
}

func (s *send[K, V]) address(m *Message[K, V]) {
	s.Record.Topic, s.Record.Partition, s.Record.Timestamp = m.Topic, m.TopicPartition().Partition, m.Timestamp
	s.Record.Offset = -1
	s.headers = m.Headers
}

// prepare intercepts, checks and encodes the message into the record.
func (s *send[K, V]) prepare(ctx context.Context, m *Message[K, V]) (err error) {
	defer retry.Recover(&err) // a codec's
	p := s.producer
	inTransaction := outbox.From(ctx) != nil
	ctx = p.chain.onSend(ctx, m, &s.contexts)
	s.address(m)

	switch {
	case p.transactional && !inTransaction:
		return ErrNoTransaction
	case !p.transactional && inTransaction:
		return outbox.ErrNotTransactional
	case m.Topic == "":
		return errors.New("the message has no topic: set Message.Topic")
	case m.Partition != nil && *m.Partition < 0:
		return fmt.Errorf("partition %d is negative: to partition by key, leave Message.Partition nil", *m.Partition)
	case !m.Timestamp.IsZero() && m.Timestamp.Unix() < 0:
		return errors.New("the timestamp is before 1970, which Kafka cannot store")
	}

	if err := s.encode(ctx, m); err != nil {
		return err
	}
	s.Record.Headers = produce.Headers(m.Headers.wire)
	if p.hooked {
		s.Record.Context = context.WithoutCancel(ctx)
	}
	return nil
}

// encode leaves the record with bytes of its own, since it will wait in a buffer.
func (s *send[K, V]) encode(ctx context.Context, m *Message[K, V]) error {
	p, r := s.producer, &s.Record
	if p.key != nil {
		key, err := p.key.Encode(ctx, m.Topic, m.Key)
		if err != nil {
			return fmt.Errorf("encoding the key: %w", err)
		}
		// Keys are never reused, since Metadata shows them to the user.
		if r.Key = key; !allocates(p.key) {
			r.Key = bytes.Clone(key)
		}
	}
	if m.Tombstone {
		return nil
	}
	value, err := p.value.Encode(ctx, m.Topic, m.Value)
	switch {
	case err != nil:
		return fmt.Errorf("encoding the value: %w", err)
	case allocates(p.value):
		r.Value = value
	case len(value) == 0 || len(value) > maxKeptValue:
		r.Value = bytes.Clone(value)
	default:
		s.value = append(s.value[:0], value...)
		r.Value = s.value
	}
	return nil
}

// metadata must not be called while franz-go or an outbox has the record.
func (s *send[K, V]) metadata(r *kgo.Record) Metadata {
	return Metadata{TopicPartition{r.Topic, r.Partition}, r.Offset, r.Timestamp, r.Key, s.headers}
}

// Unwatched is part of produce.Receiver.
func (s *send[K, V]) Unwatched(err error) error {
	if s.done != nil {
		return nil
	}
	return sendError(s.Record.Topic, err)
}

// Finish is part of produce.Receiver.
func (s *send[K, V]) Finish(err error) {
	defer s.putBack()
	p, md := s.producer, s.metadata(&s.Record)
	err = sendError(md.Topic, err)
	p.chain.onAcknowledgement(&s.contexts, &md, err)
	if s.done != nil {
		if panicked := s.callDone(&md, err); panicked != nil {
			p.log.Error("a SendAsync callback panicked", withStack([]any{"topic", md.Topic, "error", panicked}, panicked)...)
		}
	} else if err != nil {
		p.logLost(err)
	}
}

func (s *send[K, V]) callDone(md *Metadata, result error) (err error) {
	defer retry.Recover(&err)
	s.done(*md, result)
	return nil
}

// sendError names the topic in a failure. It leaves nil alone.
func sendError(topic string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sending to topic %.249q: %w", topic, err)
}

// allocates reports whether a codec's bytes are known to share no memory with the value or the codec.
func allocates[T any](codec Codec[T]) bool {
	switch any(codec).(type) {
	case stringCodec, jsonCodec[T]:
		return true
	default:
		return false
	}
}
