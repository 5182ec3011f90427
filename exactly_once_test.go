package weir_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/testkafka"
)

var errAfterSending = errors.New("failed after sending")

func TestExactlyOnceHidesFailedAttemptsInEveryOrdering(t *testing.T) {
	t.Parallel()
	for _, ordering := range weir.Orderings() {
		for _, driver := range []string{"Run", "RunBatch"} {
			t.Run(fmt.Sprint(ordering, "/", driver), func(t *testing.T) {
				t.Parallel()
				j := newCopyJob(t, 3, 2000)
				handler := func(ctx context.Context, r weir.Record) error {
					err := j.copy(ctx, r)
					switch n := copiedNumber(r.Value); {
					case n%97 == 0 && r.Attempt == 1:
						return errAfterSending
					case n == 500 && r.Attempt == 1:
						panic(errAfterSending)
					}
					return err
				}
				if c := j.member(weir.ConsumerConfig{Ordering: ordering, BatchSize: 50}); driver == "Run" {
					c.start(handler)
				} else {
					c.startBatch(recordByRecord(handler))
				}
				if output := j.wantEachOnce(); ordering != weir.Unordered {
					wantCopiesInKeyOrder(t, output)
				}
			})
		}
	}
}

func TestExactlyOnceSurvivesAbortsAndRebalancesWithRecordsPrefetched(t *testing.T) {
	t.Parallel()
	inEachGroupKind(t, func(t *testing.T, kind groupKind) {
		j := newCopyJob(t, 4, 0)
		var produced, withOutput atomic.Int64
		aborts := j.network.On(kmsg.TxnOffsetCommit).Where(func(kmsg.Request) bool {
			count := int64(j.network.Count(kmsg.Produce))
			return produced.Swap(count) != count && withOutput.Add(1)%3 == 0
		}).Fail(kerr.UnknownServerError)
		start := func() *testConsumer {
			cfg := weir.ConsumerConfig{Ordering: weir.ByKey, Concurrency: 8, Kafka: kind.options()}
			return j.member(cfg).start(func(ctx context.Context, r weir.Record) error {
				time.Sleep(rand.N(2 * time.Millisecond))
				return j.copy(ctx, r)
			})
		}
		first := start()
		for range 2 {
			j.feed(1500)
			before := aborts.Hits()
			testkafka.Eventually(t, "an abort", func() bool {
				j.feed(1)
				return aborts.Hits() > before
			})
			j.feed(1500)
			second := start()
			second.awaitAssigned(2)
			j.feed(500)
			_ = first.stop() // Its last transaction may be one that is aborted.
			first = second
		}
		wantCopiesInKeyOrder(t, j.wantEachOnce())
	})
}

func TestAbortRestartsAtTheCommitAndCostsNoAttempt(t *testing.T) {
	t.Parallel()
	j, seen := newCopyJob(t, 1, 5), newRecorder(t)
	j.member(weir.ConsumerConfig{Retry: weir.RetryPolicy{MaxAttempts: 1}}).start(func(ctx context.Context, r weir.Record) error {
		seen.add(r)
		return j.copy(ctx, r)
	})
	j.AwaitCommit(j.group, j.in, 0, 5)
	j.network.On(kmsg.TxnOffsetCommit).Times(1).Fail(kerr.UnknownServerError)
	j.feed(1)
	j.wantEachOnce()
	seen.wantOffsets(j.in, 0, 0, 1, 2, 3, 4, 5, 5)
	if again := seen.all()[6]; again.Attempt != 1 {
		t.Errorf("after the abort it is attempt %d, want 1", again.Attempt)
	}
}

func TestOneTransactionHoldsManyRecordsAndAStopCommitsIt(t *testing.T) {
	t.Parallel()
	j, seen := newCopyJob(t, 3, 3000), newRecorder(t)
	c := j.member(weir.ConsumerConfig{CommitInterval: time.Hour}).start(func(ctx context.Context, r weir.Record) error {
		defer seen.add(r)
		return j.copy(ctx, r)
	})
	seen.await(3000)
	if early := j.Read(j.out); len(early) > 0 {
		t.Errorf("%d records are visible before any commit", len(early))
	}
	c.mustStop()
	j.wantEachOnce()
	if got := j.network.Count(kmsg.EndTxn); got != 2 {
		t.Errorf("%d transactions, want one for the start and one for the output", got)
	}
}

func TestFinishedWorkAboveAStuckRecordIsVisibleAndNotRepeated(t *testing.T) {
	t.Parallel()
	j := newCopyJob(t, 1, 100)
	cfg := weir.ConsumerConfig{Ordering: weir.Unordered}
	first := j.member(cfg).start(func(ctx context.Context, r weir.Record) error {
		if err := j.copy(ctx, r); err != nil || r.Offset != 3 {
			return err
		}
		return errAfterSending
	})
	j.AwaitRecords(j.out, 99)
	first.mustStop()
	j.AwaitCommit(j.group, j.in, 0, 3)
	j.member(cfg).start(j.copy)
	j.wantEachOnce()
}

func TestOutputWaitsWhenCommitMetadataCannotHoldItsAcks(t *testing.T) {
	t.Parallel()
	j := newCopyJob(t, 1, 2000)
	tooLarge := j.network.On(kmsg.TxnOffsetCommit).Where(func(r kmsg.Request) bool {
		return len(*r.(*kmsg.TxnOffsetCommitRequest).Topics[0].Partitions[0].Metadata) > 100
	}).Fail(kerr.OffsetMetadataTooLarge)
	cfg := weir.ConsumerConfig{Ordering: weir.ByKey}
	first := j.member(cfg).start(func(ctx context.Context, r weir.Record) error {
		if string(r.Key) == "0" {
			return errAfterSending
		}
		return j.copy(ctx, r)
	})
	tooLarge.AwaitHits(1)
	j.AwaitRecords(j.out, 1)
	_ = first.stop() // Its last transaction may be one that is too large.
	j.member(cfg).start(j.copy)
	wantCopiesInKeyOrder(t, j.wantEachOnce())
}

