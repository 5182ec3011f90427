package main

import (
	"context"
	"hash/maphash"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"
)

const (
	lanesPoll   = 50_000  // records at most in a poll
	lanesWindow = 500_000 // records at most between a poll and its commit: about Weir's 64 MiB
	lanesDepth  = 256     // polls that one lane may fall behind
)

// lanes is key order as one writes it by hand: keys are hashed to goroutines. A lane gets its
// share of a poll in one send, polling runs ahead of slow lanes, and a poll is marked for commit
// when it and all before it have finished.
type lanes struct {
	pooled bool
	seed   maphash.Seed
	queues [workers]chan share
	polls  chan *poll
	window *semaphore.Weighted
}

type poll struct {
	fetches kgo.Fetches
	shares  sync.WaitGroup
}

type share struct {
	of      *poll
	records []*kgo.Record
}

func franzLanes(pooled bool) consumer {
	return func(ctx context.Context, t *trial, h handler) error {
		l := &lanes{pooled: pooled, seed: maphash.MakeSeed(), polls: make(chan *poll, 1<<14), window: semaphore.NewWeighted(lanesWindow)}
		client, err := kgo.NewClient(append(t.poolOptions(pooled),
			t.groupOptions(kgo.AutoCommitMarks(), kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsRevoked(l.handOver))...)...)
		if err != nil {
			return err
		}
		defer client.CloseAllowingRebalance()

		var running sync.WaitGroup
		defer running.Wait()
		defer l.close()
		for i := range l.queues {
			l.queues[i] = make(chan share, lanesDepth)
			running.Go(func() { work(l.queues[i], h) })
		}
		running.Go(func() { l.mark(client) })
		return unlessStopped(ctx, l.poll(ctx, client))
	}
}

func (l *lanes) poll(ctx context.Context, client *kgo.Client) error {
	for {
		fetches := client.PollRecords(ctx, lanesPoll)
		if err := fetches.Err(); err != nil {
			return err
		}
		if err := l.window.Acquire(ctx, int64(fetches.NumRecords())); err != nil {
			return err
		}
		l.dispatch(&poll{fetches: fetches})
		client.AllowRebalance()
	}
}

func (l *lanes) dispatch(p *poll) {
	var shares [workers][]*kgo.Record
	room := p.fetches.NumRecords() * 3 / 2 / workers
	for r := range p.fetches.RecordsAll() {
		s := &shares[maphash.Bytes(l.seed, r.Key)%workers]
		if *s == nil {
			*s = make([]*kgo.Record, 0, room)
		}
		*s = append(*s, r)
	}
	for i, records := range &shares {
		if len(records) > 0 {
			p.shares.Add(1)
			l.queues[i] <- share{p, records}
		}
	}
	l.polls <- p
}

func work(queue <-chan share, h handler) {
	for s := range queue {
		for _, r := range s.records {
			h(r.Partition, r.Key, r.Value)
		}
		s.of.shares.Done()
	}
}

func (l *lanes) mark(client *kgo.Client) {
	for p := range l.polls {
		p.shares.Wait()
		p.fetches.EachPartition(func(part kgo.FetchTopicPartition) {
			if n := len(part.Records); n > 0 {
				client.MarkCommitRecords(part.Records[n-1])
			}
		})
		if l.pooled {
			p.fetches.EachRecord((*kgo.Record).Recycle)
		}
		l.window.Release(int64(p.fetches.NumRecords()))
	}
}

// handOver finishes and commits all that was polled before another member gets a partition.
func (l *lanes) handOver(ctx context.Context, client *kgo.Client, _ map[string][]int32) {
	if l.window.Acquire(ctx, lanesWindow) == nil {
		defer l.window.Release(lanesWindow)
		_ = client.CommitMarkedOffsets(ctx) // A failure costs only repeats.
	}
}

func (l *lanes) close() {
	for _, queue := range &l.queues {
		close(queue)
	}
	close(l.polls)
}
