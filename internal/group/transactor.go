package group

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir/internal/cluster"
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
	if len(records) == 0 {
		return nil, nil
	}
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

// Commit ends a transaction in which something was produced, and nothing failed.
// After an error its outcome is unknown.
func (t *Transactor) Commit(ctx context.Context) error {
	return t.kafka.EndTransaction(ctx, kgo.TryCommit)
}
