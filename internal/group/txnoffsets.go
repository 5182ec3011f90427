package group

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/topic"
)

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

// afterMarkers repeats a request for as long as the coordinator is busy ending a transaction.
func afterMarkers(ctx context.Context, request func() error) error {
	for {
		if err := request(); !errors.Is(err, kerr.ConcurrentTransactions) || !cluster.Sleep(ctx, concurrentBackoff) {
			return err
		}
	}
}
