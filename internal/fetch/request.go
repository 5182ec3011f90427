package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir/internal/batch"
	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/topic"
)

const (
	// followFor is how long a cursor stays with a follower before it asks the leader again.
	followFor = 5 * time.Minute

	// shunFor is how long a leader is not told the client's rack after one of its followers has failed.
	shunFor = 30 * time.Second

	// Bookkeeping, as charged to the raw pool.
	chunkOverhead   = 128
	abortedOverhead = 64
)

// answer is one partition's part of a response.
type answer struct {
	target
	*kmsg.FetchResponseTopicPartition
	extent batch.Extent
	chunk  chunk
}

func (b *broker) fetch(ctx context.Context, p plan) {
	f := b.f
	resp, err := b.request(ctx, p)
	var answers []answer
	if err == nil {
		answers = answersIn(resp, p.targets)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	defer b.unreserve(&p)
	b.cancelPoll = nil
	if err != nil {
		b.requestFailed(ctx, p, err)
		return
	}
	now := time.Now()
	f.responses++
	for i := range answers {
		if a := &answers[i]; !a.stale() {
			b.apply(a)
		}
	}
	b.checkProgress(answers)
	f.headroom.review(&f.budget, now)
	// A session leaves out the partitions that have no news.
	for _, t := range p.targets {
		if !t.stale() && !t.cursor.outOfRange {
			t.cursor.heard(now)
		}
	}
}

func (b *broker) request(ctx context.Context, p plan) (*kmsg.FetchResponse, error) {
	f := b.f
	kafka, err := f.clientFor(!slices.ContainsFunc(p.targets, func(t target) bool { return t.cursor.topicID == topic.ID{} }))
	if err != nil {
		return nil, err
	}
	req := kmsg.NewPtrFetchRequest()
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes = int32(p.wait.Milliseconds()), f.minBytes, int32(p.bytes)
	req.IsolationLevel, req.Rack = int8(f.cfg.Isolation), p.rack
	if b.session.describe(req, p.targets); !f.sessions {
		req.SessionEpoch = -1
	}
	resp, err := req.RequestWith(ctx, kafka.Broker(int(b.id)))
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		b.session.reset()
		return nil, err
	}
	b.session.answered(resp.SessionID)
	return resp, nil
}

func (b *broker) requestFailed(ctx context.Context, p plan, err error) {
	if ctx.Err() != nil {
		return
	}
	if errors.Is(err, kerr.FetchSessionIDNotFound) || errors.Is(err, kerr.InvalidFetchSessionEpoch) || errors.Is(err, kerr.FetchSessionTopicIDError) {
		if b.session.id != 0 {
			b.session.id = 0
			return
		}
	}
	// franz-go has no error type for this.
	tooLarge := strings.Contains(err.Error(), "invalid large response size")
	for _, t := range p.targets {
		switch {
		case t.stale():
		case tooLarge:
			t.cursor.fail(fmt.Errorf("broker %d holds a batch above the hard limit on its size: %w", b.id, err))
		default:
			t.cursor.stumble(fmt.Errorf("fetching from broker %d: %w", b.id, err))
		}
	}
}

// answersIn pairs a response's partitions with their targets. They all share one buffer, which
// any one of them would pin, so only a partition that fills most of it may keep it.
func answersIn(resp *kmsg.FetchResponse, targets []target) []answer {
	if len(resp.Topics) == 0 {
		return nil
	}
	names := make(map[topic.ID]string)
	byPartition := make(map[topic.Partition]target, len(targets))
	for _, t := range targets {
		names[t.cursor.topicID], byPartition[t.cursor.partition] = t.cursor.partition.Topic, t
	}
	var (
		answers []answer
		total   int
	)
	for _, t := range resp.Topics {
		if resp.Version > lastVersionByName {
			t.Topic = names[t.TopicID]
		}
		for i := range t.Partitions {
			p := &t.Partitions[i]
			total += len(p.RecordBatches) + abortedOverhead
			tp := topic.Partition{Topic: t.Topic, Partition: p.Partition}
			if target, asked := byPartition[tp]; asked {
				delete(byPartition, tp)
				answers = append(answers, answer{target: target, FetchResponseTopicPartition: p, extent: batch.Measure(p.RecordBatches)})
			}
		}
	}
	for i := range answers {
		a := &answers[i]
		if a.extent.Size == 0 {
			continue
		}
		data, cost := a.RecordBatches[:a.extent.Size], total
		if len(data) < total*3/4 {
			data = bytes.Clone(data)
			cost = cap(data)
		}
		cost += chunkOverhead + abortedOverhead*len(a.AbortedTransactions)
		a.chunk = chunk{data: data, aborted: batch.NewAborted(a.AbortedTransactions), cost: int64(cost)}
	}
	return answers
}

