package main

import (
	"context"
)

const (
	waitP50 metric = "p50 wait ms"
	waitP99 metric = "p99 wait ms"

	meanCall   = (99*callTime + slowTime) / 100
	arrivalGap = 2 * meanCall / workers // half of what the workers can do
)

// steadyArrivals measures from when a record is due to be sent until its handler starts. The
// schedule is fixed beforehand, so a stall cannot hide by holding the producer back. Keys with a
// slow call are left out, since their order obliges them to wait for it.
func steadyArrivals(c consumer) run {
	return func(ctx context.Context, t *trial) error {
		sent, started, err := t.consumeFed(ctx, c, arrivalGap, unevenCost.before(t.tally.addParallel))
		if err != nil {
			return err
		}
		var waits []float64
		slow := keysWith(t.Data, oneInHundred)
		for r := range t.Data.all() {
			if !slow[r.keyNumber] && r.id >= t.warmUp() {
				waits = append(waits, millis(started[r.id].Sub(dueAt(sent[0], r.id, arrivalGap))))
			}
		}
		t.figures[waitP50], t.figures[waitP99] = percentile(waits, 50), percentile(waits, 99)
		return nil
	}
}
