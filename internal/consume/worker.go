package consume

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir-stream/weir/internal/partition"
	"github.com/weir-stream/weir/internal/retry"
)

var errGoexit = errors.New("a handler ended its goroutine with runtime.Goexit")

// workers is the pool of goroutines that run jobs. It grows as work calls for it.
type workers struct {
	parked   []chan struct{} // last in, first out, so that few stacks stay warm
	waking   bool            // a worker has been called, and has not yet looked for work
	pullable chan struct{}   // for a stream of all partitions

	pace       pace
	freeJobs   []*job
	takenItems []*item // scratch for startJob
}

// SetConcurrency changes the bound on handler calls; 0 lifts it. Running calls finish.
func (e *Engine) SetConcurrency(n int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.cfg.Concurrency = n
	e.limitWorkers()
}

// Concurrency returns the bound on handler calls.
func (e *Engine) Concurrency() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.cfg.Concurrency
}

func (e *Engine) limitWorkers() {
	if e.driver.Handler == nil {
		return
	}
	e.contended.Store(e.cfg.Ordering == ByPartition && e.cfg.Concurrency > 0 && e.cfg.Concurrency < len(e.owned))
	e.sched.SetLimit(e.cfg.Concurrency)
	e.callWorker()
}

// dispatch sees to it that someone comes for the pass's work.
func (e *Engine) dispatch(p *pass) {
	switch {
	case e.driver.Handler != nil:
		e.callWorker()
	case e.sched.CanStart(p.lane):
		signal(p.owner.pullable)
		signal(e.pullable)
	}
}

// callWorker calls one worker, which calls the next if there is more to do. So slow handlers
// soon have as many as they need.
func (e *Engine) callWorker() {
	if e.waking || e.sched.Next() == nil {
		return
	}
	e.waking = true
	if n := len(e.parked); n > 0 {
		signal(e.parked[n-1])
		e.parked = e.parked[:n-1]
	} else {
		e.spawn(e.work)
	}
}

func (e *Engine) dismissWorkers() {
	for _, wake := range e.parked {
		signal(wake)
	}
	e.parked = nil
}

// work takes the lock itself.
func (e *Engine) work() {
	wake := make(chan struct{}, 1)
	e.mu.Lock()
	defer e.mu.Unlock()
	for {
		e.waking = false
		for l := e.sched.Next(); l != nil; l = e.sched.Next() {
			j := e.startJob(l)
			e.callWorker()
			e.execute(j)
		}
		if e.alive.Err() != nil {
			return
		}
		e.parked = append(e.parked, wake)
		e.unlocked(func() { <-wake })
	}
}

// execute gives up the lock while a started job runs, then deals with the outcome.
func (e *Engine) execute(j *job) {
	var took time.Duration
	err, timed := errGoexit, e.maySprint() && e.pace.due(len(j.records))
	e.mu.Unlock()
	defer func() {
		if e.mu.Lock(); timed {
			e.pace.note(took, j.at)
		}
		e.finish(j, err)
	}()
	if !timed {
		err = e.call(j)
		return
	}
	began := time.Now()
	err = e.call(j)
	took = time.Since(began)
}

// call runs without the lock. It hands the job's records to the handler until one fails or the
// pass closes. This loop is all that a record in partition order pays for its bookkeeping.
func (e *Engine) call(j *job) (err error) {
	defer retry.Recover(&err)
	p, handle := j.pass, e.driver.Handler
	if e.cfg.Guarantee == partition.ExactlyOnce {
		handle = j.callInTransaction
	}
	for j.at < len(j.records) {
		end := j.at + 1
		if e.driver.Batches {
			end = p.owner.refusals.narrow(j.records[:j.tally.Width(len(j.records))])
		}
		if e.cfg.Limiter != nil && !e.passLimiter(p, end-j.at) || !p.open.Load() || e.runCtx.Err() != nil {
			break
		}
		if !j.started.CompareAndSwap(int32(j.at), int32(end)) {
			break // It has been cut off.
		}
		if err := handle(p.owner.ctx, &j.Delivery, j.records[j.at:end]); err != nil {
			return retry.Vet(err)
		}
		j.done.Store(int32(end))
		if j.at = end; e.driver.Batches || e.contended.Load() {
			break
		}
	}
	return nil
}

// passLimiter runs without the lock, and waits once for each record.
func (e *Engine) passLimiter(p *pass, records int) bool {
	for range records {
		if err := e.cfg.Limiter.Wait(p.intake); err != nil {
			if p.intake.Err() == nil {
				e.Stop(fmt.Errorf("limiter: %w", err))
			}
			return false
		}
	}
	return true
}

func (e *Engine) finish(j *job, err error) {
	p := j.pass
	width := j.startedCount() - j.at
	if j.at < len(j.records) {
		j.cut()
	}
	e.stopJob(j)
	if len(j.records) > 0 {
		switch {
		case err == errGoexit || err != nil && width == 0: //nolint:errorlint // It is never wrapped.
			e.stop(err)
		case e.runCtx.Err() != nil:
			e.stop(nil)
		}
	}
	switch {
	case p.state.Fenced():
		e.straggled(j)
		e.endJob(j)
	case err != nil:
		e.failed(j, width, err)
	default:
		e.resumeJob(j)
	}
	e.progressed(p)
}
