package fetch

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir-stream/weir/internal/topic"
)

const (
	// A response that serves one partition can be lent without a copy. That is worth a round trip
	// per partition only if the broker is near and the partition's part is large.
	nearRoundTrip = 5 * time.Millisecond
	worthOwnFetch = 256 << 10

	// Beyond this, a fetch from a near broker saves no time, and only falls out of the cache.
	largestNearFetch = 1 << 20

	// Reconnecting beats sitting out a long poll only if at least this much of it is left.
	worthInterrupting = 10 * time.Millisecond
)

// broker fetches from one broker for the cursors that it has now. Fetcher.mu guards its fields,
// but for the session, which belongs to its goroutine.
type broker struct {
	f       *Fetcher
	id      int32
	wake    chan struct{}
	cursors map[topic.Partition]*Cursor
	session session

	shortOfMemory bool
	cancelPoll    context.CancelFunc // set while a fetch that expects no data is in flight
	pollEnds      time.Time
	hurriedUntil  time.Time
	racklessUntil time.Time
}

// target is a cursor as it stood when a request was made for it.
type target struct {
	cursor   *Cursor
	moves    uint64
	offset   int64
	epoch    int32 // the leader's
	maxBytes int32
	isNew    bool // no broker has answered for it yet
}

func (c *Cursor) target() target {
	return target{cursor: c, moves: c.moves, offset: c.offset, epoch: c.leader.Epoch, isNew: c.ends.Readable < 0}
}

func (t target) stale() bool { return t.moves != t.cursor.moves }

// plan is one fetch.
type plan struct {
	targets  []target
	bytes    int64 // the response's limit
	reserved int64 // of the raw pool
	idle     bool  // it expects no data
	wait     time.Duration
	rack     string
}

func (b *broker) run() {
	f := b.f
	for f.ctx.Err() == nil {
		f.logWarning()
		if b.checkEpochs() || b.locate() {
			continue
		}
		b.refreshEnds()
		if b.fetchOnce() {
			continue
		}
		select {
		case <-b.wake:
		case <-time.After(endsMaxAge):
		case <-f.ctx.Done():
		}
	}
}

// fetchOnce reports false if there was nothing to fetch.
func (b *broker) fetchOnce() bool {
	ctx, cancel := context.WithCancel(b.f.ctx)
	defer cancel()
	b.f.mu.Lock()
	p := b.plan(time.Now(), cancel)
	b.f.mu.Unlock()
	if len(p.targets) > 0 {
		b.fetch(ctx, p)
	}
	return len(p.targets) > 0
}

func (b *broker) plan(now time.Time, cancel context.CancelFunc) plan {
	budget := &b.f.budget
	p := plan{bytes: budget.requestBytes(len(b.f.brokers)), wait: b.f.maxWait}
	share := min(budget.partitionBytes(len(b.f.cursors)), p.bytes)
	if share >= worthOwnFetch && b.f.cluster.RoundTrip() < nearRoundTrip {
		share = min(share, largestNearFetch)
		p.bytes = share
	}
	if b.f.minBytes <= 1 {
		// The first record ends a poll anyway, and each poll costs more with each partition.
		p.wait *= time.Duration(min(1+len(b.cursors)/1000, 4))
	}
	if now.Before(b.hurriedUntil) {
		p.wait = time.Millisecond
	}
	if now.After(b.racklessUntil) {
		p.rack = b.f.rack
	}
	admitted, readAhead := budget.admitsFetch(p.bytes), budget.admitsReadAhead(p.bytes)
	b.shortOfMemory = !admitted || !readAhead

	for _, c := range b.cursors {
		switch {
		case c.offset >= c.until:
		case c.outOfRange || c.history.needsCheck(c.leader.Epoch):
			signal(b.wake) // It came since run last looked.
			p.wait = time.Millisecond
		case c.waiting && admitted, readAhead && !c.parked && c.queued < share/2:
			t := c.target()
			t.maxBytes = int32(max(share, c.largest))
			p.targets = append(p.targets, t)
			if c.heldSince = (time.Time{}); t.isNew {
				p.wait = time.Millisecond
			}
		default:
			// It misses this fetch, so idle neighbours must not keep the fetch open for long.
			// The longer it has been held back, the less likely it is to need the next one.
			if c.heldSince.IsZero() {
				c.heldSince = now
			}
			p.wait = min(p.wait, max(now.Sub(c.heldSince)/2, time.Millisecond))
		}
	}
	if len(p.targets) == 0 {
		return p
	}
	// Brokers fill a response in order, and only the first partition may exceed its limit.
	slices.SortFunc(p.targets, func(x, y target) int { return cmp.Compare(x.cursor.served, y.cursor.served) })
	if b.reserve(&p); p.idle {
		b.cancelPoll, b.pollEnds = cancel, now.Add(p.wait)
	}
	return p
}

// reserve allows for a first batch that is known to be larger than the response's limit. That may
// overfill the pool, which then admits no other fetch.
func (b *broker) reserve(p *plan) {
	budget := &b.f.budget
	p.reserved, p.idle = p.bytes, true
	for _, t := range p.targets {
		if t.cursor.ends.Readable > t.offset {
			p.reserved, p.idle = max(p.reserved, t.cursor.largest), false
		}
	}
	if budget.raw.used += p.reserved; p.idle {
		budget.polled += p.reserved
	}
	b.f.headroom.giveWay(budget)
}

func (b *broker) unreserve(p *plan) {
	if b.f.freeRaw(p.reserved); p.idle {
		b.f.budget.polled -= p.reserved
	}
}

// interrupt has the broker plan again. Cancelling a fetch closes its connection, so only a long
// poll that expects no data is cancelled.
func (b *broker) interrupt() {
	signal(b.wake)
	if b.cancelPoll != nil && time.Until(b.pollEnds) > worthInterrupting {
		b.cancelPoll()
		b.cancelPoll = nil
	}
}

// hurry reconnects while a seek is still being resolved, and keeps polls short until it comes.
func (b *broker) hurry() {
	b.hurriedUntil = time.Now().Add(10 * worthInterrupting)
	b.interrupt()
}
