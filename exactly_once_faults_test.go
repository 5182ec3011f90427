package weir_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/testkafka"
)

// muddleEndTxn lets the broker commit, and has the client hear of an error.
func muddleEndTxn(r kmsg.Response) { r.(*kmsg.EndTxnResponse).ErrorCode = kerr.UnknownServerError.Code }

func TestExactlyOnceSettlesLostRequestsAndResponses(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		inject     func(*copyJob) *testkafka.Fault
		deliveries int // 0: the outcome decides
	}{
		"Produce response lost":         {func(j *copyJob) *testkafka.Fault { return j.network.On(kmsg.Produce).Times(1).DropResponse() }, 0},
		"AddOffsetsToTxn response lost": {func(j *copyJob) *testkafka.Fault { return j.onOutput(kmsg.AddOffsetsToTxn).Times(1).DropResponse() }, 0},
		"TxnOffsetCommit response lost": {func(j *copyJob) *testkafka.Fault { return j.onOutput(kmsg.TxnOffsetCommit).Times(1).DropResponse() }, 0},
		"EndTxn response lost":          {func(j *copyJob) *testkafka.Fault { return j.onOutput(kmsg.EndTxn).Times(1).DropResponse() }, 1},
		"every EndTxn response lost":    {func(j *copyJob) *testkafka.Fault { return j.onOutput(kmsg.EndTxn).DropResponse() }, 1},
		"committed, but told otherwise": {func(j *copyJob) *testkafka.Fault { return j.onOutput(kmsg.EndTxn).Times(1).Rewrite(muddleEndTxn) }, 1},
		"EndTxn refused": {func(j *copyJob) *testkafka.Fault {
			return j.onOutput(kmsg.EndTxn).Times(1).Fail(kerr.UnknownServerError)
		}, 2},
		"EndTxn never arrives": {func(j *copyJob) *testkafka.Fault { return j.onOutput(kmsg.EndTxn).Times(1).Hold() }, 0},
		"rebalance in progress": {func(j *copyJob) *testkafka.Fault {
			return j.onOutput(kmsg.TxnOffsetCommit).Times(2).Fail(kerr.IllegalGeneration)
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, seen := newCopyJob(t, 1, 1), newRecorder(t)
			fault := test.inject(j)
			c := j.member(weir.ConsumerConfig{Kafka: []kgo.Opt{kgo.TransactionTimeout(3 * time.Second)}})
			c.start(func(ctx context.Context, r weir.Record) error {
				seen.add(r)
				return j.copy(ctx, r)
			})
			fault.AwaitHits(1)
			c.awaitStatus("the commit", func(s weir.Status) bool {
				return s.Partitions[weir.TopicPartition{Topic: j.in}].Committed == 1
			})
			if got := len(seen.all()); test.deliveries > 0 && got != test.deliveries {
				t.Errorf("%d deliveries, want %d", got, test.deliveries)
			}
			fault.Clear()
			j.feed(20)
			j.wantEachOnce()
		})
	}
}

func TestZombieIsFenced(t *testing.T) {
	t.Parallel()
	inEachGroupKind(t, func(t *testing.T, kind groupKind) {
		j := newCopyJob(t, 1, 0)
		options := func() []kgo.Opt { return append(kind.options(), kgo.SessionTimeout(time.Second)) }
		zombie := j.member(weir.ConsumerConfig{Kafka: options()}).start(j.copy)
		zombie.awaitAssigned(1)

		// It stalls with its output written, and is put out of the group without hearing of it.
		stalled := j.onOutput(kmsg.AddOffsetsToTxn).Hold()
		j.feed(50)
		stalled.AwaitHits(1)
		deaf := []*testkafka.Fault{j.network.On(kmsg.Heartbeat).Hold(), j.network.On(kmsg.ConsumerGroupHeartbeat).Hold()}
		if kind.name == kip848Group.name { // Its session timeout is the broker's.
			leave := kmsg.NewPtrConsumerGroupHeartbeatRequest()
			leave.Group, leave.MemberID, leave.MemberEpoch = j.group, zombie.State().MemberID, -1
			if _, err := leave.RequestWith(t.Context(), j.Kafka); err != nil {
				t.Fatal(err)
			}
		}
		j.memberVia(j.Connect(), weir.ConsumerConfig{Kafka: options()}).start(j.copy)
		j.AwaitCaughtUp(j.group, j.in)

		sent := j.network.Count(kmsg.TxnOffsetCommit)
		stalled.Clear()
		j.network.AwaitCount(kmsg.TxnOffsetCommit, sent+1)
		for _, fault := range deaf {
			fault.Clear()
		}
		j.wantEachOnce()
	})
}

