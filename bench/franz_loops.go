package main

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The loops that a user of franz-go writes to get what Weir's other interfaces promise.

// franzAtMostOnce commits each poll before it handles any of it.
func franzAtMostOnce(pooled bool) consumer {
	return func(ctx context.Context, t *trial, h handler) error {
		opts := t.groupOptions(append(t.poolOptions(pooled), kgo.DisableAutoCommit())...)
		return eachPoll(ctx, opts, func(client *kgo.Client, fetches kgo.Fetches) error {
			if err := client.CommitUncommittedOffsets(ctx); err != nil {
				return err
			}
			return h.inTurn(pooled)(client, fetches)
		})
	}
}

// franzNoGuarantee commits in the background whatever has been polled.
func franzNoGuarantee(pooled bool) consumer {
	return func(ctx context.Context, t *trial, h handler) error {
		return eachPoll(ctx, t.groupOptions(append(t.poolOptions(pooled), kgo.GreedyAutoCommit())...), h.inTurn(pooled))
	}
}

// franzNoGroup reads from the beginning, and commits nothing.
func franzNoGroup(pooled bool) consumer {
	return func(ctx context.Context, t *trial, h handler) error {
		return eachPoll(ctx, append(t.poolOptions(pooled), kgo.SeedBrokers(t.Brokers...), kgo.ConsumeTopics(t.Topic),
			kgo.FetchIsolationLevel(kgo.ReadCommitted()), t.startOnFetch()), h.inTurn(pooled))
	}
}

// franzUnordered has workers take a poll's records one by one. It is at least once because it polls
// again only when they are done, so unlike Weir it lets one slow record idle the other workers.
func franzUnordered(pooled bool) consumer {
	return func(ctx context.Context, t *trial, h handler) error {
		handle := h.forFranz(pooled)
		return eachPoll(ctx, t.groupOptions(t.poolOptions(pooled)...), func(_ *kgo.Client, fetches kgo.Fetches) error {
			records := fetches.Records()
			var taken atomic.Int64
			var pool sync.WaitGroup
			for range unorderedWorkers {
				pool.Go(func() {
					for n := taken.Add(1); n <= int64(len(records)); n = taken.Add(1) {
						handle(records[n-1])
					}
				})
			}
			pool.Wait()
			return nil
		})
	}
}

func franzPerPartition(pooled bool) consumer {
	return func(ctx context.Context, t *trial, h handler) error {
		return t.runFranz(ctx, h.forFranz(pooled), t.poolOptions(pooled)...)
	}
}

// runFranz gives each partition a goroutine for as long as it is assigned, and is at least once.
func (t *trial) runFranz(ctx context.Context, handle func(*kgo.Record), opts ...kgo.Opt) error {
	o := &owners{handle: handle, of: map[int32]*owner{}}
	opts = append(opts, kgo.AutoCommitMarks(), kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(o.start), kgo.OnPartitionsRevoked(o.handOver), kgo.OnPartitionsLost(o.stop))
	return eachPoll(ctx, t.groupOptions(opts...), func(client *kgo.Client, fetches kgo.Fetches) error {
		fetches.EachPartition(o.dispatch)
		client.AllowRebalance()
		return nil
	})
}

// owners are the goroutines of one topic's assigned partitions.
type owners struct {
	handle func(*kgo.Record)

	mu sync.Mutex
	of map[int32]*owner
}

type owner struct {
	polls   chan []*kgo.Record
	running sync.WaitGroup
}

const ownerDepth = 4 // polls that one partition may fall behind

func (o *owners) dispatch(p kgo.FetchTopicPartition) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(p.Records) > 0 {
		o.of[p.Partition].polls <- p.Records
	}
}

func (o *owners) start(_ context.Context, client *kgo.Client, assigned map[string][]int32) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, partitions := range assigned {
		for _, partition := range partitions {
			w := &owner{polls: make(chan []*kgo.Record, ownerDepth)}
			o.of[partition] = w
			w.running.Go(func() {
				for records := range w.polls {
					last := *records[len(records)-1] // The handler may recycle the original.
					for _, r := range records {
						o.handle(r)
					}
					client.MarkCommitRecords(&last)
				}
			})
		}
	}
}

// stop lets the partitions finish what was polled.
func (o *owners) stop(_ context.Context, _ *kgo.Client, gone map[string][]int32) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, partitions := range gone {
		for _, partition := range partitions {
			if w := o.of[partition]; w != nil {
				delete(o.of, partition)
				close(w.polls)
				w.running.Wait()
			}
		}
	}
}

func (o *owners) handOver(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
	// A commit with nothing to hand over would hold up the polls of the partitions that are kept.
	if len(revoked) > 0 {
		o.stop(ctx, client, revoked)
		_ = client.CommitMarkedOffsets(ctx) // A failure costs only repeats.
	}
}
