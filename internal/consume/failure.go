package consume

import (
	"errors"
	"slices"
	"time"

	"github.com/weir-stream/weir/internal/batch"
	"github.com/weir-stream/weir/internal/deadletter"
	"github.com/weir-stream/weir/internal/outbox"
	"github.com/weir-stream/weir/internal/partition"
	"github.com/weir-stream/weir/internal/retry"
)

// failed decides what follows the failure of a call on the job's first width records.
func (e *Engine) failed(j *job, width int, err error) {
	p, o := j.pass, j.pass.owner
	if errors.Is(err, outbox.ErrNoTransaction) && e.cfg.Guarantee != partition.ExactlyOnce || errors.Is(err, outbox.ErrNotTransactional) {
		e.stop(j.recordError(j.records[0], 1, err)) // It is the program's fault, and would fail every record.
	}
	if e.cfg.Guarantee.DoneWhenHanded() {
		o.handlerErr = err
		e.logFailure("handler failed; this guarantee does not retry", j, 0, err)
		j.records = j.records[width:]
		e.resumeJob(j)
		return
	}
	if e.driver.Handler != nil {
		p.handed = j.records[0].Offset
	}
	if p.intake.Err() != nil {
		// The stop or the handover may be what failed it, so it is left to the next owner.
		e.resumeJob(j)
		return
	}

	culprit := retry.Everyone
	if blame, ok := errors.AsType[*BlameError](err); ok {
		culprit = slices.IndexFunc(j.records[:width], func(r batch.Record) bool { return r.Offset == blame.Offset })
		err = blame.Err
	}
	if j.trouble == nil {
		j.trouble = new(trouble)
	}
	cost := failureCost(err)
	j.bytes += cost - j.trouble.cost
	e.charge(p, cost-j.trouble.cost)
	j.trouble.cost = cost
	j.trouble.err, o.handlerErr = err, err
	verdict := j.tally.Fail(e.cfg.Retry, width, culprit, err)
	if verdict.GiveUp >= 0 {
		e.giveUp(j, verdict.GiveUp, err)
		return
	}
	e.counters.Retries++
	e.logFailure("handler failed; retrying", j, max(culprit, 0), err)
	e.backOff(j, verdict.Wait, e.resumeJob)
}

func (e *Engine) giveUp(j *job, i int, err error) {
	j.trouble.givenUp, j.trouble.cause, j.trouble.refusals = i, err, 0
	failure := j.failure()
	if _, ok := e.cfg.Routes.Next(failure); ok {
		e.forward(j)
		return
	}
	e.stop(j.recordError(failure.Record, failure.Attempts, err))
	e.resumeJob(j)
}

// failure describes the record that the job has given up.
func (j *job) failure() deadletter.Failure {
	i := j.trouble.givenUp
	record := j.records[i]
	return deadletter.Failure{
		Partition: j.Partition, Record: record, Err: j.trouble.cause,
		Attempts: j.tally.Failures(i) + j.earlierAttempts(&record),
	}
}

// backOff goes on with a job after a wait, which takes no worker.
func (e *Engine) backOff(j *job, wait time.Duration, then func(*job)) {
	p := j.pass
	j.phase = backingOff
	j.trouble.timer = e.after(wait, func() {
		if j.phase == backingOff {
			then(j)
			e.dispatch(p)
		}
	})
}

func (e *Engine) logFailure(message string, j *job, i int, err error) {
	attrs := []any{"partition", j.Partition, "offset", j.records[i].Offset, "failures", max(j.tally.Failures(i), 1), "error", err}
	if panicked, ok := errors.AsType[*retry.PanicError](err); ok {
		attrs = append(attrs, "stack", string(panicked.Stack))
	}
	e.cfg.Log.Warn(message, attrs...)
}
