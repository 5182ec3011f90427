package consume

import (
	"fmt"
	"hash/maphash"

	"github.com/weir-stream/weir/internal/batch"
	"github.com/weir-stream/weir/internal/retry"
	"github.com/weir-stream/weir/internal/schedule"
)

// partitionKey chains all of a partition's records.
const partitionKey = 1

// lend makes one job of records that stay where they are, and waits for it to end. When it can,
// the reader is that job's worker too, which spares the records a trip between goroutines.
func (r *reader) lend(records []batch.Record) {
	if len(records) == 0 {
		return
	}
	e := r.e
	r.offer(records)
	if e.driver.Handler != nil && !e.contended.Load() && e.sched.CanStart(r.lane) {
		e.execute(e.startJob(r.lane))
	}
	e.dispatch(r.pass)
	for r.loan != nil && r.intake.Err() == nil {
		r.sleep(nil)
	}
}

func (r *reader) offer(records []batch.Record) *job {
	r.loan = r.e.newJob(r.pass)
	r.loan.records = records
	r.e.sched.Offer(r.lane, r.loan)
	return r.loan
}

// enqueue detaches as many records as there is room for, and queues them by key.
func (r *reader) enqueue(records []batch.Record) {
	e := r.e
	n, room := 0, e.queueRoom(r.pass)
	for left, most := room, min(len(records), r.appetite()); n < most && left > 0; n++ {
		left -= recordCost(&records[n])
	}
	if n == 0 {
		if room <= 0 {
			e.makeRoom(r.pass)
		}
		r.wait(patience)
		return
	}
	records = r.admit(n)
	e.charge(r.pass, costOf(records))
	if len(records) == 0 || !r.detach(records) {
		return
	}
	r.queue(records, 0, len(records))
	if e.fillsBatches() {
		r.batchClock.startWaiting(r.pass, records[len(records)-1].Offset+1)
	}
	e.dispatch(r.pass)
}

// queue adds some of the records that were last detached to the lane.
func (r *reader) queue(detached []batch.Record, from, to int) {
	for i := from; i < to; i++ {
		r.e.sched.Add(r.lane, detached[i].Offset, r.keys[i], &detached[i])
	}
}

// appetite is how many more records the pass should queue. It takes none while it has plenty
// that only lack a worker: a short queue stays in the processor's cache.
func (p *pass) appetite() int {
	e, ready := p.e, p.lane.Ready()
	plenty := max(readSize/4, e.cfg.Concurrency/max(len(e.owned), 1), 2*e.callSize())
	switch {
	case ready >= plenty, ready > 0 && e.pace.quick(): // A sprint needs an empty lane.
		return 0
	case ready > 0 && p.lane.Waiting() >= 4*plenty && !e.fillsBatches():
		return 0
	default:
		return max(plenty, readSize/2)
	}
}

// detach gives up the lock while it readies records for the queue, and reports whether they still may enter it.
func (r *reader) detach(records []batch.Record) bool {
	var err error
	if r.e.unlocked(func() { err = r.copyAndHash(records) }); err != nil {
		r.e.stop(err)
	}
	return err == nil && !r.state.Fenced()
}

// copyAndHash runs without the lock. Keys are known by their hashes: two that collide only take turns.
func (r *reader) copyAndHash(records []batch.Record) (err error) {
	e := r.e
	r.keys = r.keys[:0]
	defer func() {
		if err != nil {
			err = r.owner.recordError(records[len(r.keys)], 1, fmt.Errorf("key function: %w", err))
		}
	}()
	defer retry.Recover(&err)
	for i := range records {
		record, hash := &records[i], uint64(schedule.NoKey)
		if heapSize(record) < r.rest.Pinned { // else its buffer holds little besides
			record.Detach()
		}
		key := record.Key
		if e.cfg.Key != nil {
			key = e.cfg.Key(&r.owner.Origin, record)
		}
		switch {
		case e.cfg.Ordering == ByPartition:
			hash = partitionKey
		case e.cfg.Ordering == ByKey && key != nil:
			hash = maphash.Bytes(e.keySeed, key) | 1
		}
		r.keys = append(r.keys, hash)
	}
	return nil
}

// makeRoom hurries along whatever a reader that cannot admit more is waiting for.
func (e *Engine) makeRoom(p *pass) {
	if p.lane.Waiting() < e.callSize() {
		e.ripen(p, p.state.Frontier())
	}
	if p.state.Unsettled() && p.busy == 0 || e.outputFull() {
		e.commitSoon()
	}
	if p.bytes == 0 && e.queueRoom(p) <= 0 && len(e.starved) < len(e.owned) {
		e.starved = append(e.starved, p)
	}
}
