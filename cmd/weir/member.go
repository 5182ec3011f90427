package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/weir-stream/weir"
)

const (
	catchUpInterval = 100 * time.Millisecond
	closeTimeout    = 10 * time.Second
)

func (f *consumeFlags) consumerConfig(topic string) (weir.ConsumerConfig, error) {
	cfg := f.group
	cfg.Topics, cfg.ReadUncommitted = []string{topic}, f.uncommitted
	startTime, isTime := f.startTime.Time()
	switch byTime := cfg.Start == weir.Timestamp || cfg.Start == weir.UncommittedTimestamp; {
	case cfg.Guarantee == weir.ExactlyOnce:
		return cfg, usagef("stdout cannot join a transaction, so --guarantee cannot be %v", cfg.Guarantee)
	case byTime && !isTime:
		return cfg, usagef("--start %v needs a time in --start-time", cfg.Start)
	case !byTime && f.startTime.text != "":
		return cfg, usagef("--start-time goes with --start %v or %v", weir.UncommittedTimestamp, weir.Timestamp)
	case cfg.Start >= weir.Earliest && cfg.Deployment == "":
		return cfg, usagef("--start %v overrides the group's commits, once for each --deployment: give an id, or use uncommitted-%[1]v", cfg.Start)
	}
	cfg.StartTime = startTime
	if f.limit > 0 {
		cfg.BatchSize = 1 // Under the weaker guarantees, the rest of the last batch would count as done.
	}
	if !f.follow {
		cfg.CommitInterval = catchUpInterval
	}
	return cfg, nil
}

func (a *app) consumeInGroup(ctx context.Context, topic string, p *printer) error {
	cfg, err := p.consumerConfig(topic)
	if err != nil {
		return err
	}
	a.echo(p.startTime)
	if err := a.connect(ctx); err != nil {
		return err
	}
	consumer, err := weir.NewConsumer(a.client, cfg)
	if err != nil {
		return usageError{err}
	}
	streaming, stop := context.WithCancel(ctx)
	defer stop()
	if !p.follow {
		a.giveUpOnOutage(ctx)
		ends, err := a.client.Resolve(ctx, weir.End(), topic)
		if err != nil {
			return err
		}
		// Until the consumer has joined, its start strategy may still move the commits.
		if err := consumer.Join(ctx); err != nil {
			_ = consumer.Close(ctx)
			return err
		}
		go func() {
			a.awaitCaughtUp(streaming, consumer, ends)
			stop()
		}()
	}

	err = p.stream(streaming, consumer)
	if stop(); err != nil || p.out.Flush() != nil || errors.Is(context.Cause(ctx), errOutage) {
		// The last batch will never be acked, or never committed. A Close with no time left does
		// not wait for it, and that is nothing to warn of.
		a.logLevel.Set(slog.LevelError)
		_ = consumer.Close(streaming)
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	if closeErr := consumer.Close(closing); err == nil && closeErr != nil {
		return fmt.Errorf("some records may be printed again: %w", closeErr)
	}
	return err
}

// awaitCaughtUp returns when the group has finished all that was there at the start, or ctx ends.
func (a *app) awaitCaughtUp(ctx context.Context, consumer *weir.Consumer, ends weir.Offsets) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(catchUpInterval):
		}
		commits, err := a.client.CommittedOffsets(ctx, consumer.Config().Group)
		if err == nil && reached(ends, commits, consumer.Status()) {
			return
		}
	}
}

func reached(ends, commits weir.Offsets, status weir.Status) bool {
	for tp, end := range ends {
		commit, committed := commits[tp]
		// At most once, the commit runs ahead of delivery.
		if blocker := status.Partitions[tp].Blocker; !committed || commit < end || blocker.Reason != "" && blocker.Offset < end {
			return false
		}
	}
	return true
}
