package consume

import (
	"cmp"
	"time"

	"github.com/weir-stream/weir/internal/batch"
	"github.com/weir-stream/weir/internal/partition"
	"github.com/weir-stream/weir/internal/topic"
)

// stuckFrom is how long a commit must stand still with work waiting before it counts as stuck.
const stuckFrom = 100 * time.Millisecond

// Counters count events since the engine was made.
type Counters struct {
	Retries, DeadLetters, CommitFailures, Rebalances, Expired int64
}

// problems are what keeps the engine from working, each until its source recovers.
type problems struct {
	topics, group, start, commit, routes, control error
	forward                                       *job
}

// report sets or clears a problem, and logs it when it is news.
func (e *Engine) report(problem *error, message string, err error) {
	if err != nil && (*problem == nil || (*problem).Error() != err.Error()) {
		e.cfg.Log.Warn(message, "error", err)
	}
	*problem = err
}

// Reason is why a record holds its partition's commit back.
type Reason int

// The reasons, in the order of the public ones.
const (
	NotBlocked Reason = iota
	Queued
	Running
	AwaitingAck
	Retrying
	Forwarding
	Committing
)

// Blocker is the record that holds a partition's commit back.
type Blocker struct {
	Offset   int64
	Failures int
	Reason   Reason
}

// blocked remembers since when a partition's lowest unfinished offset has been the same.
type blocked struct {
	offset int64
	since  time.Time
}

// PartitionStatus is how one partition is doing.
type PartitionStatus struct {
	Committed, DoneAbove, Lag int64
	InFlight                  int
	Paused                    bool
	StuckSince, Oldest        time.Time
	Blocker                   Blocker
	Err                       error
}

// Status is how an engine is doing.
type Status struct {
	Partitions    map[topic.Partition]PartitionStatus
	Counters      Counters
	BufferedBytes int64
	RunningSince  time.Time
	Stopped       bool
	Err           error
}

// Status does no I/O.
func (e *Engine) Status() Status {
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.problems
	s := Status{
		Partitions: make(map[topic.Partition]PartitionStatus, len(e.owned)),
		Counters:   e.counters, BufferedBytes: e.queued + e.output,
		Stopped: e.stopping.Err() != nil, Err: e.err,
	}
	if e.fetcher != nil {
		s.BufferedBytes += e.fetcher.Buffered()
	}
	var fetchErr error
	now := time.Now()
	s.RunningSince = e.sampleCalls(now)
	for tp, o := range e.owned {
		if o.pass != nil {
			var err error
			s.Partitions[tp], err = e.partitionStatus(o, now)
			fetchErr = cmp.Or(fetchErr, err)
		}
	}
	if !s.Stopped {
		if j := p.forward; j != nil && j.phase != over && j.trouble.refusals > 0 {
			p.routes = j.trouble.err
		}
		s.Err = cmp.Or(p.topics, p.group, p.start, p.commit, p.routes, fetchErr, p.control)
	}
	return s
}

func (e *Engine) partitionStatus(o *owned, now time.Time) (_ PartitionStatus, fetchErr error) {
	p := o.pass
	e.observe(o, now)
	ends, fetchErr := p.cursor.Status()
	s := PartitionStatus{Paused: e.pauses.has(o.Partition), InFlight: p.state.Unacked(), Blocker: Blocker{Offset: -1}}
	s.Committed, s.DoneAbove = o.state.Stored()
	if s.Lag = max(ends.Readable-s.Committed, 0); s.Committed < 0 {
		s.Lag = max(ends.Readable-p.state.Lowest(), 0)
	}
	var (
		failing error
		holder  *job // of the oldest unfinished record
	)
	for _, j := range p.jobs {
		if j.phase == running && e.driver.Handler != nil {
			s.InFlight += max(j.startedCount()-int(j.done.Load()), 0)
		}
		if i := countBelow(j.records, o.blocked.offset); i < len(j.records) && j.records[i].Offset == o.blocked.offset {
			holder = j
		}
		if j.trouble != nil && (j == holder || failing == nil) {
			failing = j.trouble.err
		}
	}
	if !o.blocked.since.IsZero() {
		s.Blocker = e.blocker(o, holder)
		// Finished work that waits for the next transaction is not stuck.
		if now.Sub(o.blocked.since) >= stuckFrom && (s.Blocker.Reason != Committing || o.commitErr != nil) {
			s.StuckSince = o.blocked.since
		}
	}
	if oldest := p.oldestUnfinished(); oldest != nil && oldest.Millis >= 0 {
		s.Oldest = time.UnixMilli(oldest.Millis)
	}
	s.Err = cmp.Or(o.commitErr, failing, fetchErr, o.handlerErr)
	return s, fetchErr
}

// oldestUnfinished returns the first record that waits or runs, or nil.
func (p *pass) oldestUnfinished() (oldest *batch.Record) {
	if p.lane != nil {
		oldest = p.lane.Oldest()
	}
	for _, j := range p.jobs {
		if i := countBelow(j.records, p.state.Lowest()); i < len(j.records) && (oldest == nil || j.records[i].Offset < oldest.Offset) {
			oldest = &j.records[i]
		}
	}
	return oldest
}

// blocker describes what holds the commit back, given the job that has the oldest unfinished record, if any.
func (e *Engine) blocker(o *owned, j *job) Blocker {
	p, b := o.pass, Blocker{Offset: o.blocked.offset, Reason: Queued}
	switch {
	case o.commitErr != nil:
		b.Reason = Committing
	case j != nil:
		// A batch waits for the record of it that has been blamed.
		oldest := countBelow(j.records, b.Offset)
		culprit := j.tally.MostFailed(oldest)
		b = Blocker{j.records[culprit].Offset, j.tally.Failures(culprit), e.reason(j, oldest)}
	case p.state.Unacked() > 0 && b.Offset < p.handed:
		b.Reason = AwaitingAck
	case p.state.Awaits(b.Offset):
		b.Reason = Committing
	}
	return b
}

// reason says what the job's record at index i is waiting for.
func (e *Engine) reason(j *job, i int) Reason {
	switch p := j.pass; {
	case j.phase == forwarding, j.phase == backingOff && j.trouble.refusals > 0:
		return Forwarding
	case j.phase == backingOff:
		return Retrying
	case j.phase != running:
		return Queued
	case p.state.Unacked() > 0 && j.records[i].Offset < p.handed:
		return AwaitingAck
	case i < int(j.done.Load()) && e.cfg.Guarantee == partition.ExactlyOnce:
		return Committing
	case i < j.startedCount():
		return Running
	default:
		return Queued
	}
}

// observe samples what holds the commit back, so that no record has to read a clock.
func (e *Engine) observe(o *owned, now time.Time) {
	e.sync(o.pass)
	at := o.pass.state.Lowest()
	if o.commitErr != nil {
		at, _ = o.state.Stored()
	}
	switch {
	case o.pass.state.Pending() == 0 && !o.pass.state.Owes() && o.commitErr == nil:
		o.blocked = blocked{}
	case o.blocked.since.IsZero() || o.blocked.offset != at:
		o.blocked = blocked{at, now}
	}
}
