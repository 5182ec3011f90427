// Package weirotel gives Weir's consumers and producers OpenTelemetry traces and metrics, by
// version 1.45 of the messaging conventions.
//
// The trace context travels in a record's headers, so it survives retries, retry topics, dead
// letters and redrives. Keys, values and the text of errors, which may quote them, are never
// recorded. docs/operating.md lists the spans and metrics; their names are stable.
package weirotel

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/semconv/v1.45.0/messagingconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir-stream/weir"
)

const scope = "github.com/weir-stream/weir/weirotel"

// durationBuckets are those that the conventions advise, in seconds.
var durationBuckets = metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10)

// Config says where telemetry goes. The zero value is ready to use.
type Config struct {
	// TracerProvider defaults to the global one.
	TracerProvider trace.TracerProvider

	// MeterProvider defaults to the global one.
	MeterProvider metric.MeterProvider

	// Propagator defaults to W3C trace context and baggage. The global one is not the default,
	// because it carries nothing until it is set.
	Propagator propagation.TextMapPropagator

	// LinkOnly links each call of a handler to the record's send, and starts a new trace for it. By
	// default the call is also a child of that send. Either way, a span in Run's context is the parent.
	LinkOnly bool
}

// Telemetry instruments any number of consumers and producers. It is safe for concurrent use.
type Telemetry struct {
	tracer     trace.Tracer
	meter      metric.Meter
	propagator propagation.TextMapPropagator
	linkOnly   bool

	consumed, sent        metric.Int64Counter
	processTime, sendTime metric.Float64Histogram
}

// New creates the instruments. It starts nothing, so there is nothing to close.
func New(cfg Config) (*Telemetry, error) {
	tracers, meters := cmp.Or(cfg.TracerProvider, otel.GetTracerProvider()), cmp.Or(cfg.MeterProvider, otel.GetMeterProvider())
	t := &Telemetry{
		tracer:     tracers.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		meter:      meters.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL)),
		propagator: cfg.Propagator,
		linkOnly:   cfg.LinkOnly,
	}
	if t.propagator == nil {
		t.propagator = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})
	}

	consumed, consumedErr := messagingconv.NewClientConsumedMessages(t.meter)
	sent, sentErr := messagingconv.NewClientSentMessages(t.meter)
	processTime, processErr := messagingconv.NewProcessDuration(t.meter, durationBuckets)
	sendTime, sendErr := messagingconv.NewClientOperationDuration(t.meter, durationBuckets)
	if err := errors.Join(consumedErr, sentErr, processErr, sendErr); err != nil {
		return nil, fmt.Errorf("creating instruments: %w", err)
	}
	t.consumed, t.sent, t.processTime, t.sendTime = consumed.Inst(), sent.Inst(), processTime.Inst(), sendTime.Inst()
	return t, nil
}

// Extract returns ctx with the trace context and baggage that a record carries. Use it to go on
// with one record's trace in a batch, a stream or a range read.
func (t *Telemetry) Extract(ctx context.Context, r weir.Record) context.Context {
	return t.extract(ctx, r.Headers)
}

func (t *Telemetry) extract(ctx context.Context, headers weir.Headers) context.Context {
	for range headers.All() { // With none, this spares the carrier's allocation.
		return t.propagator.Extract(ctx, &carrier{headers})
	}
	return ctx
}

// carrier lets a propagator read and write headers.
type carrier struct{ headers weir.Headers }

func (c *carrier) Get(key string) string {
	value, _ := c.headers.Get(key)
	return string(value)
}

func (c *carrier) Set(key, value string) { c.headers = c.headers.Set(key, []byte(value)) }

func (c *carrier) Keys() (keys []string) {
	for key := range c.headers.All() {
		keys = append(keys, key)
	}
	return keys
}
