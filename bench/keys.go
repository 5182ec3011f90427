package main

import (
	"context"
	"runtime"
	"slices"
	"time"
)

const (
	ofLimit  metric = "% of the limit"
	bulkRate metric = "records/s until 90% are done"

	workers  = 1024
	callTime = 10 * time.Millisecond
	slowTime = 500 * time.Millisecond
)

// cost says how long a handler waits for a record, as it would for a database.
type cost func(key, value []byte) time.Duration

var (
	evenCost   cost = func(_, _ []byte) time.Duration { return callTime }
	unevenCost cost = func(key, value []byte) time.Duration {
		if oneInHundred(key, value) {
			return slowTime
		}
		return callTime
	}
)

// oneInHundred picks the same records in every run.
func oneInHundred(key, value []byte) bool { return digest(key, value)%100 == 0 }

// before returns a handler that pays the cost and then calls h.
func (c cost) before(h handler) handler {
	return func(partition int32, key, value []byte) {
		time.Sleep(c(key, value))
		h(partition, key, value)
	}
}

// shortest is a time that no schedule can beat: all the work spread evenly over the workers, or
// the work of the busiest key.
func (c cost) shortest(d dataset) time.Duration {
	var all time.Duration
	chains := make([]time.Duration, d.Keys)
	for r := range d.all() {
		all += c(r.key, r.value)
		chains[r.keyNumber] += c(r.key, r.value)
	}
	return max(all/workers, slices.Max(chains))
}

func (c cost) compareWithLimit(t *trial) {
	t.figures[ofLimit] = 100 * c.shortest(t.Data).Seconds() / t.meter.elapsed().Seconds()
}

// drain consumes the whole topic with a handler of this cost.
func (c cost) drain(from consumer) run {
	return func(ctx context.Context, t *trial) error {
		defer c.compareWithLimit(t)
		return t.during(ctx, from, c.before(t.tally.addParallel), func(ctx context.Context) error {
			if err := t.tally.await(ctx, t.Count*9/10); err != nil {
				return err
			}
			t.figures[bulkRate] = float64(t.tally.total().count()) / t.meter.elapsed().Seconds()
			return t.finish(ctx)
		})
	}
}

// computing is a handler that works where the others wait. The steps are fixed, since a spin on the
// clock would do less when it is preempted.
func computing(c consumer) run {
	const steps = 3500 // about 5 µs
	return func(ctx context.Context, t *trial) error {
		return t.during(ctx, c, func(partition int32, key, value []byte) {
			h := uint64(len(value))
			for range steps {
				h = stir(h)
			}
			runtime.KeepAlive(h)
			t.tally.addParallel(partition, key, value)
		}, t.finish)
	}
}

// keysWith marks the keys that have a record which matches.
func keysWith(d dataset, matches func(key, value []byte) bool) []bool {
	marked := make([]bool, d.Keys)
	for r := range d.all() {
		marked[r.keyNumber] = marked[r.keyNumber] || matches(r.key, r.value)
	}
	return marked
}
