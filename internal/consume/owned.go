package consume

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir-stream/weir/internal/fetch"
	"github.com/weir-stream/weir/internal/ledger"
	"github.com/weir-stream/weir/internal/partition"
	"github.com/weir-stream/weir/internal/topic"
)

// owned is a partition from its assignment until its handover.
type owned struct {
	Origin
	topicID topic.ID
	until   int64                // the end of a range
	goal    int64                // a range waits for all below it to be done
	state   *partition.Partition // nil until its start is known
	pass    *pass                // likewise

	// The context of its handlers, made when delivery first opens.
	ctx    context.Context
	cancel context.CancelFunc

	held       bool // for its start commit, or a callback
	inCallback bool
	opened     bool // its start is stored
	announced  bool // OnAssigned has been told of it
	draining   bool
	abandoned  bool // its handlers have been cancelled, and their results no longer count
	gone       bool

	pullable chan struct{}
	refusals refusals
	storedAt time.Time
	idleFrom time.Time
	blocked  blocked

	commitErr, handlerErr error
}

// pass is the running side of a partition.Pass: its cursor, its reader and its jobs.
type pass struct {
	e      *Engine
	owner  *owned
	state  *partition.Pass
	cursor *fetch.Cursor
	lane   *lane // nil until there is a driver

	open   atomic.Bool     // records may start; handlers' loops read it without the lock
	intake context.Context // ends when no record will start again
	halt   context.CancelFunc
	wake   chan struct{} // for its reader

	jobs       []*job   // every job that is not over
	busy       int      // those of them that a drain waits for
	loan       *job     // the one whose records are still the cursor's
	cutShort   cutShort // of the loan, until the reader takes it back
	bytes      int64    // of the queue's share
	readerWait bool
	readerGone bool
	sawRecords bool // since the last look for idleness

	handed        int64 // the offset after the last record handed over
	highWatermark int64
	aborted       error // why, if an aborted transaction ended it
}

func (e *Engine) own(tp topic.Partition) *owned {
	o := &owned{
		Origin: Origin{Partition: tp, retryTopic: e.cfg.Routes.IsRetryTopic(tp.Topic)},
		until:  math.MaxInt64, goal: math.MaxInt64, pullable: make(chan struct{}, 1),
	}
	e.owned[tp] = o
	e.limitWorkers()
	return o
}

// begin sets a partition's start, and starts fetching there.
func (e *Engine) begin(o *owned, id topic.ID, from ledger.Checkpoint, lineage ledger.Lineage) {
	o.topicID, o.state = id, partition.New(e.cfg.Rules, from, lineage)
	e.renew(o)
}

// renew retires the running pass, if any, and starts the one that the partition's state now has.
func (e *Engine) renew(o *owned) {
	if o.pass != nil {
		e.retire(o.pass)
	}
	from := o.state.Start()
	reached, epoch := from.Top()
	p := &pass{e: e, owner: o, state: o.state.Pass(), wake: make(chan struct{}, 1), handed: from.Offset}
	p.intake, p.halt = context.WithCancel(e.stopping)
	p.cursor = e.fetcher.Open(fetch.Start{
		Partition: o.Partition, TopicID: o.topicID, Offset: from.Offset, Until: o.until, Reached: reached, Epoch: epoch,
		Failed: func(err error) {
			e.mu.Lock()
			defer e.mu.Unlock()
			e.fetchFailed(p, err)
		},
	})
	o.pass, o.idleFrom, o.blocked, o.handlerErr = p, time.Now(), blocked{}, nil
	e.regate(o)
	e.spawn(func() { e.read(p, from.Offset) })
}

// retire ends a pass whose state has been fenced. Its running handlers go on, and keep the
// partition's next pass from opening until they return.
func (e *Engine) retire(p *pass) {
	p.open.Store(false)
	p.halt()
	p.cursor.Stop()
	if p.lane != nil {
		e.sched.Discard(p.lane)
	}
	for _, j := range slices.Backward(p.jobs) { // endJob moves the last job into the gap
		switch {
		case j.phase != running:
			e.endJob(j)
		case e.driver.Handler != nil:
			e.stragglers[j.Partition] = append(e.stragglers[j.Partition], j)
		}
	}
	e.charge(p, -p.bytes)
	e.notify()
}

// regate opens or closes a partition for delivery, whichever its circumstances call for.
func (e *Engine) regate(o *owned) {
	p := o.pass
	if p == nil || e.sched == nil || o.gone {
		return
	}
	if o.draining {
		p.halt()
		p.cursor.Stop()
	}
	if o.ctx == nil {
		o.ctx, o.cancel = context.WithCancel(e.mark(context.WithoutCancel(e.runCtx)))
	}
	if p.lane == nil {
		p.lane = e.sched.NewLane(p, e.fillsBatches())
	}
	open := p.intake.Err() == nil && !o.held && !e.pauses.has(o.Partition) && e.stragglers[o.Partition] == nil
	p.open.Store(open)
	e.sched.Hold(p.lane, !open)
	signal(p.wake)
	e.dispatch(p)
}

func (e *Engine) fillsBatches() bool { return e.driver.Batches && e.cfg.BatchWait > 0 }

// idle reports whether nothing of the partition is with the user.
func (e *Engine) idle(o *owned) bool {
	if o.pass == nil || o.gone {
		return true
	}
	return !o.inCallback && o.pass.busy == 0 && o.pass.state.Unacked() == 0 && e.stragglers[o.Partition] == nil
}

// abandon cancels a partition's handlers.
func (e *Engine) abandon(o *owned) {
	if o.pass != nil {
		e.syncFinally(o.pass)
	}
	if o.abandoned = true; o.cancel != nil {
		o.cancel()
	}
}

// disown ends a partition, and commits nothing more for it.
func (e *Engine) disown(o *owned) {
	if o.gone {
		return
	}
	e.abandon(o)
	if o.draining, o.gone = true, true; o.pass != nil {
		e.dropWork(o.state.End())
		e.retire(o.pass)
	}
	delete(e.owned, o.Partition)
	e.limitWorkers()
	e.notify()
}

func (e *Engine) fetchFailed(p *pass, err error) {
	// What a transaction in flight holds is neither done nor undone yet.
	e.await(e.alive, func() bool { return !p.state.InCommit() || p.state.Fenced() })
	o := p.owner
	if p.state.Fenced() {
		return
	}
	// A bounded range has promised records that are now gone.
	if truncated, ok := errors.AsType[*fetch.TruncatedError](err); ok && o.until == math.MaxInt64 {
		e.cfg.Log.Warn("the log was truncated; going on from where it diverges", "partition", o.Partition, "offset", truncated.At)
		e.syncFinally(p)
		e.dropWork(o.state.Truncate(truncated.At))
		if o.refusals.forget(); o.goal != math.MaxInt64 {
			o.goal = min(o.goal, truncated.At)
		}
		e.renew(o)
		signal(e.kick)
		return
	}
	if recreated, ok := errors.AsType[*fetch.RecreatedError](err); ok {
		e.topicRecreated(recreated.Topic)
		return
	}
	e.stop(err)
}

// topicRecreated stops the engine, and first sees to it that the old offsets are not committed.
func (e *Engine) topicRecreated(name string) {
	for tp, o := range e.owned {
		if tp.Topic == name {
			e.disown(o)
			e.vanished = append(e.vanished, o)
		}
	}
	e.stop(&fetch.RecreatedError{Topic: name})
}