func TestRecordsWithNoOutputAreNotRepeatedWhenTheirCommitFails(t *testing.T) {
	t.Parallel()
	j, seen := newCopyJob(t, 1, 0), newRecorder(t)
	j.member(weir.ConsumerConfig{}).start(seen.handle)
	j.AwaitCommit(j.group, j.in, 0, 0)
	refused := j.network.On(kmsg.TxnOffsetCommit).Times(2).Fail(kerr.RebalanceInProgress)
	j.feed(10)
	refused.AwaitHits(2)
	j.AwaitCommit(j.group, j.in, 0, 10)
	seen.wantOffsets(j.in, 0, offsetRange(0, 10)...)
}

func TestExactlyOnceReadsOnlyCommittedInputAndPassesItsMarkers(t *testing.T) {
	t.Parallel()
	j := newCopyJob(t, 1, 0)
	j.Begin(j.in, testkafka.Numbered(0, 5)...).Abort()
	j.feed(5)
	j.Begin(j.in, testkafka.Numbered(0, 5)...).Abort()
	j.member(weir.ConsumerConfig{}).start(j.copy)
	j.wantEachOnce()
}

func TestSeekKeepsTheOutputFinishedBeforeIt(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		to     int64
		copies [10]int
	}{
		"forward":  {8, [10]int{1, 1, 1, 1, 1, 0, 0, 0, 1, 1}},
		"backward": {2, [10]int{1, 1, 2, 2, 2, 1, 1, 1, 1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, seen := newCopyJob(t, 1, 10), newRecorder(t)
			// The first try is aborted, so the same records are produced again.
			j.onOutput(kmsg.TxnOffsetCommit).Times(1).Fail(kerr.UnknownServerError)
			c := j.member(weir.ConsumerConfig{CommitInterval: time.Hour})
			var once sync.Once
			c.start(func(ctx context.Context, r weir.Record) error {
				defer seen.add(r)
				if r.Offset == 5 {
					once.Do(func() {
						if err := c.Seek(ctx, weir.AtOffset(test.to), r.TopicPartition()); err != nil {
							t.Error(err)
						}
					})
				}
				return j.copy(ctx, r)
			})
			testkafka.Eventually(t, "the last record", func() bool { return slices.Contains(seen.offsets(j.in, 0), 9) })
			c.mustStop()
			j.wantCopies(func(n int) int { return test.copies[n] })
		})
	}
}

func TestSendsBelongToTheAttemptThatMadeThem(t *testing.T) {
	t.Parallel()
	j := newCopyJob(t, 1, 20)
	plain, err := weir.NewProducer(j.client, weir.ProducerConfig[[]byte, []byte]{Value: weir.Bytes()})
	if err != nil {
		t.Fatal(err)
	}
	defer plain.Close(t.Context())
	contexts := make(chan context.Context, 100)
	var key, value []byte // reused by every call
	j.member(weir.ConsumerConfig{}).start(func(ctx context.Context, r weir.Record) error {
		contexts <- ctx
		if _, err := plain.Send(ctx, weir.Message[[]byte, []byte]{Topic: j.out}); err == nil {
			t.Error("a plain producer wrote from an exactly-once handler")
		}
		key, value = append(key[:0], r.Key...), append(value[:0], r.Value...)
		return j.send(ctx, j.out, key, value)
	})
	j.AwaitCaughtUp(j.group, j.in)
	for name, ctx := range map[string]context.Context{"outside a handler": t.Context(), "after the handler has returned": <-contexts} {
		if err := j.send(ctx, j.out, nil, []byte("stray")); !errors.Is(err, weir.ErrNoTransaction) {
			t.Errorf("a send %s gave %v, want ErrNoTransaction", name, err)
		}
	}
	j.wantEachOnce()
}

func TestOutputIsBoundedWhileTransactionsAreHeldUp(t *testing.T) {
	t.Parallel()
	const budget, outputSize, workers = 4 << 20, 64 << 10, 4
	j, large := newCopyJob(t, 1, 80), make([]byte, outputSize)
	bulk := j.Topic(1)
	held := j.onOutput(kmsg.AddOffsetsToTxn).Hold()
	var uncommitted, most atomic.Int64
	j.member(weir.ConsumerConfig{
		Ordering: weir.Unordered, Concurrency: workers, MaxBufferedBytes: budget, CommitInterval: 200 * time.Millisecond,
		OnCommit: func(weir.Offsets) { most.Store(max(most.Load(), uncommitted.Swap(0))) },
	}).start(func(ctx context.Context, r weir.Record) error {
		uncommitted.Add(outputSize)
		return errors.Join(j.send(ctx, bulk, nil, large), j.copy(ctx, r))
	})
	held.AwaitHits(1)
	testkafka.Eventually(t, "the output's share to fill", func() bool { return uncommitted.Load() >= budget/4 })
	held.Clear()
	j.wantEachOnce()
	if limit := int64(budget/4 + 2*workers*outputSize); most.Load() > limit {
		t.Errorf("%d bytes were sent between two commits, want at most %d", most.Load(), limit)
	}
}
