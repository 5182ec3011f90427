package weirotel_test

import (
	"context"
	"testing"

	metricnoop "go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/weirotel"
)

func TestAnUntracedRecordAllocatesOnlyWhatTheTracerDoes(t *testing.T) {
	ctx, tracers := t.Context(), tracenoop.NewTracerProvider()
	telemetry, err := weirotel.New(weirotel.Config{TracerProvider: tracers, MeterProvider: metricnoop.NewMeterProvider()})
	if err != nil {
		t.Fatal(err)
	}
	tracer, kept := tracers.Tracer("test"), ctx
	want := testing.AllocsPerRun(100, func() { kept, _ = tracer.Start(ctx, "span") })
	handle := telemetry.Handler("billing", func(context.Context, weir.Record) error { return nil })
	if got := testing.AllocsPerRun(100, func() { _ = handle(kept, weir.Record{Topic: "orders"}) }); got > want {
		t.Errorf("a record takes %v allocations, and its span alone %v", got, want)
	}
}
