package weir_test

import (
	"maps"
	"testing"
	"time"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/testkafka"
)

func TestCommittedOffsetsCoversAllTopicsOrTheNamedOnes(t *testing.T) {
	r := newTopicRig(t, 3, 5)
	other := weir.TopicPartition{Topic: r.Topic(1)}
	want := func(want weir.Offsets, topics ...string) {
		t.Helper()
		if got, err := r.client.CommittedOffsets(r.ctx(), r.group, topics...); err != nil || !maps.Equal(got, want) {
			t.Errorf("for %v: got %v and %v, want %v", topics, got, err, want)
		}
	}
	want(nil)
	all := weir.Offsets{r.tp(0): 2, r.tp(2): 5, other: 0}
	_, err := r.client.CommitOffsets(r.ctx(), r.group, weir.AtOffsets(all))
	r.must(err)
	want(all)
	want(weir.Offsets{r.tp(0): 2, r.tp(2): 5}, r.topic)
}

func TestCommitOffsetsMovesAStoppedGroupAndRefusesALiveOne(t *testing.T) {
	r := newTopicRig(t, 1, 5)
	c, got := r.consumer(weir.ConsumerConfig{}), newRecorder(t)
	r.must(c.CommitOffsets(r.ctx(), weir.AtTime(r.timeOf(3)))) // before it joins
	c.start(got.handle)
	r.awaitCommit(0, 5)
	got.wantOffsets(r.topic, 0, 3, 4)

	_, err := r.client.CommitOffsets(r.ctx(), r.group, weir.Beginning())
	r.wantError(err, "live members")
	c.mustStop()
	_, err = r.client.CommitOffsets(r.ctx(), r.group, weir.AtOffset(6))
	r.wantError(err, "0 to 5")
	r.wantCommit(0, 5)
}

func TestCommitOffsetsDoesNotSkipWaitingRetriesUnasked(t *testing.T) {
	r := newTopicRig(t, 1, 5)
	retries := r.topic + "-retry"
	r.CreateTopic(retries, 1)
	r.Fill(retries, 5)
	r.Commit(r.group, r.topic, 0, 3, "")
	r.Commit(r.group, retries, 0, 1, "")

	_, err := r.client.CommitOffsets(r.ctx(), r.group, weir.AtOffset(2))
	r.wantError(err, retries)
	r.wantCommit(0, 3)
	_, err = r.client.CommitOffsets(r.ctx(), r.group, weir.AtOffset(1))
	r.must(err)
	r.wantCommit(0, 1)

	c, err := weir.NewConsumer(r.client, weir.ConsumerConfig{
		Group: r.group, TopicPattern: r.topic + ".*",
		RetryTopics: weir.RetryTopics{Topics: []weir.RetryTopic{{Name: retries, Delay: time.Hour}}},
	})
	r.must(err)
	r.must(c.CommitOffsets(r.ctx(), weir.End()))
	r.wantCommit(0, 5)
	if got := r.Committed(r.group, retries, 0); got != 1 {
		t.Errorf("the retry topic's commit has moved to %d", got)
	}
}

func TestExactlyOnceRefusesToCommitOffsetsApartFromTheirOutput(t *testing.T) {
	r := newTopicRig(t, 1, 5)
	r.wantError(r.joined(weir.ConsumerConfig{Guarantee: weir.ExactlyOnce}).CommitOffsets(r.ctx(), weir.End()), "use Seek")
	r.awaitCommit(0, 0) // A transaction shows its offsets a moment after it has committed.
}

func TestAnEmptyTopicNameIsAnError(t *testing.T) {
	t.Parallel()
	if offsets, err := testkafka.New(t).Connect().Resolve(t.Context(), weir.End(), ""); err == nil {
		t.Errorf("got %v and no error", offsets)
	}
}
