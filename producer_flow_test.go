package weir_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/testkafka"
)

func TestProducersAskForAllAcksAndIdempotence(t *testing.T) {
	t.Parallel()
	cluster, network := testkafka.New(t), testkafka.NewNetwork(t)
	topic := cluster.Topic(1)
	p := openTextProducer(t, cluster.Connect(network.Opt()), kgo.MetadataMinAge(10*time.Millisecond))
	mustSend(t, p, textMessage{Topic: topic, Value: "a"})
	network.Observe(kmsg.Produce, func(r kmsg.Request) {
		if acks := r.(*kmsg.ProduceRequest).Acks; acks != -1 {
			t.Errorf("acks = %d", acks)
		}
	})
	lost := network.On(kmsg.Produce).Times(1).DropResponse()
	md := mustSend(t, p, textMessage{Topic: topic, Value: "b"})
	if got := testkafka.Values(cluster.Read(topic)); lost.Hits() != 1 || md.Offset != 1 || !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("after a lost response the topic holds %q, and the offset is %d", got, md.Offset)
	}
}

func TestOneSendersCancellationFailsNoOther(t *testing.T) {
	t.Parallel()
	cluster, network := testkafka.New(t), testkafka.NewNetwork(t)
	topic := cluster.Topic(1)
	var log interceptorLog
	p := openProducer(t, cluster.Connect(network.Opt()), textProducerConfig{
		Value: weir.String(), Interceptors: []weir.Interceptor[string, string]{log.interceptor("i")},
	})
	held := network.On(kmsg.InitProducerID).Hold() // so the records have not been sent, and could still be failed

	ctx, cancel := context.WithCancel(t.Context())
	p.SendAsync(ctx, textMessage{Topic: topic, Value: "async"}, nil)
	gaveUp := make(chan error)
	go func() {
		_, err := p.Send(ctx, textMessage{Topic: topic, Value: "impatient"})
		gaveUp <- err
	}()
	held.AwaitHits(1)
	p.SendAsync(t.Context(), textMessage{Topic: topic, Value: "patient"}, nil)
	cancel()
	if err := testkafka.Receive(t, "Send's return", gaveUp); !errors.Is(err, context.Canceled) {
		t.Errorf("Send returned %v", err)
	}
	held.Clear()
	mustFlush(t, p)

	if got := testkafka.Values(cluster.Read(topic)); !slices.Contains(got, "async") || !slices.Contains(got, "patient") {
		t.Errorf("the topic holds %q", got)
	}
	if acks := log.count("ack"); acks != 3 {
		t.Errorf("%d acknowledgements for 3 messages", acks)
	}
}

func TestACancelledContextSendsNothing(t *testing.T) {
	t.Parallel()
	cluster := testkafka.New(t)
	topic := cluster.Topic(1)
	p := openTextProducer(t, cluster.Connect())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := p.Send(ctx, textMessage{Topic: topic})
	p.SendAsync(ctx, textMessage{Topic: topic}, nil)
	if flushErr := p.Flush(sendDeadline(t)); !errors.Is(err, context.Canceled) || !errors.Is(flushErr, context.Canceled) || len(cluster.Read(topic)) > 0 {
		t.Errorf("Send: %v, Flush: %v", err, flushErr)
	}
}

func TestTheDeliveryTimeoutEndsASendThatWasNeverAnswered(t *testing.T) {
	t.Parallel()
	cluster, network := testkafka.New(t), testkafka.NewNetwork(t)
	topic := cluster.Topic(1)
	p := openTextProducer(t, cluster.Connect(network.Opt()),
		kgo.RecordDeliveryTimeout(time.Second), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))
	mustSend(t, p, textMessage{Topic: topic})
	held := network.On(kmsg.Produce).Hold()
	result := make(chan error, 1)
	p.SendAsync(t.Context(), textMessage{Topic: topic}, func(_ weir.Metadata, err error) { result <- err })
	held.AwaitHits(1)
	network.Cut()
	if err := testkafka.Receive(t, "the result", result); !errors.Is(err, kgo.ErrRecordTimeout) {
		wantErrorSaying(t, err, "gave up reaching the broker")
	}
}

