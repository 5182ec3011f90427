package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// flushBytes is large enough that nearly every batch is full, however fast the machine.
const flushBytes = 32 << 20

var codecs = map[string]kgo.CompressionCodec{
	"plain": kgo.NoCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	"snappy": kgo.SnappyCompression(), "gzip": kgo.GzipCompression(),
}

// encoder, where it is not nil, rewrites a value for the topic.
type encoder func(value []byte) ([]byte, error)

// load makes sure that a topic holds the dataset's records and no others.
func (c *cluster) load(ctx context.Context, topic string, d dataset, encode encoder) error {
	if ends, err := c.ends(ctx, topic); err == nil && len(ends) > 0 && slices.Equal(ends, d.ends()) {
		return nil
	}
	if err := c.deleteTopics(ctx, topic); err != nil { // what an interrupted load left
		return err
	}
	if err := c.createTopic(ctx, topic, d.Partitions); err != nil {
		return err
	}
	written, began := volume{}, time.Now()
	if err := c.write(ctx, topic, d, encode, &written); err != nil {
		return fmt.Errorf("loading %s: %w", topic, err)
	}
	raw, stored := float64(written.raw.Load()), float64(written.stored.Load())
	log.Printf("loaded %s in %.1f s: %.0f MB, compressed %.1f:1, %.1f records a batch",
		topic, time.Since(began).Seconds(), raw/1e6, raw/stored, float64(d.Records)/float64(written.batches.Load()))
	return nil
}

func (c *cluster) write(ctx context.Context, topic string, d dataset, encode encoder, written *volume) error {
	perFlush := max(flushBytes/d.ValueBytes, 1)
	client, err := kgo.NewClient(kgo.SeedBrokers(c.brokers...), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ManualFlushing(), kgo.MaxBufferedRecords(perFlush),
		kgo.ProducerBatchCompression(codecs[d.Codec]), kgo.ProducerBatchMaxBytesFn(d.batchLimit), kgo.WithHooks(written))
	if err != nil {
		return err
	}
	defer client.Close()
	var failure firstError
	for r := range d.all() {
		out := r.export()
		out.Timestamp = timestampOf(r.id)
		if encode != nil {
			if out.Value, err = encode(out.Value); err != nil {
				return err
			}
		}
		if d.Headers {
			out.Headers = headersOf(r)
		}
		client.Produce(ctx, out, failure.promise)
		if (r.id+1)%perFlush == 0 || r.id+1 == d.Records {
			if err := failure.flush(ctx, client); err != nil {
				return err
			}
		}
	}
	return nil
}

// batchLimit gets past franz-go's minimum of 512 bytes, which it checks by asking about no topic.
func (d dataset) batchLimit(topic string) int32 {
	if topic == "" {
		return batchBytes
	}
	return int32(d.BatchBytes)
}

// export returns a copy that a producer may keep.
func (r *record) export() *kgo.Record {
	both := slices.Concat(r.key, r.value)
	return &kgo.Record{Partition: r.partition, Key: both[:keyBytes], Value: both[keyBytes:]}
}

func headersOf(r *record) []kgo.RecordHeader {
	return []kgo.RecordHeader{
		{Key: "content-type", Value: []byte("application/json")},
		{Key: "source", Value: []byte("checkout")},
		{Key: "trace-id", Value: fmt.Appendf(nil, "%08x%08x", digest(r.key, r.value), r.id)},
	}
}

// volume is a franz-go hook that adds up the bytes of the batches written.
type volume struct{ raw, stored, batches atomic.Int64 }

func (v *volume) OnProduceBatchWritten(_ kgo.BrokerMetadata, _ string, _ int32, m kgo.ProduceBatchMetrics) {
	v.batches.Add(1)
	v.raw.Add(int64(m.UncompressedBytes))
	v.stored.Add(int64(m.CompressedBytes))
}

// firstError keeps the first failure among a franz-go producer's records.
type firstError struct{ first atomic.Pointer[error] }

func (f *firstError) promise(_ *kgo.Record, err error) {
	if err != nil {
		f.first.CompareAndSwap(nil, new(err))
	}
}

func (f *firstError) flush(ctx context.Context, client *kgo.Client) error {
	if err := client.Flush(ctx); err != nil {
		return err
	}
	if err := f.first.Load(); err != nil {
		return *err
	}
	return nil
}
