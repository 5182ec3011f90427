package history

import (
	"cmp"
	"math"
	"slices"
)

// moment is an event's place in the history, from 1.
type moment int

type record struct {
	produced Event
	previous *record // the one that it must follow, if any

	compacted bool
	skippable bool // a seek or, under a weak guarantee, a crash may have passed it

	starts  int
	settled moment // when the latest call that settled it began
	failed  moment // when the latest call that failed it began
	outputs []Event
	letters int // its copies in the dead-letter topic
}

func (r *record) offset() int64 { return r.produced.Offset }

// course is what the seeks so far demand of a partition's owner.
type course struct {
	since  moment // work counts only if it began after this: the last seek that is known to hold
	target int64  // of that seek

	// The lowest and the highest target of later seeks, which may or may not hold.
	back, forward int64
}

func newCourse(since moment, target int64) course {
	return course{since: since, target: target, back: math.MaxInt64}
}

func (c *course) doubt(target int64) {
	c.back, c.forward = min(c.back, target), max(c.forward, target)
}

// standing is where the group, or one owner, is known to stand in a partition.
type standing struct {
	course
	committed int64
}

// tenure is one member's ownership of a partition. A member that was put out of the group goes on
// with its own until it notices, so tenures may overlap.
type tenure struct {
	standing
	over       bool
	seeking    moment // when the seek that is under way began
	seeks      int    // how many are under way
	overlapped bool   // so which of them holds is not known

	orderedSince moment
	finished     map[string]int64 // the highest offset of each key, in calls since then
}

func newTenure(s standing) *tenure { return &tenure{standing: s, finished: make(map[string]int64)} }

// takeover is where a partition stood when a member of that generation got it.
type takeover struct {
	generation int32
	before     standing
}

type callID struct {
	member string
	call   int64
}

type call struct {
	began  moment
	tenure *tenure
	failed bool
}

type partition struct {
	standing
	records      []*record // in offset order
	aborted      map[int64]bool
	expiredBelow int64
	targets      []int64 // of every seek so far
	lostBelow    int64   // under a weak guarantee, where an owner began after a fault

	owner     *tenure // the newest
	takeovers []takeover
	tenures   map[string]*tenure
	calls     map[callID]*call
	running   map[string][]Event // by key
}

func newPartition() *partition {
	return &partition{
		standing: standing{course: newCourse(0, 0)},
		aborted:  make(map[int64]bool),
		tenures:  make(map[string]*tenure),
		calls:    make(map[callID]*call),
		running:  make(map[string][]Event),
	}
}

func (p *partition) index(offset int64) (int, bool) {
	return slices.BinarySearchFunc(p.records, offset, func(r *record, offset int64) int { return cmp.Compare(r.offset(), offset) })
}

// record returns nil for a record whose producer never learnt that it was written.
func (p *partition) record(offset int64) *record {
	if i, ok := p.index(offset); ok {
		return p.records[i]
	}
	return nil
}

func (p *partition) between(from, to int64) []*record {
	i, _ := p.index(from)
	j, _ := p.index(to)
	return p.records[i:max(i, j)]
}

func (p *partition) allowSkipping(from, to int64) {
	for _, r := range p.between(from, to) {
		r.skippable = true
	}
}

func (p *partition) removed(r *record) bool { return r.compacted || r.offset() < p.expiredBelow }

// due returns the moment after which a record must have been handled, unless it need not be.
func (p *partition) due(r *record, c course) (moment, bool) {
	switch {
	case p.removed(r):
		return 0, false
	case r.offset() < max(c.target, c.forward, p.lostBelow):
		return 0, !r.skippable
	}
	return c.since, true
}

func (p *partition) unfinished(r *record, c course) bool {
	since, due := p.due(r, c)
	return due && r.settled <= since
}

// turns returns how often a record may have had its turn: once, and again for each seek to before it.
func (p *partition) turns(r *record) int {
	turns := 1
	for _, target := range p.targets {
		if target <= r.offset() {
			turns++
		}
	}
	return turns
}

// sender returns the call that made a record's first output, if that is known.
func (p *partition) sender(r *record) *call {
	if len(r.outputs) == 0 {
		return nil
	}
	return p.calls[callID{r.outputs[0].Member, r.outputs[0].Call}]
}

// tenure returns the member's latest tenure.
func (p *partition) tenure(member string) *tenure {
	if t := p.tenures[member]; t != nil {
		return t
	}
	return p.assign(member)
}

func (p *partition) assign(member string) *tenure {
	p.owner = newTenure(p.standing)
	p.tenures[member] = p.owner
	return p.owner
}
