package main

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// groupOptions are franz-go's defaults, with Weir's isolation level.
func (t *trial) groupOptions(extra ...kgo.Opt) []kgo.Opt {
	return append([]kgo.Opt{
		kgo.SeedBrokers(t.Brokers...), kgo.DialTLSConfig(t.tls), kgo.ConsumerGroup(t.Scratch), kgo.ConsumeTopics(t.Topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), t.startOnFetch(),
	}, extra...)
}

// franzLoop is the ordinary group loop. It is at least once with no work per record, since
// franz-go commits only what came before the latest poll.
func franzLoop(pooled bool) consumer {
	return func(ctx context.Context, t *trial, h handler) error {
		return eachPoll(ctx, t.groupOptions(t.poolOptions(pooled)...), h.inTurn(pooled))
	}
}

// eachPoll hands over the polls of a new client until ctx ends.
func eachPoll(ctx context.Context, opts []kgo.Opt, handle func(*kgo.Client, kgo.Fetches) error) error {
	client, err := kgo.NewClient(opts...)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	for {
		fetches := client.PollFetches(ctx)
		err := fetches.Err()
		if err == nil {
			err = handle(client, fetches)
		}
		if err != nil {
			return unlessStopped(ctx, err)
		}
	}
}

func (h handler) forFranz(pooled bool) func(*kgo.Record) {
	return func(r *kgo.Record) {
		h(r.Partition, r.Key, r.Value)
		if pooled {
			r.Recycle()
		}
	}
}

func (h handler) inTurn(pooled bool) func(*kgo.Client, kgo.Fetches) error {
	return func(_ *kgo.Client, fetches kgo.Fetches) error {
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			for _, r := range p.Records { // not through forFranz, which would cost a call for each
				h(r.Partition, r.Key, r.Value)
				if pooled {
					r.Recycle()
				}
			}
		})
		return nil
	}
}

func (t *trial) poolOptions(pooled bool) []kgo.Opt {
	if !pooled {
		return nil
	}
	return []kgo.Opt{kgo.WithPools(&pools{batchBytes: t.Data.BatchBytes})}
}

// pools reuses franz-go's records and decompressed bytes, which are then invalid after the handler.
type pools struct {
	batchBytes int // the most that a batch decompresses to
	records    freeList[kgo.Record]
	bytes      freeList[byte]
}

func (p *pools) GetRecords(n int) []kgo.Record { return p.records.get(n) }
func (p *pools) PutRecords(s []kgo.Record)     { p.records.put(s) }
func (p *pools) PutDecompressBytes(b []byte)   { p.bytes.put(b) }

func (p *pools) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	return p.bytes.get(p.batchBytes)
}

// freeList, unlike a sync.Pool, keeps its slices through a garbage collection.
type freeList[T any] struct {
	mu   sync.Mutex
	free [][]T
}

func (l *freeList[T]) get(n int) []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := len(l.free) - 1; last >= 0 {
		s := l.free[last]
		if l.free = l.free[:last]; cap(s) >= n {
			return s[:n]
		}
	}
	return make([]T, n, n+n/16) // with room for a slightly larger batch
}

func (l *freeList[T]) put(s []T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.free = append(l.free, s)
}
