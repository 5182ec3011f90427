package weir_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/testkafka"
)

func TestTruncationRepeatsNothingFromATransactionInFlight(t *testing.T) {
	t.Parallel()
	testkafka.FakeOnly(t)
	j := newCopyJob(t, 1, 10)
	ending := j.onOutput(kmsg.EndTxn).Hold()
	j.member(weir.ConsumerConfig{}).start(j.copy)
	ending.AwaitHits(1)

	// A new leader says that its log differs from offset 8 on.
	diverged := j.network.On(kmsg.OffsetForLeaderEpoch).Times(1).Rewrite(func(r kmsg.Response) {
		end := &r.(*kmsg.OffsetForLeaderEpochResponse).Topics[0].Partitions[0]
		end.LeaderEpoch, end.EndOffset = 0, 8
	})
	if err := j.Fake.MoveTopicPartition(j.in, 0, (j.Fake.LeaderFor(j.in, 0)+1)%3); err != nil {
		t.Fatal(err)
	}
	diverged.AwaitHits(1)
	time.Sleep(100 * time.Millisecond) // The right reaction is to wait, which gives no signal.
	ending.Clear()
	j.Logs.Await("truncated")

	j.feed(1)
	copies := map[int]int{}
	for _, r := range j.settled(j.out) {
		copies[copiedNumber(r.Value)]++
	}
	for n := range 8 {
		if copies[n] != 1 {
			t.Fatalf("record %d is in the output %d times", n, copies[n])
		}
	}
}

func TestAbortedReplayIsNotMistakenForTheCommitBeforeItsSeek(t *testing.T) {
	t.Parallel()
	j, seen := newCopyJob(t, 1, 1), newRecorder(t)
	tp := weir.TopicPartition{Topic: j.in}
	committing, replayed := make(chan struct{}), make(chan struct{})
	holdCommitter := sync.OnceFunc(func() {
		close(committing)
		<-replayed
	})
	c := j.member(weir.ConsumerConfig{OnCommit: func(offsets weir.Offsets) {
		if offsets[tp] == 1 {
			holdCommitter()
		}
	}}).start(func(ctx context.Context, r weir.Record) error {
		defer seen.add(r)
		return j.copy(ctx, r)
	})
	testkafka.Receive(t, "the first transaction", committing)
	refused := j.network.On(kmsg.EndTxn).Times(1).Fail(kerr.UnknownServerError)
	sought := make(chan error, 1)
	go func() { sought <- c.Seek(t.Context(), weir.Beginning(), tp) }()
	seen.await(2)
	c.awaitStatus("the replay to finish", func(s weir.Status) bool { return s.Partitions[tp].InFlight == 0 })
	close(replayed)
	if err := testkafka.Receive(t, "the seek", sought); err != nil {
		t.Fatal(err)
	}
	refused.AwaitHits(1)
	j.feed(1)
	j.wantCopies(func(n int) int { return 2 - n })
}

func TestStuckKeyThatOverflowsTheMetadataDelaysNoOtherPartition(t *testing.T) {
	t.Parallel()
	j := newCopyJob(t, 2, 10_000)
	j.network.On(kmsg.TxnOffsetCommit).Where(func(r kmsg.Request) bool {
		for _, p := range r.(*kmsg.TxnOffsetCommitRequest).Topics[0].Partitions {
			if len(*p.Metadata) > 100 {
				return true
			}
		}
		return false
	}).Fail(kerr.OffsetMetadataTooLarge)
	var repaired atomic.Bool
	j.member(weir.ConsumerConfig{Ordering: weir.ByKey, MaxBufferedBytes: 8 << 20}).start(func(ctx context.Context, r weir.Record) error {
		if string(r.Key) == "0" && !repaired.Load() {
			return weir.RetryAfter(errAfterSending, 50*time.Millisecond)
		}
		return j.copy(ctx, r)
	})
	for range 2 {
		j.feed(5000)
		j.AwaitCommit(j.group, j.in, 1, j.Ends(j.in)[1])
	}
	repaired.Store(true)
	wantCopiesInKeyOrder(t, j.wantEachOnce())
}
