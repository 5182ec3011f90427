package consume

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir-stream/weir/internal/retry"
	"github.com/weir-stream/weir/internal/topic"
)

// housekeepInterval is how often partitions are looked at for idleness and for a stuck commit.
const housekeepInterval = 250 * time.Millisecond

var errCallbackGoexit = errors.New("it ended its goroutine with runtime.Goexit")

// callbacks makes the user's callbacks run one at a time.
type callbacks struct {
	cancel   context.CancelFunc // of the one that is running
	idleOwed bool               // OnIdle is running, or waiting for its turn
}

func (m *Member) awaitTurn() bool {
	return m.await(m.alive, func() bool { return m.callbacks.cancel == nil })
}

// callBack runs user code without the lock, in the turn that the caller has waited for.
// It has a goroutine of its own, since a t.Fatal in it must not end one of the group's.
func (m *Member) callBack(f func(context.Context) error) error {
	ctx, cancel := context.WithCancel(m.values)
	m.callbacks.cancel = cancel
	result := make(chan error, 1)
	go func() {
		err := errCallbackGoexit
		defer func() { result <- err }()
		defer retry.Recover(&err)
		err = f(ctx)
	}()
	var err error
	m.unlocked(func() { err = <-result })
	cancel()
	m.callbacks.cancel = nil
	m.notify()
	return err
}

// cancelCallback cancels the running callback if it is about any of the partitions.
func (m *Member) cancelCallback(partitions []*owned) {
	if slices.ContainsFunc(partitions, func(o *owned) bool { return o.inCallback }) {
		m.callbacks.cancel()
	}
}

// consult shows held partitions to a callback that may seek them, and then lets them deliver.
func (m *Member) consult(name string, callback func(context.Context, topic.Offsets) error, partitions []*owned) {
	for m.awaitTurn() && m.stopping.Err() == nil {
		if partitions = slices.DeleteFunc(partitions, isLeaving); len(partitions) == 0 {
			return
		}
		positions := make(topic.Offsets, len(partitions))
		for _, o := range partitions {
			positions[o.Partition], o.inCallback, o.announced = m.current(o), true, true
		}
		var err error
		if callback != nil {
			err = m.callBack(func(ctx context.Context) error { return callback(ctx, positions) })
		}
		for _, o := range partitions {
			o.inCallback, o.held, o.idleFrom = false, err != nil, time.Now()
			m.regate(o)
		}
		if m.notify(); err == nil {
			return
		}
		// A revocation fails a Seek of all the partitions, so those that stay are shown again.
		if !slices.ContainsFunc(partitions, isLeaving) {
			m.stop(fmt.Errorf("%s: %w", name, err))
		}
	}
}

// announceRevoked calls OnRevoked for the partitions that the user has been told of,
// and reports whether it did.
func (m *Member) announceRevoked(partitions []*owned, lost bool) bool {
	isAnnounced := func(o *owned) bool { return o.announced }
	if m.group.OnRevoked == nil || !slices.ContainsFunc(partitions, isAnnounced) || !m.awaitTurn() {
		return false
	}
	var revoked []*owned
	for _, o := range partitions {
		if o.announced {
			revoked, o.announced = append(revoked, o), false
		}
	}
	if len(revoked) == 0 {
		return false
	}
	err := m.callBack(func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, max(m.cfg.DrainTimeout, commitPatience))
		defer cancel()
		m.group.OnRevoked(ctx, partitionsOf(revoked), lost)
		return nil
	})
	if err != nil {
		m.stop(fmt.Errorf("OnRevoked: %w", err))
	}
	return true
}

// housekeep takes the lock itself.
func (m *Member) housekeep() {
	interval := housekeepInterval
	if m.group.OnIdle != nil {
		interval = min(interval, max(m.group.IdleAfter/4, time.Millisecond))
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-m.stopping.Done():
			return
		case now := <-ticker.C:
			m.mu.Lock()
			m.lookAround(now)
			ticker.Reset(interval * time.Duration(min(1+len(m.owned)/1000, 4))) // A look costs more with each partition.
			m.mu.Unlock()
		}
	}
}

func (m *Member) lookAround(now time.Time) {
	var idle []*owned
	for _, o := range m.owned {
		if !o.opened || o.draining {
			continue
		}
		m.observe(o, now)
		if p := o.pass; p.sawRecords || o.held || m.sched == nil || p.state.Pending() > 0 || !m.idle(o) {
			p.sawRecords, o.idleFrom = false, now
		} else if now.Sub(o.idleFrom) >= m.group.IdleAfter && m.group.OnIdle != nil && !m.callbacks.idleOwed {
			idle = append(idle, o)
		}
	}
	m.sampleCalls(now)
	m.refreshCommits(now)
	if g, s := m.membership.Generation(), m.State(); m.joined && m.opening == 0 && (g.ID != s.Generation || g.MemberID != s.MemberID) {
		m.publish() // KIP-848 moves the epoch without an event.
	}
	if len(idle) == 0 {
		return
	}
	for _, o := range idle {
		o.held = true
		m.regate(o)
	}
	m.callbacks.idleOwed = true
	m.spawn(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.consult("OnIdle", m.group.OnIdle, idle)
		m.callbacks.idleOwed = false
	})
}
