package weir_test

import (
	"context"
	"errors"
	"testing"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/outbox"
	"github.com/weir-stream/weir/internal/testkafka"
)

func TestATransactionalSendOnlyFillsTheOutbox(t *testing.T) {
	t.Parallel()
	p := openProducer(t, testkafka.New(t).Connect(), weir.ProducerConfig[[]byte, []byte]{Key: weir.Bytes(), Value: weir.Bytes(), Transactional: true})
	box := outbox.New(t.Context())
	buffer := []byte("a")
	m := bytesMessage{Topic: "out", Key: buffer, Value: buffer}
	if md, err := p.Send(box, m); err != nil || md.Offset != -1 || md.Partition != -1 || md.Timestamp.IsZero() {
		t.Errorf("Send returned %+v, %v", md, err)
	}
	buffer[0] = 'b'
	called := false
	p.SendAsync(box, m, func(_ weir.Metadata, err error) { called = err == nil })
	buffer[0] = 'c'

	messages := box.Seal()
	if len(messages) != 2 || !called {
		t.Fatalf("%d messages buffered; callback succeeded: %t", len(messages), called)
	}
	for i, want := range []string{"a", "b"} {
		if r := messages[i]; string(r.Key) != want || string(r.Value) != want || r.Topic != "out" || r.Partition != -1 {
			t.Errorf("message %d = %+v", i, r)
		}
	}
}

func TestProducersRefuseTheWrongKindOfContext(t *testing.T) {
	t.Parallel()
	client := testkafka.New(t).Connect()
	var log interceptorLog
	p := openProducer(t, client, textProducerConfig{
		Value: weir.String(), Transactional: true, Interceptors: []weir.Interceptor[string, string]{log.interceptor("a")},
	})
	m := textMessage{Topic: "out"}
	ended := outbox.New(t.Context())
	ended.Seal()
	for _, ctx := range []context.Context{t.Context(), ended} {
		_, err := p.Send(ctx, m)
		p.SendAsync(ctx, m, nil)
		if flushErr := p.Flush(t.Context()); !errors.Is(err, weir.ErrNoTransaction) || !errors.Is(flushErr, weir.ErrNoTransaction) {
			t.Errorf("Send: %v, Flush: %v", err, flushErr)
		}
	}
	if log.count("ack") != 4 {
		t.Errorf("events = %q", log.all())
	}

	plain, box := openTextProducer(t, client), outbox.New(t.Context())
	_, err := plain.Send(box, m)
	wantErrorSaying(t, err, "ProducerConfig.Transactional")
	plain.SendAsync(box, m, nil)
	wantErrorSaying(t, box.Failure(), "ProducerConfig.Transactional")
}

func TestAnUnwatchedTransactionalFailureFailsOnlyItsOwnAttempt(t *testing.T) {
	t.Parallel()
	p := openProducer(t, testkafka.New(t).Connect(), textProducerConfig{Value: pickyCodec{weir.String()}, Transactional: true})
	bad, good := outbox.New(t.Context()), outbox.New(t.Context())
	p.SendAsync(bad, textMessage{Topic: "out", Value: "refuse"}, nil)
	p.SendAsync(good, textMessage{Topic: "out"}, nil)
	if err := p.Flush(good); err != nil {
		t.Error(err)
	}
	wantErrorSaying(t, p.Flush(bad), "encoding the value: refused")
	wantErrorSaying(t, bad.Failure(), "refused")
}

func TestAProducerOfTheWrongKindStopsTheConsumerAndCostsNoRecord(t *testing.T) {
	t.Parallel()
	for guarantee, transactional := range map[weir.Guarantee]bool{weir.AtLeastOnce: true, weir.ExactlyOnce: false} {
		t.Run(guarantee.String(), func(t *testing.T) {
			t.Parallel()
			f := newFailureRig(t, 1)
			f.cfg.Guarantee = guarantee
			f.Fill(f.topic, 3)
			p := openProducer(t, f.client, textProducerConfig{Value: weir.String(), Transactional: transactional})
			err := f.run(func(ctx context.Context, _ weir.Record) error {
				_, err := p.Send(ctx, textMessage{Topic: f.dlt})
				return err
			}).wait()
			if at, ok := errors.AsType[*weir.RecordError](err); !ok || at.Record.Offset != 0 {
				t.Errorf("Run returned %v", err)
			}
			wantErrorSaying(t, err, "Transactional")
			f.wantValues(f.dlt)
			f.AwaitCommit(f.cfg.Group, f.topic, 0, 0)
		})
	}
}
