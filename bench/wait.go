package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// pollInterval is long enough to cost no CPU worth counting, and short beside a run.
	pollInterval = 4 * time.Millisecond

	// settleTime lets a consumer get back to waiting in a fetch, or to full buffers.
	settleTime = 100 * time.Millisecond
)

// until polls, so that handlers need not signal.
func until(ctx context.Context, done func() bool) error {
	for !done() {
		if err := pause(ctx, pollInterval); err != nil {
			return err
		}
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// gate blocks handlers until it is opened.
type gate struct {
	reached atomic.Bool
	opened  chan struct{}
	open    func()
}

func newGate() *gate {
	g := &gate{opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

func (g *gate) pass() {
	g.reached.Store(true)
	<-g.opened
}

// unlessStopped drops the error of a consumer that has been told to stop.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}
