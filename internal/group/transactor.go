package group

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/topic"
)

const (
	// A dead member's open transaction blocks its successor and all readers for this long.
	defaultTransactionTimeout = 10 * time.Second

	// From the next version on, TxnOffsetCommit stands in for AddOffsetsToTxn, and EndTxn changes the
	// producer's epoch (KIP-890), on some clusters only. Every cluster serves the older protocol.
	lastOfOlderProtocol = 4

	// The previous transaction's markers take about this long to write.
	concurrentBackoff = 2 * time.Millisecond
)

// Transactor writes records and offsets in transactions, for one goroutine. After any error,
// and when it is InDoubt, it must be fenced, which also aborts what is open.
type Transactor struct {
	member *Membership
	dial   cluster.Dial
	id     string
	kafka  *kgo.Client  // nil until Fence has succeeded
	watch  *answerWatch // of that client

	promises sync.WaitGroup // franz-go may write to a record until its promise has run
}

// NewTransactor does no I/O. Zombies are fenced by the group's generation, so any unique id will
// do; a static member keeps its id, so that its restart ends its open transaction at once.
func NewTransactor(m *Membership, dial cluster.Dial) *Transactor {
	suffix := rand.Text()
	if m.instanceID != nil {
		suffix = *m.instanceID
	}
	return &Transactor{member: m, dial: dial, id: m.Group + "-" + suffix}
}

// Fence starts afresh under the same id. When it returns nil, the last transaction has been
// committed or aborted, and can no longer change.
func (t *Transactor) Fence(ctx context.Context) error {
	t.Close()
	defaults := []kgo.Opt{
		kgo.TransactionTimeout(defaultTransactionTimeout), kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.ConcurrentTransactionsBackoff(concurrentBackoff), kgo.MaxBufferedRecords(1 << 30),
	}
	watch := new(answerWatch)
	kafka, err := t.dial(defaults, kgo.TransactionalID(t.id), kgo.WithHooks(watch),
		cluster.CapVersions(t.member.Kafka, lastOfOlderProtocol, kmsg.TxnOffsetCommit, kmsg.EndTxn))
	if err != nil {
		return err
	}
	if _, _, err := kafka.ProducerID(ctx); err != nil {
		kafka.Close()
		return fmt.Errorf("starting transactional producer %s: %w", t.id, err)
	}
	t.kafka, t.watch = kafka, watch
	return nil
}

// InDoubt reports whether a request has gone unanswered, even if a retry then succeeded. All
// transactions between two fences share an epoch, so it could still end or alter a later one.
func (t *Transactor) InDoubt() bool { return t.kafka != nil && t.watch.unanswered.Load() != 0 }

// Close leaves an open transaction to time out. Afterwards its records may be produced again.
func (t *Transactor) Close() {
	if t.kafka != nil {
		t.kafka.Close()
		t.promises.Wait()
		t.kafka = nil
	}
}

// Begin opens a transaction, and returns how long it may last.
func (t *Transactor) Begin() (time.Duration, error) {
	if t.kafka == nil {
		return 0, kgo.ErrClientClosed
	}
	timeout, _ := t.kafka.OptValue(kgo.TransactionTimeout).(time.Duration)
	return timeout, t.kafka.BeginTransaction()
}

// Produce writes the records, and returns the gravest error of any. If only one record has
// failed, it returns that too.
func (t *Transactor) Produce(ctx context.Context, records []*kgo.Record) (culprit *kgo.Record, err error) {
	var ( // Promises run one at a time.
		last     *kgo.Record
		gravest  error
		failures int
		answers  int
		answered = make(chan struct{})
	)
	promise := func(r *kgo.Record, err error) {
		defer t.promises.Done()
		if err != nil {
			if failures++; gravest == nil || cluster.IsFatal(err) {
				last, gravest = r, err
			}
		}
		if answers++; answers == len(records) {
			close(answered)
		}
	}
	if len(records) == 0 {
		return nil, nil
	}
	t.promises.Add(len(records))
	for _, r := range records {
		t.kafka.Produce(ctx, r, promise)
	}
	// Flush ends the linger, but does not wait for a record that franz-go refused to buffer.
	if err := t.kafka.Flush(ctx); err != nil {
		return nil, fmt.Errorf("producing: %w", err)
	}
	if <-answered; failures == 0 {
		return nil, nil
	}
	if failures == 1 {
		culprit = last
	}
	return culprit, fmt.Errorf("producing to topic %.249q: %w", last.Topic, gravest)
}

