package consume

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-stream/weir/internal/batch"
	"github.com/weir-stream/weir/internal/retry"
)

// What bookkeeping costs on the heap, in bytes, rounded up.
const (
	itemOverhead    = 224 // a scheduler item, and its key's map entry
	failureOverhead = 640 // a waiting job and its timer
	workOverhead    = 256 // finished exactly-once work, and its outbox
	messageOverhead = 256 // a kgo.Record, and what its producer keeps with it
	headerOverhead  = 40
)

// memory counts what the engine holds besides the fetcher's bytes.
type memory struct {
	queued      int64   // detached records
	output      int64   // exactly-once output that is not yet committed
	outputFresh int64   // the part of it that came since a commit was last asked for
	starved     []*pass // readers that wait for other partitions to free the queue's share
}

// heapSize allows an eighth for the allocator's size classes.
func heapSize(r *batch.Record) int64 { return int64(r.Size() + r.Size()/8) }

func recordCost(r *batch.Record) int64 { return heapSize(r) + itemOverhead }

func costOf(records []batch.Record) (cost int64) {
	for i := range records {
		cost += recordCost(&records[i])
	}
	return cost
}

func failureCost(err error) int64 {
	if panicked, ok := errors.AsType[*retry.PanicError](err); ok {
		return failureOverhead + int64(cap(panicked.Stack))
	}
	return failureOverhead
}

func outputCost(records int, messages []*kgo.Record) int64 {
	cost := workOverhead + 8*records
	for _, m := range messages {
		cost += messageOverhead + len(m.Key) + len(m.Value)
		for _, h := range m.Headers {
			cost += headerOverhead + len(h.Key) + len(h.Value)
		}
	}
	return int64(cost)
}

// queueRoom returns how many more bytes a pass may queue; the record that crosses that line
// still fits, at the fetcher's expense. Half the share is split evenly and the rest is common, so a partition can use
// what others do not, and a stuck one cannot take what they need. An eighth is kept back for
// partitions that are assigned later.
func (e *Engine) queueRoom(p *pass) int64 {
	own := e.ownShare()
	common := e.shares.queue*7/8 - own*int64(len(e.owned)-1) - e.queued
	return min(max(own-p.bytes, common), e.shares.queue-e.queued)
}

func (e *Engine) ownShare() int64 { return max(e.shares.queue/int64(2*max(len(e.owned), 1)), 1) }

func (e *Engine) charge(p *pass, bytes int64) {
	p.bytes += bytes
	e.queued += bytes
	if over := e.queued - e.shares.queue; over > 0 || over-bytes > 0 {
		e.fetcher.Owe(max(over, 0))
	}
	if bytes < 0 && len(e.starved) > 0 {
		signal(e.starved[0].wake)
		e.starved = e.starved[1:]
	}
}

func (e *Engine) outputFull() bool { return e.shares.output > 0 && e.output >= e.shares.output }
