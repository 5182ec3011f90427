package weirotel

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir-stream/weir"
)

const attemptKey = attribute.Key("weir.attempt")

// Handler traces, counts and times each call of h, whose context gets the span and the record's
// baggage. The group may be empty, as in a replay.
func (t *Telemetry) Handler(group string, h weir.Handler) weir.Handler {
	op := processing(group)
	return func(ctx context.Context, r weir.Record) error {
		l := op.labels(r.Topic, succeeded)
		ctx, span := t.startRecord(ctx, l, &r)
		if span.IsRecording() {
			span.SetAttributes(partitionID(r.Partition), semconv.KafkaOffsetKey.Int64(r.Offset), attemptKey.Int(r.Attempt))
			if r.Value == nil {
				span.SetAttributes(semconv.KafkaMessageTombstone(true))
			}
		}
		t.consumed.Add(ctx, 1, l.add...)
		return t.process(ctx, op, l, span, func() error { return h(ctx, r) })
	}
}

// BatchHandler is Handler for batches. A batch has one span, linked to the send of each of its
// records, up to the tracer's limit on links.
func (t *Telemetry) BatchHandler(group string, h weir.BatchHandler) weir.BatchHandler {
	op := processing(group)
	return func(ctx context.Context, b weir.Batch) error {
		l := op.labels(b.Topic, succeeded)
		ctx, span := t.tracer.Start(ctx, l.spanName, l.start...)
		if span.IsRecording() {
			span.SetAttributes(partitionID(b.Partition), semconv.MessagingBatchMessageCount(len(b.Records)))
			t.linkSends(span, b.Records)
		}
		t.consumed.Add(ctx, int64(len(b.Records)), l.add...)
		return t.process(ctx, op, l, span, func() error { return h(ctx, b) })
	}
}

func processing(group string) *operation {
	var more []attribute.KeyValue
	if group != "" {
		more = append(more, semconv.MessagingConsumerGroupName(group))
	}
	return newOperation(semconv.MessagingOperationTypeProcess, trace.SpanKindConsumer, more...)
}

func (t *Telemetry) startRecord(ctx context.Context, l *labels, r *weir.Record) (context.Context, trace.Span) {
	ambient := trace.SpanFromContext(ctx)
	ctx = t.Extract(ctx, *r)
	send := trace.SpanContextFromContext(ctx)
	if !send.IsValid() || send.Equal(ambient.SpanContext()) {
		return t.tracer.Start(ctx, l.spanName, l.start...)
	}
	link := trace.Link{SpanContext: send}
	if t.linkOnly || ambient.SpanContext().IsValid() {
		return t.tracer.Start(trace.ContextWithSpan(ctx, ambient), l.spanName, append(l.start, trace.WithLinks(link))...)
	}
	// A sampler sees the send as the parent, so it needs no link, which as an option would allocate.
	ctx, span := t.tracer.Start(ctx, l.spanName, l.start...)
	span.AddLink(link)
	return ctx, span
}

func (t *Telemetry) linkSends(span trace.Span, records []weir.Record) {
	for _, r := range records {
		if send := trace.SpanContextFromContext(t.Extract(context.Background(), r)); send.IsValid() {
			span.AddLink(trace.Link{SpanContext: send, Attributes: []attribute.KeyValue{semconv.KafkaOffsetKey.Int64(r.Offset)}})
		}
	}
}

// process times a call and ends its span. A panic passes through, with its stack.
func (t *Telemetry) process(ctx context.Context, op *operation, l *labels, span trace.Span, call func() error) error {
	watch, result := startWatch(ctx, t.processTime), panicked
	defer func() {
		watch.stop(ctx, op.relabel(l, l.topic, result))
		result.mark(span)
		span.End() // Deferred by itself, it would record a panic's text.
	}()
	err := call()
	result = outcomeOf(err)
	return err
}
