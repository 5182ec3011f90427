// Package schedule decides which record may run next: one at a time for each key, the oldest
// first within a partition, fairly across partitions, and within a bound on running calls.
// It knows nothing of Kafka, clocks or goroutines.
package schedule

import "math"

// maxFree bounds the items kept for reuse.
const maxFree = 4096

// Scheduler shares workers among lanes. O is the type of a lane's owner, R of a record, and J of
// a ready-made job.
type Scheduler[O, R, J any] struct {
	batchSize int
	limit     int // on running calls; 0 is none
	running   int
	turn      uint64
	runnable  heap[*Lane[O, R, J]]

	free      *Item[R]
	freeCount int
}

// New returns a scheduler that hands out up to batchSize records at a time.
func New[O, R, J any](batchSize int) *Scheduler[O, R, J] {
	return &Scheduler[O, R, J]{batchSize: batchSize}
}

// SetLimit bounds running calls; 0 lifts the bound. Calls above a lowered bound finish.
func (s *Scheduler[O, R, J]) SetLimit(limit int) { s.limit = limit }

// NewLane returns a lane that is held. If it fills batches, it hands out a short one only when
// told to by Ripen.
func (s *Scheduler[O, R, J]) NewLane(owner O, fillBatches bool) *Lane[O, R, J] {
	l := &Lane[O, R, J]{Owner: owner, held: true, rank: -1}
	if !fillBatches {
		l.ripeBelow = math.MaxInt64
	}
	return l
}

// Add queues a record behind the earlier ones with its key. Offsets must ascend.
func (s *Scheduler[O, R, J]) Add(l *Lane[O, R, J], offset int64, key uint64, record *R) {
	item := s.free
	if item == nil {
		item = new(Item[R])
	} else {
		s.free, item.queued = item.queued, nil
		s.freeCount--
	}
	item.Record, item.offset, item.key = *record, offset, key
	if l.add(item); l.rank < 0 {
		s.update(l)
	}
}

// Offer queues a job, which goes before the lane's records.
func (s *Scheduler[O, R, J]) Offer(l *Lane[O, R, J], job J) {
	l.jobs = append(l.jobs, job)
	s.update(l)
}

// Ripen lets the records below an offset go without waiting for a full batch.
func (s *Scheduler[O, R, J]) Ripen(l *Lane[O, R, J], below int64) {
	l.ripeBelow = max(l.ripeBelow, below)
	s.update(l)
}

// Hold keeps a lane's work from starting, or lets it start again.
func (s *Scheduler[O, R, J]) Hold(l *Lane[O, R, J], held bool) {
	l.held = held
	s.update(l)
}

// Discard drops a lane's work for good. Its running calls must still End, but not Release.
func (s *Scheduler[O, R, J]) Discard(l *Lane[O, R, J]) {
	s.Hold(l, true)
	*l = Lane[O, R, J]{Owner: l.Owner, held: true, rank: -1, running: l.running}
}

// Next returns the lane whose turn it is, or nil if nothing may start.
func (s *Scheduler[O, R, J]) Next() *Lane[O, R, J] {
	if len(s.runnable) == 0 || s.full() {
		return nil
	}
	return s.runnable[0]
}

// CanStart reports whether the lane has work that may start, whoever's turn it is.
func (s *Scheduler[O, R, J]) CanStart(l *Lane[O, R, J]) bool { return l.rank >= 0 && !s.full() }

// Start begins a call on a lane that can start. It returns a job if one was offered, and
// otherwise records, in the storage of items.
func (s *Scheduler[O, R, J]) Start(l *Lane[O, R, J], items []*Item[R]) (job J, _ []*Item[R]) {
	if items = items[:0]; len(l.jobs) > 0 {
		job = l.jobs[0]
		clear(l.jobs[:1])
		l.jobs = l.jobs[1:]
	} else {
		items = l.take(items, s.batchSize)
	}
	s.turn++
	s.running++
	l.running++
	l.turn = s.turn
	s.update(l)
	return job, items
}

// Take hands all of a lane's waiting records to a call that has begun. No other may hold their keys.
func (s *Scheduler[O, R, J]) Take(l *Lane[O, R, J], items []*Item[R]) []*Item[R] {
	items = l.take(items[:0], l.waiting)
	s.update(l)
	return items
}

// End frees the worker of a call. Its records keep their keys until Release, so a retry blocks
// its own keys and nothing else.
func (s *Scheduler[O, R, J]) End(l *Lane[O, R, J]) {
	s.running--
	l.running--
	s.update(l)
}

// Release frees the keys of all the records that one Start returned, and takes the items back.
func (s *Scheduler[O, R, J]) Release(l *Lane[O, R, J], items []*Item[R]) {
	for _, item := range items {
		l.release(item)
	}
	for _, item := range items[:min(len(items), maxFree-s.freeCount)] {
		*item = Item[R]{queued: s.free}
		s.free = item
		s.freeCount++
	}
	if l.rank < 0 {
		s.update(l)
	}
}

func (s *Scheduler[O, R, J]) full() bool { return s.limit > 0 && s.running >= s.limit }

// update keeps the lane in the heap, and in its place there, exactly while it has work.
func (s *Scheduler[O, R, J]) update(l *Lane[O, R, J]) {
	switch hasWork := l.hasWork(s.batchSize); {
	case hasWork && l.rank < 0:
		s.runnable.push(l)
	case hasWork:
		s.runnable.fix(l.rank)
	case l.rank >= 0:
		s.runnable.remove(l.rank)
	}
}
