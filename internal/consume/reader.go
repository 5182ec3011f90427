package consume

import (
	"slices"
	"sort"
	"time"

	"github.com/weir-stream/weir/internal/batch"
	"github.com/weir-stream/weir/internal/deadletter"
	"github.com/weir-stream/weir/internal/fetch"
	"github.com/weir-stream/weir/internal/partition"
)

const (
	// readSize is how many records a reader takes at once for a handler of single records.
	readSize = 512

	// patience is how long a reader that cannot deliver keeps fetched bytes when memory is short.
	patience = 250 * time.Millisecond

	// parkAbove is the longest that a retry topic's reader keeps bytes that are not yet due.
	parkAbove = time.Second
)

// reader is the goroutine that moves one pass's records from its cursor into jobs.
type reader struct {
	*pass
	rest fetch.Read // the part of the last read that is not yet admitted
	keys []uint64

	stalledAt      time.Time // when it first had to wait with that read in hand
	parked         bool      // it holds no fetched bytes
	impatientUntil time.Time // until then, it does not wait for calls in order to sprint
	batchClock     batchClock
	claimed        partition.Ticket
}

// read takes the lock itself.
func (e *Engine) read(p *pass, from int64) {
	r := reader{pass: p}
	r.rest.Next = from
	e.mu.Lock()
	defer e.mu.Unlock()
	defer func() {
		r.batchClock.stop()
		if p.readerGone = true; p.loan == nil {
			p.cursor.Close()
		}
	}()
	for p.intake.Err() == nil {
		switch {
		case !p.open.Load():
			r.wait(patience)
		case len(r.rest.Records) > 0:
			r.deliver()
		case r.rest.Next >= p.owner.until:
			return
		case r.parked && !r.worthFetching():
			r.wait(patience)
		default:
			r.fill()
		}
	}
}

// worthFetching reports whether a parked reader could admit a fair part of what it gave up.
func (r *reader) worthFetching() bool {
	e, next := r.e, r.rest.Next
	hasRoom := e.queueRoom(r.pass) > min(r.bytes, e.ownShare())/4 ||
		r.bytes == 0 && e.cfg.Ordering == ByPartition && !e.fillsBatches() && r.cursor.CouldLend()
	return hasRoom && r.state.Horizon(next) > next && !e.outputFull() && r.appetite() > 0
}

func (r *reader) fill() {
	e, o := r.e, r.owner
	r.parked, r.stalledAt = false, time.Time{}
	var err error
	size := readSize
	if e.driver.Batches {
		size = e.cfg.BatchSize
	}
	e.unlocked(func() { r.rest, err = r.cursor.Read(r.intake, size) })
	if err != nil {
		if r.intake.Err() == nil {
			e.stop(err)
		}
		return
	}
	if r.rest.Expired > 0 {
		e.counters.Expired += r.rest.Expired
		e.cfg.Log.Warn("retention removed records before they were read; going on from the start of the log",
			"partition", o.Partition, "lost", r.rest.Expired, "offset", r.rest.Next)
	}
	r.rest.Records = r.rest.Records[:countBelow(r.rest.Records, o.until)]
	r.rest.Next = min(r.rest.Next, o.until)
	r.highWatermark = max(r.highWatermark, r.rest.HighWatermark)
	if len(r.rest.Records) == 0 {
		r.admit(0)
	}
}

func countBelow(records []batch.Record, offset int64) int {
	return sort.Search(len(records), func(i int) bool { return records[i].Offset >= offset })
}

// deliver admits as many of the records in hand as it may, or waits until that could change.
func (r *reader) deliver() {
	e, records := r.e, r.rest.Records
	records = records[:countBelow(records, r.state.Horizon(records[0].Offset))]
	if len(records) == 0 || e.outputFull() {
		e.makeRoom(r.pass)
		r.wait(patience)
		return
	}
	if r.owner.retryTopic {
		if records = r.due(records); len(records) == 0 {
			return
		}
	}
	if e.cfg.Guarantee == partition.AtMostOnce && !r.claim() {
		r.wait(patience)
		return
	}
	sprint := r.wantsSprint(len(records)) && r.lane.Waiting() == 0
	switch {
	case sprint && len(r.jobs) == 0 && r.cursor.Lend():
		r.sprint(r.admit(len(records)))
	case sprint && len(r.jobs) > 0 && time.Now().After(r.impatientUntil):
		r.awaitCalls()
	case e.cfg.Ordering != ByPartition || e.fillsBatches() || !r.cursor.Lend():
		// A record that must wait for others, or for a fuller batch, cannot stay in the cursor.
		r.enqueue(records)
	case r.lane.Waiting() > 0 || r.holdsKey():
		r.wait(patience)
	default:
		r.lend(r.admit(len(records)))
	}
}

// holdsKey reports whether an earlier job must end before the next records may start.
// A record that a stream's reader failed comes again out of order, and holds nothing back.
func (p *pass) holdsKey() bool {
	return slices.ContainsFunc(p.jobs, func(j *job) bool { return len(j.items) > 0 })
}

// admit makes the first n records in hand pending, and returns those that need delivery.
func (r *reader) admit(n int) []batch.Record {
	records, next := r.rest.Records[:n], r.rest.Next
	if r.rest.Records = r.rest.Records[n:]; len(r.rest.Records) > 0 {
		next = r.rest.Records[0].Offset
	}
	records = r.state.Admit(records, next, r.rest.Epoch)
	if len(records) > 0 {
		r.sawRecords = true
	} else {
		r.e.progressed(r.pass)
	}
	return records
}

// claim has the commit moved past the records in hand, and reports whether that is stored.
func (r *reader) claim() bool {
	state := r.owner.state
	if r.state.Claim(r.rest.Next, r.rest.Epoch) {
		r.claimed = state.Capture()
		signal(r.e.kick)
	}
	return state.Durable(r.claimed)
}

// due returns the leading records of a retry topic whose time has come. With none it waits.
func (r *reader) due(records []batch.Record) []batch.Record {
	now := time.Now()
	for i := range records {
		switch wait := deadletter.Due(records[i].Headers).Sub(now); {
		case wait <= 0:
			continue
		case i == 0 && wait > parkAbove:
			r.park()
			for timer := time.After(wait - parkAbove/2); r.intake.Err() == nil && !r.sleep(timer); {
			}
		case i == 0:
			r.wait(wait)
		}
		return records[:i]
	}
	return records
}

// wait sleeps until the reader is woken, or for d at most. If the reader has been unable to
// deliver for long and memory is short, it gives up its bytes, to fetch them again later.
func (r *reader) wait(d time.Duration) {
	if r.parked && !r.open.Load() {
		r.sleep(nil)
		return
	}
	if r.stalledAt.IsZero() {
		r.stalledAt = time.Now()
	}
	r.sleep(time.After(d))
	if !r.parked && !r.state.Fenced() && time.Since(r.stalledAt) >= patience && r.e.fetcher.Pressed() {
		r.park()
	}
}

func (r *reader) park() {
	if len(r.rest.Records) > 0 {
		r.rest = fetch.Read{Next: r.rest.Records[0].Offset}
	}
	r.cursor.Park(r.rest.Next)
	r.parked = true
}

// sleep reports whether it was the timer that ended it.
func (r *reader) sleep(timer <-chan time.Time) (timedOut bool) {
	r.readerWait = true
	r.e.unlocked(func() {
		select {
		case <-r.wake:
		case <-r.intake.Done():
		case <-timer:
			timedOut = true
		}
	})
	r.readerWait = false
	return timedOut
}
