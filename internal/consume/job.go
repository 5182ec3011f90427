package consume

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir-stream/weir/internal/batch"
	"github.com/weir-stream/weir/internal/partition"
)

// maxFreeJobs bounds the jobs kept for reuse.
const maxFreeJobs = 1024

type phase uint8

const (
	offered    phase = iota // in its lane, ready to start
	running                 // with a worker or a stream
	backingOff              // waiting for a timer
	forwarding              // one of its records is on its way to another topic
	over
)

// job is records of one pass that stay together until each is settled: a stretch of a partition,
// a batch, or one record. It keeps their keys until then.
type job struct {
	Delivery
	pass      *pass
	records   []batch.Record // those not yet settled; fixed while the job runs, even if it is cut
	items     []*item
	storage   []batch.Record // for records that are not lent; kept when the job is reused
	bytes     int64
	index     int // in pass.jobs
	phase     phase
	sprinting bool // it is a sprint that has not been cut

	// A running job's progress through its records, written without the lock.
	started, done atomic.Int32 // started may have the bit cutOff
	synced        int          // how much of it the ledger has

	sample   sample
	returned atomic.Bool // its ExactlyOnce handler has returned, and it waits for Kafka

	trouble *trouble // nil until something fails
}

// cutOff keeps a job from starting another call.
const cutOff = 1 << 30

func (j *job) startedCount() int { return int(j.started.Load() &^ cutOff) }

// trouble is the part of a job that only failures need.
type trouble struct {
	err      error
	cost     int64 // the part of the job's bytes that the failure takes
	timer    *time.Timer
	givenUp  int // while forwarding: the index of that record
	cause    error
	refusals int // of the copy
}

func (e *Engine) newJob(p *pass) *job {
	var j *job
	if n := len(e.freeJobs); n > 0 {
		j, e.freeJobs = e.freeJobs[n-1], e.freeJobs[:n-1]
	} else {
		j = new(job)
	}
	j.pass, j.Origin, j.phase, j.index = p, &p.owner.Origin, offered, len(p.jobs)
	p.jobs = append(p.jobs, j)
	return j
}

// startJob takes a worker's place for the lane's next job, or makes one of its next records.
func (e *Engine) startJob(l *lane) *job {
	p := l.Owner
	j, items := e.sched.Start(l, e.takenItems)
	if e.takenItems = items; j == nil {
		j = e.newJob(p)
		j.items = append(j.items, items...)
		for _, item := range items {
			j.storage = append(j.storage, item.Record)
		}
		j.records, j.bytes = j.storage, costOf(j.storage)
		clear(items)
		if p.readerWait && p.appetite() > 0 {
			p.wakeReader()
		}
	}
	j.phase, j.HighWatermark = running, p.highWatermark
	if e.driver.Handler != nil {
		p.busy++
	}
	return j
}

// stopJob gives the worker's place back, and drops the records that are done.
func (e *Engine) stopJob(j *job) {
	p := j.pass
	e.syncJob(j)
	e.sched.End(p.lane)
	if e.driver.Handler != nil {
		p.busy--
	}
	if started := j.started.Swap(0); started&cutOff != 0 {
		j.records = j.records[:started&^cutOff]
	}
	j.tally.Settle(0, j.at)
	j.records, j.at, j.synced, j.sample.started = j.records[j.at:], 0, 0, 0
	j.done.Store(0)
}

// resumeJob has the rest of a job's records run as soon as they may.
func (e *Engine) resumeJob(j *job) {
	if len(j.records) == 0 || j.pass.state.Fenced() {
		e.endJob(j)
		return
	}
	j.phase = offered
	e.sched.Offer(j.pass.lane, j)
}

// settleRecord takes one record out of a job that is not running.
func (j *job) settleRecord(i int) {
	j.records = slices.Delete(j.records, i, i+1)
	j.tally.Settle(i, i+1)
}

func (e *Engine) endJob(j *job) {
	p := j.pass
	last := len(p.jobs) - 1
	p.jobs[j.index], p.jobs[last].index = p.jobs[last], j.index
	p.jobs[last] = nil
	p.jobs = p.jobs[:last]
	j.phase = over

	if !p.state.Fenced() {
		e.sched.Release(p.lane, j.items)
		e.charge(p, -j.bytes)
	}
	if p.loan == j {
		if p.loan = nil; p.readerGone {
			p.cursor.Close()
		}
	}
	if p.readerWait && (p.state.Fenced() || p.appetite() > 0) {
		p.wakeReader()
	}
	switch {
	case j.trouble != nil: // A timer or a forwarder may still refer to it.
		if j.trouble.timer != nil {
			j.trouble.timer.Stop()
		}
	case len(e.freeJobs) < maxFreeJobs && cap(j.items) <= 1:
		clear(j.items)
		clear(j.storage)
		*j = job{items: j.items[:0], storage: j.storage[:0]}
		e.freeJobs = append(e.freeJobs, j)
	}
}

func (p *pass) wakeReader() {
	p.readerWait = false
	signal(p.wake)
}

// sync brings a pass's state up to date with its running jobs.
func (e *Engine) sync(p *pass) {
	for _, j := range p.jobs {
		if j.phase == running {
			e.syncJob(j)
		}
	}
}

// syncFinally is the last sync of a pass. A worker may have found the pass open and not yet said
// that it has started, and AtMostOnce must not give that call's records back.
func (e *Engine) syncFinally(p *pass) {
	p.open.Store(false)
	for _, j := range p.jobs {
		if j.phase != running {
			continue
		}
		done := int(j.done.Load())
		if e.syncJob(j); e.cfg.Guarantee == partition.AtMostOnce && e.driver.Handler != nil && !p.owner.abandoned {
			p.state.Done(j.records[done:min(done+e.callSize(), len(j.records))])
		}
	}
}

func (e *Engine) syncJob(j *job) {
	p, started, done := j.pass, j.startedCount(), int(j.done.Load())
	if e.cfg.Guarantee.DoneWhenHanded() {
		done = started
	}
	if started > 0 {
		p.handed = j.records[started-1].Offset + 1
	}
	// Under ExactlyOnce, records are done when their transaction commits.
	if done > j.synced && !p.owner.abandoned && e.cfg.Guarantee != partition.ExactlyOnce {
		p.state.Done(j.records[j.synced:done])
		j.synced = done
	}
}

// progressed tells those who wait for a partition that it has moved on.
func (e *Engine) progressed(p *pass) {
	o := p.owner
	if o.draining || o.goal <= p.state.Frontier() && o.goal <= p.state.Lowest() {
		e.notify()
	}
}

// after runs f, with the lock, once d has passed.
func (e *Engine) after(d time.Duration, f func()) *time.Timer {
	return time.AfterFunc(d, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		f()
	})
}
