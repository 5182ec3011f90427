package fetch

import (
	"context"
	"unsafe"

	"github.com/weir-stream/weir/internal/batch"
)

const (
	viewSize = int64(unsafe.Sizeof(batch.Record{}))

	// fewViews is how many records a Read returns when there is no memory for more.
	fewViews = 16
)

// Read is a stretch of a partition. The Records slice, though not the bytes that it refers to,
// is reused once the cursor reads again, parks or closes.
type Read struct {
	Records       []batch.Record
	Next          int64 // every offset below it is in Records, or holds no record for the user
	Epoch         int32
	HighWatermark int64
	Pinned        int64 // the most memory that keeping one of the records would keep
	Expired       int64 // offsets that retention removed before they could be read
}

// reading is the part of a cursor that belongs to the goroutine that reads it.
type reading struct {
	walker        batch.Walker
	highWatermark int64
	damage        error // found by the last Read, behind the records that it returned
	ratio         int64 // how far the last batch expanded

	// What it holds of each pool.
	raw, decoded   int64
	openDecoded    int64 // the part of decoded that the batch opened last takes
	views          *[]batch.Record
	viewsUsed      int
	lent, forsaken bool

	parkedRaw, parkedDecoded int64 // what it held when it last parked

	putOff bool  // the walker stopped at a batch that waits for memory
	need   int64 // how much
}

// Read waits for records, or for the position to move, and returns up to most of them.
// It frees what only the records of the last Read needed.
func (c *Cursor) Read(ctx context.Context, most int) (Read, error) {
	from, _ := c.walker.Position()
	for {
		c.release(false)
		if c.damage != nil {
			return Read{}, c.damage
		}
		if c.walker.Done() {
			ch, ends, err := c.pop(ctx)
			if err != nil {
				return Read{}, err
			}
			if ch.data == nil {
				c.walker = batch.NewWalker(c.partition, ch.skipTo, (*inflater)(c))
				return Read{Next: ch.skipTo, Epoch: batch.NoEpoch, Expired: ch.skipTo - from}, nil
			}
			c.raw, c.highWatermark = ch.cost, ends.HighWatermark
			c.walker.Load(ch.data, ch.aborted)
		} else if c.putOff {
			if err := c.awaitDecoded(ctx); err != nil {
				return Read{}, err
			}
		}
		c.putOff = false
		read := Read{HighWatermark: c.highWatermark}
		read.Records, c.damage = c.walker.Read(c.takeViews(most))
		c.viewsUsed, read.Pinned = len(read.Records), c.raw+c.decoded
		if read.Next, read.Epoch = c.walker.Position(); read.Next > from {
			return read, nil
		}
	}
}

func (c *Cursor) takeViews(most int) []batch.Record {
	f, cost := c.f, int64(most)*viewSize
	f.mu.Lock()
	fits := f.budget.views.used+cost <= f.budget.views.limit
	if fits {
		f.budget.views.used += cost
	}
	f.mu.Unlock()
	if !fits {
		return make([]batch.Record, 0, min(most, fewViews))
	}
	if c.views, _ = f.views.Get().(*[]batch.Record); c.views == nil || len(*c.views) != most {
		c.views = new(make([]batch.Record, most))
	}
	return (*c.views)[:0]
}

// Lend reports whether the records of the last Read may stay where they are for as long as a
// handler takes. If not, they must be detached, so that slow handlers cannot pin all the memory.
func (c *Cursor) Lend() bool {
	if c.lent || c.views == nil {
		return c.lent
	}
	f := c.f
	f.mu.Lock()
	defer f.mu.Unlock()
	if c.lent = f.budget.admitsLoan(c.raw, c.decoded); c.lent {
		f.budget.raw.lent += c.raw
		f.budget.decoded.lent += c.decoded
		f.wakeDecoders()
	}
	return c.lent
}

// Forsake lets the borrower keep the Records of the last Read, and count their memory itself.
func (c *Cursor) Forsake() { c.forsaken = true }

// Park frees all that the cursor holds. The next Read fetches again, from the offset.
func (c *Cursor) Park(offset int64) {
	c.parkedRaw, c.parkedDecoded = c.raw, c.decoded
	c.release(true)
	c.walker, c.damage, c.putOff, c.need = batch.NewWalker(c.partition, offset, (*inflater)(c)), nil, false, 0
	c.f.mu.Lock()
	defer c.f.mu.Unlock()
	c.dropQueue()
	c.offset, c.parked, c.outOfRange = offset, true, false
	c.moves++
}

// CouldLend reports whether what the cursor gave up in Park could be lent now.
func (c *Cursor) CouldLend() bool {
	c.f.mu.Lock()
	defer c.f.mu.Unlock()
	return c.f.budget.admitsLoan(c.parkedRaw, c.parkedDecoded)
}

// Close stops the cursor and frees all that it holds.
func (c *Cursor) Close() {
	c.Stop()
	c.release(true)
}

// release frees what the walker has finished with or, if all is set, everything.
func (c *Cursor) release(all bool) {
	f := c.f
	var raw, decoded, views int64
	if all || c.walker.Done() {
		raw = c.raw
		c.walker.Load(nil, nil)
	}
	if !c.walker.InBatch() {
		c.openDecoded = 0
	}
	decoded = c.decoded - c.openDecoded
	if c.views != nil {
		views = int64(len(*c.views)) * viewSize
	}
	if c.views != nil && !c.forsaken {
		clear((*c.views)[:min(c.viewsUsed+1, len(*c.views))]) // The walker may write one beyond.
		f.views.Put(c.views)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if c.lent {
		f.budget.raw.lent -= c.raw
		f.budget.decoded.lent -= c.decoded
	}
	if raw > 0 {
		f.freeRaw(raw)
	}
	if decoded > 0 {
		f.freeDecoded(decoded)
	}
	f.budget.views.used -= views
	c.raw, c.decoded, c.views, c.lent, c.forsaken = c.raw-raw, c.decoded-decoded, nil, false, false
}
