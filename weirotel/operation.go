package weirotel

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir-stream/weir"
)

// mostCached bounds the memory of a producer whose topic names never repeat.
const mostCached = 4096

// outcome is a value of error.type. They are few, and none comes from an error's text.
type outcome string

const (
	succeeded outcome = ""
	panicked  outcome = "panic"
)

func outcomeOf(err error) outcome {
	if err == nil {
		return succeeded
	}
	switch refusal, refused := errors.AsType[*kerr.Error](err); {
	case weir.IsPermanent(err):
		return "permanent"
	case refused:
		return outcome(refusal.Message)
	case errors.Is(err, context.Canceled):
		return "canceled"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, kgo.ErrRecordTimeout):
		return "timeout"
	default:
		return outcome(semconv.ErrorTypeOther.Value.AsString())
	}
}

func (o outcome) attribute() attribute.KeyValue { return semconv.ErrorTypeKey.String(string(o)) }

func (o outcome) mark(span trace.Span) {
	if o != succeeded {
		span.SetAttributes(o.attribute())
		span.SetStatus(codes.Error, "")
	}
}

// operation is sending, or one group's processing. It builds the attributes for a topic and an
// outcome once, since that costs more than the measurement does.
type operation struct {
	name   string
	kind   trace.SpanKind
	common []attribute.KeyValue

	mu    sync.RWMutex
	cache map[labelsKey]*labels
}

type labelsKey struct {
	topic   string
	outcome outcome
}

// labels are attributes in the forms that spans and instruments take. They never change.
type labels struct {
	labelsKey
	spanName string
	start    []trace.SpanStartOption // has no spare capacity, so it is safe to append to
	add      []metric.AddOption
	record   []metric.RecordOption
}

func newOperation(operationType attribute.KeyValue, kind trace.SpanKind, more ...attribute.KeyValue) *operation {
	name := operationType.Value.AsString()
	return &operation{
		name: name, kind: kind, cache: make(map[labelsKey]*labels),
		common: append(more, semconv.MessagingSystemNameKafka, semconv.MessagingOperationName(name), operationType),
	}
}

func (op *operation) labels(topic string, o outcome) *labels {
	key := labelsKey{topic, o}
	op.mu.RLock()
	l := op.cache[key]
	op.mu.RUnlock()
	if l != nil {
		return l
	}

	attributes := append(slices.Clone(op.common), semconv.MessagingDestinationName(topic))
	if o != succeeded {
		attributes = append(attributes, o.attribute())
	}
	set := metric.WithAttributeSet(attribute.NewSet(attributes...))
	l = &labels{
		labelsKey: key,
		spanName:  op.name + " " + topic,
		start:     []trace.SpanStartOption{trace.WithSpanKind(op.kind), trace.WithAttributes(slices.Clip(attributes)...)},
		add:       []metric.AddOption{set},
		record:    []metric.RecordOption{set},
	}
	op.mu.Lock()
	defer op.mu.Unlock()
	if len(op.cache) >= mostCached {
		clear(op.cache)
	}
	op.cache[key] = l
	return l
}

// relabel is labels, and spares the lookup if l will do.
func (op *operation) relabel(l *labels, topic string, o outcome) *labels {
	if l.labelsKey == (labelsKey{topic, o}) {
		return l
	}
	return op.labels(topic, o)
}

// stopwatch times one call. For a histogram that nobody reads it is zero, and leaves the clock alone.
type stopwatch struct {
	histogram metric.Float64Histogram
	began     time.Time
}

func startWatch(ctx context.Context, histogram metric.Float64Histogram) stopwatch {
	if !histogram.Enabled(ctx) {
		return stopwatch{}
	}
	return stopwatch{histogram, time.Now()}
}

func (w stopwatch) stop(ctx context.Context, l *labels) {
	if w.histogram != nil {
		w.histogram.Record(ctx, time.Since(w.began).Seconds(), l.record...)
	}
}

func partitionID(partition int32) attribute.KeyValue {
	return semconv.MessagingDestinationPartitionID(strconv.Itoa(int(partition)))
}
