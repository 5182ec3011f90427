package history

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir-stream/weir"
)

// Check returns every violation in a history. The events may be the files of several recorders,
// one after another. The group must have started at the beginning of each partition.
func Check(promises Promises, events []Event) []Violation {
	events = slices.Clone(events)
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.Time, b.Time) })
	c := &checker{Promises: promises, byName: make(map[weir.TopicPartition]*partition)}
	c.learnLogs(events)
	for _, e := range events {
		c.now++
		c.apply(e)
	}
	for _, p := range c.partitions {
		c.checkEnd(p)
	}
	return c.violations
}

type checker struct {
	Promises
	partitions []*partition
	byName     map[weir.TopicPartition]*partition
	violations []Violation

	now      moment
	troubled bool // there has been a fault, so two members may think that they own a partition
	calm     bool
}

func (c *checker) report(b Breach, e Event, format string, args ...any) {
	c.violations = append(c.violations, Violation{b, e, fmt.Sprintf(format, args...)})
}

func (c *checker) partition(e Event) *partition {
	name := weir.TopicPartition{Topic: e.Topic, Partition: e.Partition}
	if c.byName[name] == nil {
		c.byName[name] = newPartition()
		c.partitions = append(c.partitions, c.byName[name])
	}
	return c.byName[name]
}

// key returns what a record is ordered by, if anything.
func (c *checker) key(r *record) (string, bool) {
	if c.Ordering == weir.ByKey {
		return r.produced.Key, r.produced.Key != ""
	}
	return "", c.Ordering == weir.ByPartition
}

// retries reports whether a record is done only when it is acked.
func (c *checker) retries() bool {
	return c.Guarantee == weir.AtLeastOnce || c.Guarantee == weir.ExactlyOnce
}

func (c *checker) learnLogs(events []Event) {
	for _, e := range events {
		if e.Kind == Produced {
			p := c.partition(e)
			p.records = append(p.records, &record{produced: e})
		}
	}
	for _, p := range c.partitions {
		slices.SortFunc(p.records, func(a, b *record) int { return cmp.Compare(a.offset(), b.offset()) })
		p.records = slices.CompactFunc(p.records, func(a, b *record) bool { return a.offset() == b.offset() })
		last := make(map[string]*record)
		for _, r := range p.records {
			if key, ordered := c.key(r); ordered {
				r.previous, last[key] = last[key], r
			}
		}
	}
	for _, e := range events {
		p := c.partition(e)
		switch r := p.record(e.Offset); {
		case e.Kind == Aborted:
			p.aborted[e.Offset] = true
		case e.Kind == Expired:
			p.expiredBelow = max(p.expiredBelow, e.Offset)
		case r == nil:
		case e.Kind == Compacted:
			r.compacted = true
		case e.Kind == DeadLettered:
			r.letters++
		case e.Kind == Output:
			r.outputs = append(r.outputs, e)
		}
	}
}

func (c *checker) apply(e Event) {
	switch p := c.partition(e); e.Kind {
	case Assigned:
		c.assigned(p, e)
	case Revoked, Lost:
		c.troubled = c.troubled || e.Kind == Lost
		if t := p.tenures[e.Member]; t != nil {
			t.over = true
		}
	case Started:
		c.started(p, e)
	case Finished, Failed:
		c.ended(p, e)
	case Committed:
		c.committed(p, e)
	case Seeking:
		c.seeking(p, e)
	case Sought, SeekFailed:
		c.sought(p, e)
	case Truncated:
		p.targets = append(p.targets, e.Offset)
		p.back = min(p.back, e.Offset)
		for _, t := range p.tenures {
			t.back = min(t.back, e.Offset)
		}
	case Crashed, Fault:
		c.troubled = true
	case Calm:
		c.calm = true
	default:
	}
}

func (c *checker) assigned(p *partition, e Event) {
	if c.troubled && !c.retries() {
		p.lostBelow = max(p.lostBelow, e.Offset)
		p.allowSkipping(0, e.Offset)
	}
	// A member that has been replaced already is held to what it could have read.
	if i := slices.IndexFunc(p.takeovers, func(t takeover) bool { return t.generation > e.Generation }); i >= 0 && e.Generation > 0 {
		t := newTenure(p.takeovers[i].before)
		c.move(p, &t.standing, e)
		p.tenures[e.Member] = t
		return
	}
	p.takeovers = append(p.takeovers, takeover{e.Generation, p.standing})
	c.move(p, &p.standing, e)
	p.assign(e.Member)
}

func (c *checker) committed(p *partition, e Event) {
	if e.Member == "" {
		c.move(p, &p.standing, e)
		return
	}
	t := p.tenures[e.Member]
	if t == nil || t.over { // The next Assigned shows what came of it.
		return
	}
	if c.move(p, &t.standing, e); t == p.owner {
		p.committed = e.Offset
	}
}

// move checks a commit, or the position that a new owner found, against the one before.
func (c *checker) move(p *partition, s *standing, e Event) {
	from := s.committed
	s.committed = e.Offset
	switch {
	case e.Offset < min(s.target, s.back):
		c.report(SeekUndone, e, "the position is below the seek to %d", s.target)
	case c.Guarantee == weir.AtMostOnce: // It commits ahead of delivery, and gives back the rest.
	case e.Offset < min(from, s.back):
		c.report(CommitWentBack, e, "it was %d", from)
	default:
		for _, r := range p.between(from, e.Offset) {
			if p.unfinished(r, s.course) {
				c.reportUnfinished(CommitPastWork, e, r)
				return
			}
		}
	}
}

