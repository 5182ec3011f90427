package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// warmUp is the number of records that go untimed while the producer and the broker warm up.
func (t *trial) warmUp() int { return t.Data.Records / 4 }

func millis(d time.Duration) float64 { return 1000 * d.Seconds() }

func dueAt(began time.Time, id int, gap time.Duration) time.Time {
	return began.Add(time.Duration(id) * gap)
}

// readScratch makes a new, empty topic the one that consumers read.
func (t *trial) readScratch(ctx context.Context) error {
	t.Topic = t.Scratch
	return t.createScratch(ctx)
}

// consumeFed runs a consumer on records that arrive a gap apart. It returns, by id, when each was
// sent and when its handler started.
func (t *trial) consumeFed(ctx context.Context, c consumer, gap time.Duration, h handler) (sent, started []time.Time, err error) {
	if err := t.readScratch(ctx); err != nil {
		return nil, nil, err
	}
	started = make([]time.Time, t.Data.Records)
	timed := func(partition int32, key, value []byte) {
		started[idOf(value)] = time.Now()
		h(partition, key, value)
	}
	err = t.during(ctx, c, timed, func(ctx context.Context) (err error) {
		if sent, err = t.feed(ctx, gap); err != nil {
			return err
		}
		return t.finish(ctx)
	})
	return sent, started, err
}

// feed produces the data on schedule, once the consumer is fetching, and says when it sent each record.
func (t *trial) feed(ctx context.Context, gap time.Duration) ([]time.Time, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(t.Brokers...), kgo.DefaultProduceTopic(t.Topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MaxBufferedRecords(t.Data.Records))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	// Records that queued behind this would spoil the start of the schedule.
	if _, _, err := client.ProducerID(ctx); err != nil {
		return nil, err
	}
	if err := until(ctx, t.meter.started); err != nil {
		return nil, err
	}
	var failure firstError
	sent := make([]time.Time, t.Data.Records)
	for r := range t.Data.all() {
		if early := time.Until(dueAt(sent[0], r.id, gap)); early > 0 {
			time.Sleep(max(early, time.Millisecond))
		}
		sent[r.id] = time.Now()
		client.Produce(ctx, r.export(), failure.promise)
	}
	return sent, failure.flush(ctx, client)
}
