package weir

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/consume"
	"github.com/weir-stream/weir/internal/group"
	"github.com/weir-stream/weir/internal/topic"
)

// Resolve turns a position into an offset for each partition of the topics. With [AtOffsets] it
// checks the listed partitions, and the topics may be left out. An absolute offset outside the
// log is an error; a relative one is clamped.
func (c *Client) Resolve(ctx context.Context, p Position, topics ...string) (Offsets, error) {
	if c.closed.Load() {
		return nil, errClientClosed
	}
	offsets, err := consume.Resolve(ctx, cluster.New(c.kafka), p.at, topics)
	if err != nil {
		return nil, err
	}
	return exportOffsets(offsets), nil
}

// CommittedOffsets returns a group's commits in the topics or, with none given, all of them.
// Partitions with no commit are absent.
func (c *Client) CommittedOffsets(ctx context.Context, group string, topics ...string) (Offsets, error) {
	store, err := c.offsetsOf(group)
	if err != nil {
		return nil, err
	}
	commits, err := consume.Committed(ctx, store, topics)
	if err != nil {
		return nil, err
	}
	offsets := make(Offsets, len(commits))
	for tp, commit := range commits {
		offsets[TopicPartition(tp)] = commit.Offset
	}
	return offsets, nil
}

// CommitOffsets stores a position for a group, and returns the offsets that it stored. With no
// topics it takes those that [AtOffsets] lists, or else those that the group has commits for. Then it
// refuses a rewind that moves another topic forward, as that may skip records which wait for a retry.
// It refuses a group with live members.
func (c *Client) CommitOffsets(ctx context.Context, group string, to Position, topics ...string) (Offsets, error) {
	store, err := c.offsetsOf(group)
	if err != nil {
		return nil, err
	}
	reset, err := consume.PlanReset(ctx, cluster.New(c.kafka), store, to.at, topics)
	if err == nil && len(topics) == 0 && reset.GoesBothWays() {
		err = refuseSeveralTopics(group, to, reset, "as arguments")
	}
	if err == nil {
		err = reset.Apply(ctx)
	}
	if err != nil {
		return nil, err
	}
	return exportOffsets(reset.To), nil
}

// refuseSeveralTopics checks a reset for which no topic was named.
func refuseSeveralTopics(group string, to Position, reset *consume.Reset, how string) error {
	if names := topic.Names(topic.Sorted(reset.To)); len(names) > 1 && len(to.at.Offsets) == 0 {
		return fmt.Errorf("group %s has commits in several topics (%s), and some may be retry topics: name those to move %s",
			group, strings.Join(names, ", "), how)
	}
	return nil
}

func (c *Client) offsetsOf(name string) (group.Offsets, error) {
	switch {
	case c.closed.Load():
		return group.Offsets{}, errClientClosed
	case name == "":
		return group.Offsets{}, errors.New("the group's name is empty")
	default:
		return group.Offsets{Kafka: c.kafka, Group: name}, nil
	}
}