// AddOffsets joins commits to the transaction, and returns the errors of those that did not join.
func (t *Transactor) AddOffsets(ctx context.Context, g Generation, commits Commits) map[topic.Partition]error {
	failed := make(map[topic.Partition]error)
	id, epoch, err := t.enlistGroup(ctx)
	if err != nil {
		noteFailures(failed, topic.Sorted(commits), nil, err)
		return failed
	}
	for _, partitions := range requestSized(t.member.Group, commits) {
		req := kmsg.NewPtrTxnOffsetCommitRequest()
		req.TransactionalID, req.ProducerID, req.ProducerEpoch = t.id, id, epoch
		req.Group, req.Generation, req.MemberID, req.InstanceID = t.member.Group, g.ID, g.MemberID, g.InstanceID
		for name, numbers := range topic.Group(partitions) {
			reqTopic := kmsg.TxnOffsetCommitRequestTopic{Topic: name}
			for _, number := range numbers {
				c := commits[topic.Partition{Topic: name, Partition: number}]
				reqTopic.Partitions = append(reqTopic.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
					Partition: number, Offset: c.Offset, LeaderEpoch: c.Epoch, Metadata: &c.Metadata,
				})
			}
			req.Topics = append(req.Topics, reqTopic)
		}
		resp, err := req.RequestWith(ctx, t.kafka)
		codes := make(map[topic.Partition]int16, len(partitions))
		if err == nil {
			for _, answer := range resp.Topics {
				for _, p := range answer.Partitions {
					codes[topic.Partition{Topic: answer.Topic, Partition: p.Partition}] = p.ErrorCode
				}
			}
		}
		noteFailures(failed, partitions, codes, err)
	}
	return failed
}

func (t *Transactor) enlistGroup(ctx context.Context) (id int64, epoch int16, err error) {
	if id, epoch, err = t.kafka.ProducerID(ctx); err != nil {
		return 0, 0, err
	}
	req := &kmsg.AddOffsetsToTxnRequest{TransactionalID: t.id, ProducerID: id, ProducerEpoch: epoch, Group: t.member.Group}
	return id, epoch, afterMarkers(ctx, func() error {
		resp, err := req.RequestWith(ctx, t.kafka)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
}

// afterMarkers repeats a request for as long as the coordinator is busy ending a transaction.
func afterMarkers(ctx context.Context, request func() error) error {
	for {
		if err := request(); !errors.Is(err, kerr.ConcurrentTransactions) || !cluster.Sleep(ctx, concurrentBackoff) {
			return err
		}
	}
}

// Commit ends a transaction in which something was produced, and nothing failed.
// After an error its outcome is unknown.
func (t *Transactor) Commit(ctx context.Context) error {
	return t.kafka.EndTransaction(ctx, kgo.TryCommit)
}

// Store writes commits in a transaction of their own, and returns the errors of those that are not
// known to be stored. Unlike an ordinary commit, it cannot land after a Fence.
func (t *Transactor) Store(ctx context.Context, g Generation, commits Commits) map[topic.Partition]error {
	failed, err := make(map[topic.Partition]error), kgo.ErrClientClosed
	if t.kafka != nil {
		if failed = t.AddOffsets(ctx, g, commits); len(failed) == len(commits) {
			return failed
		}
		err = t.commitEmpty(ctx)
	}
	if err != nil {
		noteFailures(failed, cluster.Missing(topic.Sorted(commits), failed), nil, err)
	}
	return failed
}

// commitEmpty goes past franz-go, which would not end a transaction that has no records.
func (t *Transactor) commitEmpty(ctx context.Context) error {
	id, epoch, err := t.kafka.ProducerID(ctx)
	if err != nil {
		return err
	}
	req := &kmsg.EndTxnRequest{TransactionalID: t.id, ProducerID: id, ProducerEpoch: epoch, Commit: true}
	return afterMarkers(ctx, func() error {
		resp, err := req.RequestWith(ctx, t.kafka)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
}

// answerWatch counts the requests that steer a transaction, less their answers.
type answerWatch struct{ unanswered atomic.Int64 }

func steersTransaction(key kmsg.Key) bool {
	return key == kmsg.AddPartitionsToTxn || key == kmsg.AddOffsetsToTxn || key == kmsg.TxnOffsetCommit || key == kmsg.EndTxn
}

func (w *answerWatch) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if steersTransaction(kmsg.Key(key)) {
		w.unanswered.Add(1)
	}
}

func (w *answerWatch) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if steersTransaction(kmsg.Key(key)) && err == nil {
		w.unanswered.Add(-1)
	}
}