func (b *broker) apply(a *answer) {
	f, c := b.f, a.cursor
	onLeader := b.id == c.leader.Broker
	switch err := kerr.ErrorForCode(a.ErrorCode); {
	case err == nil:
	case errors.Is(err, kerr.OffsetOutOfRange) && onLeader:
		c.outOfRange = true
		return
	case f.cluster.Hint(c.partition, cluster.Leader{Broker: a.CurrentLeader.LeaderID, Epoch: a.CurrentLeader.LeaderEpoch}):
		f.route(c)
		return
	case errors.Is(err, kerr.CorruptMessage):
		c.fail(fmt.Errorf("cannot read %v at offset %d: %w", c.partition, c.offset, err))
		return
	default:
		c.stumble(fmt.Errorf("fetching %v from broker %d: %w", c.partition, b.id, err))
		return
	}

	c.ends = Ends{HighWatermark: a.HighWatermark, Readable: a.HighWatermark}
	if f.cfg.Isolation == cluster.ReadCommitted && a.LastStableOffset >= 0 {
		c.ends.Readable = a.LastStableOffset
	}
	if a.chunk.data != nil && !c.believes(a) {
		return
	}
	next := max(c.offset, a.extent.Next)
	c.history.extend(c.offset, next, a.extent.Epoch, c.leader.Epoch)
	if a.chunk.data != nil {
		c.offset, c.served = next, f.responses
		c.push(a.chunk)
	}
	if a.extent.Largest > 0 {
		c.largest = min(int64(a.extent.Largest), MaxBatchBytes)
	}
	if replica := a.PreferredReadReplica; replica >= 0 && replica != b.id && onLeader {
		c.followUntil = time.Now().Add(followFor)
		c.moveTo(f.broker(replica))
	}
}

// believes checks the offsets of an answer's last batch. No CRC covers them, and no later batch is
// there to contradict them. A broker reads its high watermark before its log, so a sound batch may
// lie beyond the watermark, but not again when it is fetched a second time.
func (c *Cursor) believes(a *answer) bool {
	end := a.extent.Next
	beyond := end > a.HighWatermark && a.HighWatermark >= 0
	switch {
	case end <= c.offset, beyond && end == c.doubted:
		c.fail(fmt.Errorf("cannot read %v at offset %d: a batch is damaged: it claims to end at offset %d, and the log ends at %d",
			c.partition, c.offset, end, a.HighWatermark))
		return false
	case beyond:
		c.doubted = end
	}
	return !beyond
}

// checkProgress fails a cursor that would fetch the same bytes for ever. A broker always sends
// the first batch of a response whole, so if all are cut off, a length is damaged.
func (b *broker) checkProgress(answers []answer) {
	if slices.ContainsFunc(answers, func(a answer) bool { return a.extent.Size > 0 }) {
		return
	}
	if i := slices.IndexFunc(answers, func(a answer) bool { return len(a.RecordBatches) > 0 }); i >= 0 && !answers[i].stale() {
		c := answers[i].cursor
		c.fail(fmt.Errorf("cannot read %v at offset %d: the batch is damaged: it is shorter than its length says", c.partition, c.offset))
	}
}
