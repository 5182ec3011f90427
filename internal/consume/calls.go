package consume

import (
	"slices"
	"time"
)

// sample is a job's progress as it was last seen. Sampling spares each record a look at the clock.
type sample struct {
	started int
	since   time.Time // the first look that saw that progress
}

// sampleCalls returns when the oldest handler call that has not returned was first seen, or zero.
func (e *Engine) sampleCalls(now time.Time) (oldest time.Time) {
	look := func(jobs []*job) {
		for _, j := range jobs {
			started := j.startedCount()
			if started <= int(j.done.Load()) || j.returned.Load() {
				continue
			}
			if started != j.sample.started {
				j.sample = sample{started, now}
			}
			if oldest.IsZero() || j.sample.since.Before(oldest) {
				oldest = j.sample.since
			}
		}
	}
	for _, o := range e.owned {
		if o.pass != nil {
			look(o.pass.jobs)
		}
	}
	for _, jobs := range e.stragglers {
		look(jobs)
	}
	return oldest
}

// straggled notes that a handler from before a seek or a handover has returned.
func (e *Engine) straggled(j *job) {
	tp := j.Partition
	if e.stragglers[tp] = slices.DeleteFunc(e.stragglers[tp], func(other *job) bool { return other == j }); len(e.stragglers[tp]) > 0 {
		return
	}
	delete(e.stragglers, tp)
	if o := e.owned[tp]; o != nil {
		e.regate(o)
	}
	e.notify()
}
