package weir

import "context"

// Interceptor sees, and may change, every message of a [Producer]. A producer calls its
// interceptors in order, from many goroutines at once. An error or a panic in one is logged, and
// never fails the message.
type Interceptor[K, V any] interface {
	// OnSend runs on the sender's goroutine, before encoding and partitioning. It gets what the
	// previous interceptor returned. If it fails, the next one gets what this one got.
	OnSend(ctx context.Context, m Message[K, V]) (context.Context, Message[K, V], error)

	// OnAcknowledgement runs exactly once for each OnSend, with the context that it returned, before
	// the sender learns the result. That includes sends that fail before they reach a broker.
	OnAcknowledgement(ctx context.Context, md Metadata, err error)

	// Close runs once, when the producer has closed and after the last acknowledgement.
	Close() error
}

// InterceptorFuncs is an [Interceptor] made of functions. Any of them may be nil.
type InterceptorFuncs[K, V any] struct {
	SendFunc            func(ctx context.Context, m Message[K, V]) (context.Context, Message[K, V], error)
	AcknowledgementFunc func(ctx context.Context, md Metadata, err error)
	CloseFunc           func() error
}

// OnSend calls SendFunc.
func (f InterceptorFuncs[K, V]) OnSend(ctx context.Context, m Message[K, V]) (context.Context, Message[K, V], error) {
	if f.SendFunc == nil {
		return ctx, m, nil
	}
	return f.SendFunc(ctx, m)
}

// OnAcknowledgement calls AcknowledgementFunc.
func (f InterceptorFuncs[K, V]) OnAcknowledgement(ctx context.Context, md Metadata, err error) {
	if f.AcknowledgementFunc != nil {
		f.AcknowledgementFunc(ctx, md, err)
	}
}

// Close calls CloseFunc.
func (f InterceptorFuncs[K, V]) Close() error {
	if f.CloseFunc == nil {
		return nil
	}
	return f.CloseFunc()
}

// Opaque stands for a key or a value that an interceptor does not see.
type Opaque struct{}

// Envelope is a message without its key and value: the topic, partition, timestamp and headers.
type Envelope = Message[Opaque, Opaque]

// AdaptInterceptor fits an interceptor of envelopes to a producer of any key and value types, so
// that one for tracing or auditing is written once. Each producer that has it closes it.
func AdaptInterceptor[K, V any](i Interceptor[Opaque, Opaque]) Interceptor[K, V] {
	if i == nil {
		return nil
	}
	return adapted[K, V]{i}
}

type adapted[K, V any] struct{ Interceptor[Opaque, Opaque] }

func (a adapted[K, V]) OnSend(ctx context.Context, m Message[K, V]) (context.Context, Message[K, V], error) {
	ctx, e, err := a.Interceptor.OnSend(ctx, Envelope{
		Topic: m.Topic, Partition: m.Partition, Timestamp: m.Timestamp, Tombstone: m.Tombstone, Headers: m.Headers,
	})
	m.Topic, m.Partition, m.Timestamp, m.Tombstone, m.Headers = e.Topic, e.Partition, e.Timestamp, e.Tombstone, e.Headers
	return ctx, m, err
}
