package weir_test

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/testkafka"
)

// impatientMember gives up on a request after a second, commits only when asked, and can be
// replaced at once after a crash.
func impatientMember() weir.ConsumerConfig {
	return weir.ConsumerConfig{CommitInterval: time.Hour, Kafka: []kgo.Opt{kgo.InstanceID("one"), kgo.RequestTimeoutOverhead(time.Second)}}
}

// copyAndCommit feeds one record, and has it committed once the handler has returned.
func (j *copyJob) copyAndCommit(c *testConsumer, seen *recorder) {
	j.t.Helper()
	j.feed(1)
	seen.await(j.produced)
	c.awaitStatus("the call to end", func(s weir.Status) bool { return s.Partitions[weir.TopicPartition{Topic: j.in}].InFlight == 0 })
	go c.Commit(j.t.Context()) //nolint:errcheck // The broker is asked instead.
}

func (j *copyJob) wantEachOnceAfterCrashOf(c *testConsumer) {
	j.t.Helper()
	j.network.Cut()
	cfg := impatientMember()
	cfg.CommitInterval = 0
	j.memberVia(j.Connect(), cfg).start(j.copy)
	j.feed(1)
	j.wantEachOnce()
	j.network.Restore()
	_ = c.stop() // It has been replaced.
}

func TestLateCommitOfAStartRepeatsNoOutput(t *testing.T) {
	t.Parallel()
	j, seen := newCopyJob(t, 1, 0), newRecorder(t)
	late := []*testkafka.Fault{j.network.On(kmsg.OffsetCommit).Times(1).Hold(), j.network.On(kmsg.TxnOffsetCommit).Times(1).Hold()}
	c := j.member(impatientMember()).start(func(ctx context.Context, r weir.Record) error {
		defer seen.add(r)
		return j.copy(ctx, r)
	})
	j.AwaitCommit(j.group, j.in, 0, 0)
	j.copyAndCommit(c, seen)
	j.AwaitCommit(j.group, j.in, 0, 1)
	for _, fault := range late {
		fault.Clear()
		fault.AwaitLanded()
	}
	j.wantEachOnceAfterCrashOf(c)
}

func TestLateEndOfOneTransactionDoesNotCommitHalfOfTheNext(t *testing.T) {
	t.Parallel()
	j, seen := newCopyJob(t, 1, 0), newRecorder(t)
	late := j.onOutput(kmsg.EndTxn).Times(1).Hold()
	c := j.member(impatientMember()).start(func(ctx context.Context, r weir.Record) error {
		defer seen.add(r)
		return j.copy(ctx, r)
	})
	j.copyAndCommit(c, seen)
	j.AwaitCommit(j.group, j.in, 0, 1)

	halfway := j.network.On(kmsg.AddOffsetsToTxn).Hold()
	j.copyAndCommit(c, seen)
	halfway.AwaitHits(1)
	late.Clear()
	late.AwaitLanded()
	j.wantEachOnceAfterCrashOf(c)
}
