package main

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kotel"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/weirotel"
)

// sdk is OpenTelemetry's, with metrics on and a tracer that samples nothing.
type sdk struct {
	tracers    *sdktrace.TracerProvider
	meters     *sdkmetric.MeterProvider
	propagator propagation.TextMapPropagator
}

// withSDK fails a consumer that recorded no metrics.
func withSDK(consume func(context.Context, *trial, handler, sdk) error) consumer {
	return func(ctx context.Context, t *trial, h handler) error {
		reader := sdkmetric.NewManualReader()
		err := consume(ctx, t, h, sdk{
			tracers:    sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.NeverSample()))),
			meters:     sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)),
			propagator: propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{}),
		})
		var recorded metricdata.ResourceMetrics
		if err = errors.Join(err, reader.Collect(context.WithoutCancel(ctx), &recorded)); err == nil && len(recorded.ScopeMetrics) == 0 {
			return errors.New("it recorded no metrics")
		}
		return err
	}
}

// weirTelemetry starts one span for each record, and counts and times each call.
func weirTelemetry(ctx context.Context, t *trial, h handler, s sdk) error {
	telemetry, err := weirotel.New(weirotel.Config{TracerProvider: s.tracers, MeterProvider: s.meters, Propagator: s.propagator})
	if err != nil {
		return err
	}
	return withWeir(weir.ConsumerConfig{}, func(ctx context.Context, c *weir.Consumer, h handler) error {
		observing, err := telemetry.Observe(c)
		if err != nil {
			return err
		}
		return errors.Join(c.Run(ctx, telemetry.Handler(t.Scratch, h.forWeir())), observing.Unregister())
	})(ctx, t, h)
}

// franzTelemetry starts two spans for each record, to receive and to process it. It counts by the
// batch, and times nothing.
func franzTelemetry(ctx context.Context, t *trial, h handler, s sdk) error {
	tracer := kotel.NewTracer(kotel.TracerProvider(s.tracers), kotel.TracerPropagator(s.propagator), kotel.ConsumerGroup(t.Scratch))
	hooks := kotel.NewKotel(kotel.WithTracer(tracer), kotel.WithMeter(kotel.NewMeter(kotel.MeterProvider(s.meters)))).Hooks()
	return t.runFranz(ctx, func(r *kgo.Record) {
		_, span := tracer.WithProcessSpan(r)
		h(r.Partition, r.Key, r.Value)
		span.End()
	}, kgo.WithHooks(hooks...))
}