// reportUnfinished blames the seek if the record was finished before it.
func (c *checker) reportUnfinished(b Breach, e Event, r *record) {
	if r.settled > 0 {
		c.report(SeekUndone, e, "offset %d was not handled again", r.offset())
	} else {
		c.report(b, e, "offset %d is not finished", r.offset())
	}
}

func (c *checker) seeking(p *partition, e Event) {
	t := p.tenure(e.Member)
	from := min(p.committed, t.committed, p.back, t.back)
	if c.Guarantee == weir.AtMostOnce {
		from = 0
	}
	p.allowSkipping(from, e.Offset)
	p.targets = append(p.targets, e.Offset)
	p.doubt(e.Offset)
	t.doubt(e.Offset)
	t.seeking, t.overlapped = c.now, t.seeks > 0
	t.seeks++
}

func (c *checker) sought(p *partition, e Event) {
	t := p.tenure(e.Member)
	if t.seeks == 0 { // It began in an earlier tenure.
		return
	}
	if t.seeks--; e.Kind == SeekFailed || t.overlapped {
		return
	}
	t.standing = standing{newCourse(t.seeking, e.Offset), e.Offset}
	t.orderedSince = c.now
	clear(t.finished)
	if t == p.owner {
		p.standing, p.lostBelow = t.standing, 0
	}
}

func (c *checker) started(p *partition, e Event) {
	t, id := p.tenure(e.Member), callID{e.Member, e.Call}
	if p.calls[id] == nil {
		p.calls[id] = &call{began: c.now, tenure: t}
	}
	if p.aborted[e.Offset] {
		c.report(AbortedDelivered, e, "its transaction aborted")
	}
	if e.Offset < min(t.target, t.back) {
		c.report(SeekUndone, e, "the record is below the seek to %d", t.target)
	}
	r := p.record(e.Offset)
	if r == nil {
		return
	}
	if r.starts++; c.Guarantee == weir.AtMostOnce && r.starts > p.turns(r) {
		c.report(Repeated, e, "delivery %d", r.starts)
	}
	if key, ordered := c.key(r); ordered {
		c.checkOrder(p, t, r, key, e)
		p.running[key] = append(p.running[key], e)
	}
	if !c.retries() {
		r.settled = c.now
	}
}

func (c *checker) checkOrder(p *partition, t *tenure, r *record, key string, e Event) {
	inBatch := false
	for _, other := range p.running[key] {
		switch {
		case other.Member == e.Member && other.Call == e.Call:
			inBatch = inBatch || r.previous != nil && other.Offset == r.previous.offset()
		case other.Member == e.Member || !c.troubled:
			c.report(RanTwiceAtOnce, e, "%s is still running offset %d", other.Member, other.Offset)
			return
		}
	}
	// A transaction that aborts takes back finished work, and dead letters without a trace.
	// What it leaves in doubt here is judged by the outputs.
	transactional := c.Guarantee == weir.ExactlyOnce
	if before := r.previous; before != nil && !inBatch && p.unfinished(before, t.course) && (!transactional || before.failed <= t.since) {
		c.reportUnfinished(OutOfOrder, e, before)
	}
	if t.finished[key] > e.Offset && t.back > e.Offset && !transactional {
		c.report(OutOfOrder, e, "offset %d has finished", t.finished[key])
	}
}

func (c *checker) ended(p *partition, e Event) {
	call, r := p.calls[callID{e.Member, e.Call}], p.record(e.Offset)
	if call == nil || r == nil {
		return
	}
	call.failed = e.Kind == Failed
	if call.failed {
		r.failed = max(r.failed, call.began)
	}
	if !call.failed || r.letters > 0 {
		r.settled = max(r.settled, call.began)
	}
	key, _ := c.key(r)
	p.running[key] = slices.DeleteFunc(p.running[key], func(started Event) bool {
		return started.Member == e.Member && started.Call == e.Call && started.Offset == e.Offset
	})
	if t := call.tenure; !call.failed && call.began > t.orderedSince {
		t.finished[key] = max(t.finished[key], e.Offset)
	}
}

func (c *checker) checkEnd(p *partition) {
	for _, r := range p.records {
		switch {
		case c.calm && r.offset() >= p.committed && !p.removed(r):
			c.report(Stalled, r.produced, "the commit stands at %d", p.committed)
			return
		case c.calm && p.unfinished(r, p.course):
			c.reportUnfinished(NeverHandled, r.produced, r)
		case c.Guarantee == weir.ExactlyOnce:
			c.checkOutputs(p, r)
		}
	}
}

func (c *checker) checkOutputs(p *partition, r *record) {
	if len(r.outputs)+r.letters > p.turns(r) {
		c.report(OutputRepeated, r.produced, "it has %d outputs and %d dead letters", len(r.outputs), r.letters)
	}
	since, missing := p.due(r, p.course)
	for _, output := range r.outputs {
		call := p.calls[callID{output.Member, output.Call}]
		if call != nil && call.failed {
			c.report(OutputOfFailure, output, "that call failed")
		}
		missing = missing && call != nil && call.began <= since
	}
	if before := r.previous; before != nil && p.turns(r) == 1 {
		if first, second := p.sender(before), p.sender(r); first != nil && second != nil && second.began < first.began {
			c.report(OutOfOrder, r.outputs[0], "the output of offset %d was made later", before.offset())
		}
	}
	if missing && c.calm && r.letters == 0 {
		c.report(OutputMissing, r.produced, "the commit stands at %d", p.committed)
	}
}
