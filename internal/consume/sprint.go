package consume

import (
	"slices"
	"time"

	"github.com/weir-stream/weir/internal/batch"
)

// A handler can be so quick that queueing a record by key costs more than the call. Partition order
// is key order too, so the reader then lends whole stretches, as it does under ByPartition. If such
// a sprint meets a slow or failing call it is cut short, and the rest is queued after all.
const (
	quickCall      = time.Microsecond * slowdown
	sprintPatience = time.Millisecond * slowdown // the longest that a slow call delays other keys
	mostLooks      = 20                          // at a sprint that no worker has taken
	shortestSprint = 8                           // records

	timeEvery   = 16 // records between two timings
	quickEnough = 8  // quick timings before the first sprint
)

// pace is how quick the handler has been.
type pace struct {
	untimed int // records since the last timing
	streak  int // quick timings, less twice the slow ones
}

func (p *pace) quick() bool { return p.streak >= quickEnough }

// due reports whether to time a job of that many records.
func (p *pace) due(records int) bool {
	if p.untimed += records; p.untimed < timeEvery {
		return false
	}
	p.untimed = 0
	return true
}

// note forgives a few slow timings among quick ones, which may be the collector's doing.
func (p *pace) note(took time.Duration, records int) {
	if took < quickCall*time.Duration(records) {
		p.streak = min(p.streak+1, 4*quickEnough)
	} else {
		p.streak = max(p.streak-2, 0)
	}
}

// cutShort is what a sprint had not finished when it was cut.
type cutShort struct {
	records []batch.Record
	started int // how many of them stay with the job
}

// maySprint reports whether the settings allow it.
func (e *Engine) maySprint() bool {
	return e.cfg.Ordering != ByPartition && e.cfg.Key == nil && e.cfg.Limiter == nil && !e.fillsBatches()
}

// wantsSprint leaves room in the queue for all that a cut would pin.
func (r *reader) wantsSprint(records int) bool {
	e := r.e
	return e.pace.quick() && records >= shortestSprint && r.rest.Pinned <= min(e.ownShare()*3/4, e.queueRoom(r.pass))
}

// awaitCalls gives the last running calls a moment to return, so that a sprint can follow.
func (r *reader) awaitCalls() {
	for timeUp := time.After(sprintPatience); len(r.jobs) > 0 && r.intake.Err() == nil; {
		if r.sleep(timeUp) {
			r.impatientUntil = time.Now().Add(100 * sprintPatience)
			return
		}
	}
}

// sprint lends the records to a worker, and watches over the job.
func (r *reader) sprint(records []batch.Record) {
	if len(records) == 0 {
		return
	}
	e := r.e
	r.offer(records).sprinting = true
	e.dispatch(r.pass)
	for looks := 1; r.loan != nil && r.loan.sprinting && r.intake.Err() == nil; looks++ {
		// A job that has not started is most likely waiting for a core, and a cut would not help it.
		if r.sleep(time.After(sprintPatience)) && r.loan != nil && (r.loan.phase == running || looks >= mostLooks) {
			r.loan.cut()
		}
	}
	rest := r.cutShort
	// A pass that has been retired has given its memory back, and would keep any more for good.
	if r.cutShort = (cutShort{}); rest.records != nil && r.intake.Err() == nil {
		r.takeBack(rest)
	}
}

// cut keeps a sprint from starting any more calls, and leaves its other records for the reader.
func (j *job) cut() {
	if !j.sprinting {
		return
	}
	j.sprinting = false
	started := int(j.started.Or(cutOff))
	done := int(j.done.Load())
	j.pass.cutShort = cutShort{slices.Clone(j.records[done:]), started - done}
	j.pass.wakeReader()
}

// takeBack queues the records that a sprint did not start, behind those that it still has.
func (r *reader) takeBack(rest cutShort) {
	e := r.e
	e.charge(r.pass, costOf(rest.records[rest.started:]))
	if !r.detach(rest.records) {
		return
	}
	if j := r.loan; j != nil {
		r.queue(rest.records, 0, rest.started)
		j.items = e.sched.Take(r.lane, j.items) // so that it holds their keys
		// The job's records are still views, so their buffers are now the queue's to pay for.
		r.loan, j.bytes = nil, j.bytes+r.rest.Pinned
		e.charge(r.pass, r.rest.Pinned)
		r.cursor.Forsake()
	}
	r.queue(rest.records, rest.started, len(rest.records))
	e.dispatch(r.pass)
}
