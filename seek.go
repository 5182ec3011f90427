package weir

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir-stream/weir/internal/consume"
	"github.com/weir-stream/weir/internal/position"
	"github.com/weir-stream/weir/internal/topic"
)

// Seek moves partitions that this consumer owns. It works from a handler, a callback or any other
// goroutine, and never waits for a handler or an ack. With [AtOffsets] the partitions may be left out.
//
// It commits the pending acks and then the new position. When it returns nil the seek is durable,
// and no record from before it will be started. Running handlers finish first, and their results
// no longer count. If the commit keeps failing for 5 seconds the seek still holds here, the commit
// is retried, and the error names the partitions.
//
// If any partition is not assigned, the error is [ErrNotAssigned] and nothing moves.
func (c *Consumer) Seek(ctx context.Context, to Position, partitions ...TopicPartition) error {
	switch {
	case len(partitions) > 0:
		return c.member.Seek(ctx, to.at, importPartitions(partitions))
	case to.at.Anchor == position.Offsets:
		return c.member.Seek(ctx, to.at, topic.Sorted(to.at.Offsets))
	default:
		return errors.New("no partition to seek: name some, or use SeekAll")
	}
}

// SeekAll is Seek for every partition that this consumer owns now, but those of its retry topics.
// With [AtOffsets] it moves those of them that are listed. Before the first assignment the error
// is [ErrNotAssigned]: call Join first, or seek from OnAssigned.
func (c *Consumer) SeekAll(ctx context.Context, to Position) error {
	return c.member.SeekAll(ctx, to.at)
}

// Commit stores what has been acked, now. It retries for up to 5 seconds.
func (c *Consumer) Commit(ctx context.Context) error { return c.member.Commit(ctx) }

// CommitOffsets stores a position for the partitions that this consumer owns, and does not move
// the stream. It stands until later progress on a partition is committed. Before the consumer
// has joined, it is [Client.CommitOffsets] for its group and topics. Either way a position
// other than [AtOffsets] leaves retry topics alone.
//
// It overrides the guarantee: a crash skips what is below the position and repeats what is above.
// An ExactlyOnce consumer that has joined refuses it.
func (c *Consumer) CommitOffsets(ctx context.Context, to Position) error {
	err := c.member.CommitOffsets(ctx, to.at)
	if !errors.Is(err, consume.ErrNotJoined) {
		return err
	}
	topics := c.cfg.Topics
	if to.at.Anchor != position.Offsets {
		if topics, err = c.knownTopics(ctx); err != nil {
			return err
		}
	}
	_, err = c.client.CommitOffsets(ctx, c.cfg.Group, to, topics...)
	return err
}

// knownTopics returns Topics, and those of TopicPattern that the group has commits in.
func (c *Consumer) knownTopics(ctx context.Context) ([]string, error) {
	topics := slices.Clone(c.cfg.Topics)
	pattern, _ := c.cfg.pattern()
	if pattern == nil {
		return topics, nil
	}
	commits, err := c.client.CommittedOffsets(ctx, c.cfg.Group)
	if err != nil {
		return nil, err
	}
	for tp := range commits {
		isRetry := slices.ContainsFunc(c.cfg.RetryTopics.Topics, func(t RetryTopic) bool { return t.Name == tp.Topic })
		if pattern.MatchString(tp.Topic) && !isRetry && !slices.Contains(topics, tp.Topic) {
			topics = append(topics, tp.Topic)
		}
	}
	if len(topics) == 0 {
		return nil, fmt.Errorf("group %s has no commits in the topics of TopicPattern: call Join first", c.cfg.Group)
	}
	return topics, nil
}