func TestACallbackMaySendFlushAndClose(t *testing.T) {
	t.Parallel()
	cluster := testkafka.New(t)
	topic := cluster.Topic(1)
	var log interceptorLog
	p := openProducer(t, cluster.Connect(), textProducerConfig{
		Value: weir.String(), Interceptors: []weir.Interceptor[string, string]{log.interceptor("i")},
		Kafka: []kgo.Opt{kgo.MaxBufferedRecords(1)}, // which the first message holds until its callback returns
	})
	ctx, result := sendDeadline(t), make(chan error)
	p.SendAsync(ctx, textMessage{Topic: topic, Value: "1"}, func(_ weir.Metadata, first error) {
		p.SendAsync(ctx, textMessage{Topic: topic, Value: "2"}, nil)
		_, third := p.Send(ctx, textMessage{Topic: topic, Value: "3"})
		p.SendAsync(ctx, textMessage{Topic: topic, Value: "4"}, nil)
		result <- errors.Join(first, third, p.Flush(ctx), p.Close(ctx))
	})
	if err := errors.Join(testkafka.Receive(t, "the callback", result), p.Close(ctx)); err != nil {
		t.Fatal(err)
	}
	if got := testkafka.Values(cluster.Read(topic)); !slices.Equal(got, []string{"1", "2", "3", "4"}) {
		t.Errorf("the topic holds %q", got)
	}
	if events := log.all(); log.count("ack") != 4 || events[len(events)-1] != "i close" {
		t.Errorf("events = %q", events)
	}
}

func TestSlowCallbacksHoldSendersBack(t *testing.T) {
	t.Parallel()
	cluster := testkafka.New(t)
	topic := cluster.Topic(1)
	p := openTextProducer(t, cluster.Connect(), kgo.MaxBufferedBytes(1000))
	m := textMessage{Topic: topic, Value: strings.Repeat("x", 400)}
	release := make(chan struct{})
	for range 2 {
		p.SendAsync(t.Context(), m, func(weir.Metadata, error) { <-release })
	}
	cluster.AwaitRecords(topic, 2)

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	p.SendAsync(ctx, m, nil)
	if err := p.Flush(ctx); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "sending to") {
		t.Errorf("with a full buffer: %v", err)
	}
	close(release)
	if md := mustSend(t, p, m); md.Offset != 2 {
		t.Errorf("offset = %d", md.Offset)
	}
}

func TestFlushIsNotHeldUpByLaterSends(t *testing.T) {
	t.Parallel()
	cluster := testkafka.New(t)
	topic := cluster.Topic(1)
	p := openTextProducer(t, cluster.Connect())
	var stop atomic.Bool
	var next func(weir.Metadata, error)
	next = func(weir.Metadata, error) { // keeps a message in flight at all times
		if !stop.Load() {
			p.SendAsync(t.Context(), textMessage{Topic: topic}, next)
		}
	}
	next(weir.Metadata{}, nil)
	mustFlush(t, p)
	stop.Store(true)
}

func TestFailuresWithNoCallbackSurfaceOnce(t *testing.T) {
	t.Parallel()
	cluster, network := testkafka.New(t), testkafka.NewNetwork(t)
	m := textMessage{Topic: cluster.Topic(1), Partition: new(int32(0))}
	p := openTextProducer(t, cluster.Connect(network.Opt()))
	network.On(kmsg.Produce).Fail(kerr.TopicAuthorizationFailed)

	p.SendAsync(t.Context(), m, nil)
	p.SendAsync(t.Context(), m, nil)
	p.SendAsync(t.Context(), m, func(md weir.Metadata, err error) {
		if err == nil || md.TopicPartition != m.TopicPartition() || md.Offset != -1 {
			t.Errorf("the callback got %+v, %v", md, err)
		}
	})
	wantErrorSaying(t, p.Flush(sendDeadline(t)), "2 messages failed", m.Topic)
	cluster.Logs.Await("level=ERROR", "no callback", m.Topic)
	mustFlush(t, p)

	p.SendAsync(t.Context(), m, nil)
	if err := p.Close(sendDeadline(t)); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("Close returned %v", err)
	}
}

