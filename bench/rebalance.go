package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weir-stream/weir"
)

const (
	keptGap  metric = "longest gap, kept partitions ms"
	movedGap metric = "longest gap, moved partitions ms"

	// At 25,000 records a second, a partition's longest wait for its next one is about 5 ms.
	rebalanceGap = 40 * time.Microsecond
)

// member is a consumer that takes options for its group.
type member func(opts ...kgo.Opt) consumer

func weirMember(opts ...kgo.Opt) consumer {
	return withWeir(weir.ConsumerConfig{Kafka: opts}, driveRun)
}

func franzMember(opts ...kgo.Opt) consumer {
	return func(ctx context.Context, t *trial, h handler) error {
		return t.runFranz(ctx, h.forFranz(false), opts...)
	}
}

// joinAndLeave has a second member come and go while records arrive. The load is live, since a
// backlog would let buffers hide a pause in fetching. A record repeated at a handover fails the run.
func joinAndLeave(kip848 bool, m member) run {
	// Heartbeats are as frequent as scripts/kafka makes those of KIP-848, to keep the run short.
	opts := []kgo.Opt{kgo.HeartbeatInterval(100 * time.Millisecond)}
	if kip848 {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	return func(ctx context.Context, t *trial) error {
		if err := t.readScratch(ctx); err != nil {
			return err
		}
		v := newVisit(t)
		err := t.during(ctx, m(opts...), v.handler(false), func(ctx context.Context) error {
			group, feeding := errgroup.WithContext(ctx)
			group.Go(func() error {
				_, err := t.feed(feeding, rebalanceGap)
				return err
			})
			group.Go(func() error { return v.comeAndGo(feeding, m(opts...)) })
			if err := group.Wait(); err != nil {
				return err
			}
			if err := t.finish(ctx); err != nil || !kip848 {
				return err
			}
			return t.checkKIP848(ctx)
		})
		v.noteGaps()
		return err
	}
}

// visit follows the partitions that go to the second member, and come back.
type visit struct {
	*trial
	started     []time.Time   // by id
	away, moved []atomic.Bool // by partition: the visitor handled its latest record, or any
}

func newVisit(t *trial) *visit {
	n := t.Data.Partitions
	return &visit{t, make([]time.Time, t.Data.Records), make([]atomic.Bool, n), make([]atomic.Bool, n)}
}

func (v *visit) handler(visitor bool) handler {
	return func(partition int32, key, value []byte) {
		v.started[idOf(value)] = time.Now()
		if v.away[partition].Store(visitor); visitor {
			v.moved[partition].Store(true)
		}
		v.tally.add(partition, key, value)
	}
}

func (v *visit) comeAndGo(ctx context.Context, visitor consumer) error {
	if err := v.tally.await(ctx, v.warmUp()); err != nil {
		return err
	}
	err := v.during(ctx, visitor, v.handler(true), func(ctx context.Context) error {
		if err := v.awaitAway(ctx, v.Data.Partitions/2); err != nil {
			return err
		}
		return pause(ctx, settleTime)
	})
	if err != nil {
		return err
	}
	return v.awaitAway(ctx, 0)
}

// awaitAway returns when so many partitions are with the visitor.
func (v *visit) awaitAway(ctx context.Context, want int) error {
	var away int
	err := until(ctx, func() bool {
		ranOut := v.tally.total().count() >= v.Count
		away = 0
		for i := range v.away {
			away += oneIf(v.away[i].Load())
		}
		return away == want || ranOut
	})
	if err == nil && away != want {
		return fmt.Errorf("the records ran out with %d partitions at the second member, not %d: does the group heartbeat every 100 ms?", away, want)
	}
	return err
}

// noteGaps finds the longest times between the calls for a partition, from the join onwards.
func (v *visit) noteGaps() {
	previous := make([]time.Time, v.Data.Partitions)
	for r := range v.Data.all() {
		gap := keptGap
		if v.moved[r.partition].Load() {
			gap = movedGap
		}
		if r.id >= v.warmUp() {
			v.figures[gap] = max(v.figures[gap], millis(v.started[r.id].Sub(previous[r.partition])))
		}
		previous[r.partition] = v.started[r.id]
	}
}

// checkKIP848 is needed because franz-go falls back to the classic protocol without a word.
func (t *trial) checkKIP848(ctx context.Context) error {
	groups, err := t.kafka.DescribeConsumerGroups(ctx, t.Scratch)
	if err != nil || len(groups[t.Scratch].Members) == 0 {
		return errors.Join(errors.New("the group does not use KIP-848"), err)
	}
	return nil
}
