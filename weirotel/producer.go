package weirotel

import (
	"context"

	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir-stream/weir"
)

const traceStateHeader = "tracestate"

// Interceptor traces, counts and times a producer's messages, and writes the context of each one's
// span to its headers. If the sender's context has no span, the trace that the headers already
// name goes on. Put it last, so that it sees the topic that other interceptors chose.
//
// In a transaction the span ends when the message is queued, and says nothing of the commit.
func Interceptor[K, V any](t *Telemetry) weir.Interceptor[K, V] {
	return weir.AdaptInterceptor[K, V](&sends{t, newOperation(semconv.MessagingOperationTypeSend, trace.SpanKindProducer)})
}

type sends struct {
	*Telemetry
	op *operation
}

// sending is the context of one message. It holds all that the message needs in one allocation.
type sending struct {
	context.Context
	headers carrier
	labels  *labels
	watch   stopwatch
}

type sendingKey struct{}

func (s *sending) Value(key any) any {
	if key == (sendingKey{}) {
		return s
	}
	return s.Context.Value(key)
}

func (s *sends) OnSend(ctx context.Context, m weir.Envelope) (context.Context, weir.Envelope, error) {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		earlier := trace.SpanContextFromContext(s.extract(ctx, m.Headers))
		if earlier.IsValid() {
			ctx = trace.ContextWithRemoteSpanContext(ctx, earlier)
		}
	}
	l := s.op.labels(m.Topic, succeeded)
	ctx, span := s.tracer.Start(ctx, l.spanName, l.start...)
	if m.Tombstone {
		span.SetAttributes(semconv.KafkaMessageTombstone(true))
	}
	send := &sending{ctx, carrier{m.Headers}, l, startWatch(ctx, s.sendTime)}
	headers := &send.headers
	// Headers that were passed on from a record may hold the state of another trace.
	if span.SpanContext().IsValid() && headers.Get(traceStateHeader) != "" {
		headers.Set(traceStateHeader, "")
	}
	s.propagator.Inject(ctx, headers)
	m.Headers = headers.headers
	return send, m, nil
}

func (s *sends) OnAcknowledgement(ctx context.Context, md weir.Metadata, err error) {
	send, ok := ctx.Value(sendingKey{}).(*sending)
	if !ok {
		return // OnSend panicked, so the span in ctx is the sender's.
	}
	result := outcomeOf(err)
	l := s.op.relabel(send.labels, md.Topic, result)
	s.sent.Add(ctx, 1, l.add...)
	send.watch.stop(ctx, l)

	span := trace.SpanFromContext(ctx)
	if span.IsRecording() {
		if md.Partition >= 0 {
			span.SetAttributes(partitionID(md.Partition))
		}
		if md.Offset >= 0 {
			span.SetAttributes(semconv.KafkaOffsetKey.Int64(md.Offset))
		}
		result.mark(span)
	}
	span.End()
}

func (*sends) Close() error { return nil }