func TestSuccessorWaitsForAnOpenTransactionsOffsets(t *testing.T) {
	t.Parallel()
	j := newCopyJob(t, 1, 50)
	ending := j.onOutput(kmsg.EndTxn).Hold()
	j.member(weir.ConsumerConfig{Kafka: []kgo.Opt{kgo.SessionTimeout(time.Second)}}).start(j.copy)
	ending.AwaitHits(1)
	j.network.On(kmsg.Heartbeat).Hold()

	network := testkafka.NewNetwork(t)
	waiting := network.On(kmsg.OffsetFetch).Where(func(r kmsg.Request) bool {
		return r.(*kmsg.OffsetFetchRequest).RequireStable
	}).Rewrite(func(kmsg.Response) {})
	j.memberVia(j.Connect(network.Opt()), weir.ConsumerConfig{}).start(j.copy)
	waiting.AwaitHits(4)
	ending.Clear()
	j.feed(50)
	j.wantEachOnce()
}

func TestRestartedStaticMemberEndsItsOpenTransaction(t *testing.T) {
	t.Parallel()
	j := newCopyJob(t, 1, 50)
	cfg := weir.ConsumerConfig{Kafka: []kgo.Opt{kgo.InstanceID("one"), kgo.TransactionTimeout(2 * testkafka.Patience)}}
	ending := j.onOutput(kmsg.EndTxn).Hold()
	j.member(cfg).start(j.copy)
	ending.AwaitHits(1)
	j.network.Cut()
	j.memberVia(j.Connect(), cfg).start(j.copy)
	j.wantEachOnce()
}

func TestStopReportsALastTransactionThatFailed(t *testing.T) {
	t.Parallel()
	j, seen := newCopyJob(t, 1, 5), newRecorder(t)
	c := j.member(weir.ConsumerConfig{CommitInterval: time.Hour}).start(func(ctx context.Context, r weir.Record) error {
		seen.add(r)
		return j.copy(ctx, r)
	})
	seen.await(5)
	j.network.On(kmsg.TxnOffsetCommit).Times(1).Fail(kerr.UnknownServerError)
	if err := c.stop(); !errors.Is(err, kerr.UnknownServerError) {
		t.Errorf("Run returned %v, want the transaction's error", err)
	}
	j.member(weir.ConsumerConfig{}).start(j.copy)
	j.wantEachOnce()
}

func TestExactlyOnceStopsWithoutAuthorization(t *testing.T) {
	t.Parallel()
	for key, denial := range map[kmsg.Key]*kerr.Error{
		kmsg.InitProducerID: kerr.TransactionalIDAuthorizationFailed,
		kmsg.Produce:        kerr.TopicAuthorizationFailed,
	} {
		t.Run(key.Name(), func(t *testing.T) {
			t.Parallel()
			j := newCopyJob(t, 1, 5)
			j.network.On(key).Fail(denial)
			if err := j.member(weir.ConsumerConfig{}).start(j.copy).wait(); !errors.Is(err, denial) {
				t.Errorf("Run returned %v, want %v", err, denial)
			}
			if got := j.Committed(j.group, j.in, 0); got > 0 {
				t.Errorf("the commit is %d", got)
			}
		})
	}
}

func TestCommitReportsATransactionThatAborted(t *testing.T) {
	t.Parallel()
	j, seen := newCopyJob(t, 1, 2), newRecorder(t)
	j.onOutput(kmsg.EndTxn).Times(1).Fail(kerr.UnknownServerError)
	c := j.member(weir.ConsumerConfig{CommitInterval: time.Hour})
	c.start(func(ctx context.Context, r weir.Record) error {
		seen.add(r)
		return j.copy(ctx, r)
	})
	testkafka.Eventually(t, "the first record to be finished", func() bool { return len(seen.all()) == 2 })
	if err := c.Commit(t.Context()); err == nil {
		t.Error("Commit returned nil, and nothing was committed")
	}
}