func TestACallbackThatPanicsOrExitsStopsNothing(t *testing.T) {
	t.Parallel()
	cluster := testkafka.New(t)
	m := textMessage{Topic: cluster.Topic(1)}
	p := openTextProducer(t, cluster.Connect())
	called := false
	p.SendAsync(t.Context(), m, func(weir.Metadata, error) { panic("boom") })
	p.SendAsync(t.Context(), m, func(weir.Metadata, error) { runtime.Goexit() })
	p.SendAsync(t.Context(), m, func(weir.Metadata, error) { called = true })
	if mustFlush(t, p); !called {
		t.Error("the last callback was not called")
	}
	cluster.Logs.Await("callback panicked", "boom", "stack=")
}

func TestClosingAProducerEndsWithItsContextWhenTheBrokerIsSilent(t *testing.T) {
	t.Parallel()
	cluster, network := testkafka.New(t), testkafka.NewNetwork(t)
	topic := cluster.Topic(1)
	p := openTextProducer(t, cluster.Connect(network.Opt()))
	held := network.On(kmsg.Produce).Hold()
	result := make(chan error, 1)
	p.SendAsync(t.Context(), textMessage{Topic: topic}, func(_ weir.Metadata, err error) { result <- err })
	held.AwaitHits(1)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := p.Close(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Close returned %v", err)
	}
	if err := testkafka.Receive(t, "the result", result); !errors.Is(err, weir.ErrClosed) {
		t.Errorf("the message ended with %v", err)
	}
}

func TestEverySendThatRacesCloseIsWrittenOrRefused(t *testing.T) {
	t.Parallel()
	cluster := testkafka.New(t)
	topic := cluster.Topic(3)
	var log interceptorLog
	p := openProducer(t, cluster.Connect(), textProducerConfig{
		Value: weir.String(), Interceptors: []weir.Interceptor[string, string]{log.interceptor("i")},
		Kafka: []kgo.Opt{kgo.MaxBufferedRecords(16)},
	})
	var written atomic.Int64
	var work sync.WaitGroup
	for i := range 8 {
		work.Go(func() {
			var refused atomic.Bool
			done := func(_ weir.Metadata, err error) {
				defer work.Done()
				if err == nil {
					written.Add(1)
				} else if refused.Store(true); !errors.Is(err, weir.ErrClosed) {
					t.Error(err)
				}
			}
			for !refused.Load() {
				if work.Add(1); i%2 == 0 {
					done(p.Send(t.Context(), textMessage{Topic: topic}))
				} else {
					p.SendAsync(t.Context(), textMessage{Topic: topic}, done)
				}
			}
		})
	}
	testkafka.Eventually(t, "some messages are written", func() bool { return written.Load() > 200 })
	if err := p.Close(sendDeadline(t)); err != nil {
		t.Error(err)
	}
	work.Wait()

	want, events := int(written.Load()), log.all()
	if got := len(cluster.Read(topic)); got != want || log.count("send") != want || log.count("ack") != want || events[len(events)-1] != "i close" {
		t.Errorf("%d reported written, %d in the topic, %d OnSend, %d OnAcknowledgement", want, got, log.count("send"), log.count("ack"))
	}
}

type contextHook chan context.Context

func (h contextHook) OnProduceRecordBuffered(r *kgo.Record) { h <- r.Context }

func TestProduceHooksSeeTheSendersContextValues(t *testing.T) {
	t.Parallel()
	cluster := testkafka.New(t)
	hook := make(contextHook, 1)
	p := openTextProducer(t, cluster.Connect(), kgo.WithHooks(hook))
	if _, err := p.Send(context.WithValue(sendDeadline(t), interceptorKey{}, "mine"), textMessage{Topic: cluster.Topic(1)}); err != nil {
		t.Fatal(err)
	}
	if ctx := <-hook; ctx.Value(interceptorKey{}) != "mine" || ctx.Done() != nil {
		t.Errorf("the hook got %v", ctx)
	}
}
