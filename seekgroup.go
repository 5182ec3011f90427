package weir

import (
	"context"
	"fmt"

	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/consume"
	"github.com/weir-stream/weir/internal/control"
	"github.com/weir-stream/weir/internal/group"
	"github.com/weir-stream/weir/internal/topic"
)

// SeekConfig steers [Client.SeekGroup].
type SeekConfig struct {
	// Topics move whole, and Partitions alone. With neither, the seek is for the partitions that
	// [AtOffsets] lists, or else for the one topic that the group has commits in.
	Topics     []string
	Partitions []TopicPartition

	// AllTopics lets a seek that names none move several topics: all that the group has commits in.
	// That includes retry topics, where even a rewind can pass over records that still wait.
	AllTopics bool

	// DryRun only works out the moves. It is also the preview of [Client.CommitOffsets].
	DryRun bool
}

// Move is what a seek does to one partition.
type Move struct {
	TopicPartition

	// From is the commit when the position was resolved, or -1 if there was none.
	From, To int64

	// Done is set once the group has stored the move.
	Done bool
}

// SeekGroup moves a consumer group, running or not, and returns each partition's move, in order.
//
// The position is resolved once. For a group with no members it is committed. A running group's
// consumers must have a ControlTopic: SeekGroup writes one command there, and waits until each
// partition's owner has applied it as [Consumer.Seek] would. Each partition moves once, even if it
// changes hands meanwhile. If the group stops meanwhile, the rest is committed.
//
// Give ctx a deadline. If it ends after the command was written, the moves come with the error,
// and those that are not Done will still be made when their owners read it.
func (c *Client) SeekGroup(ctx context.Context, name string, to Position, cfg SeekConfig) ([]Move, error) {
	store, err := c.offsetsOf(name)
	if err != nil {
		return nil, err
	}
	only := make([]topic.Partition, len(cfg.Partitions))
	for i, tp := range cfg.Partitions {
		only[i] = topic.Partition(tp)
	}
	brokers := cluster.New(c.kafka)
	plan, err := consume.PlanReset(ctx, brokers, store, to.at, cfg.Topics, only...)
	if err != nil {
		return nil, fmt.Errorf("seeking group %s: %w", name, err)
	}
	if len(cfg.Topics)+len(cfg.Partitions) == 0 && !cfg.AllTopics {
		if err := refuseSeveralTopics(name, to, plan, "in SeekConfig.Topics, or set AllTopics"); err != nil {
			return nil, err
		}
	}
	pending := plan.To
	if !cfg.DryRun {
		seek := control.Seek{
			Cluster: brokers, Store: store, Dial: c.dial, Commit: plan.ApplyTo,
			Roster: func(ctx context.Context) (group.Roster, error) { return c.roster(ctx, store) },
		}
		if pending, err = seek.Run(ctx, plan.To); err != nil {
			err = fmt.Errorf("seeking group %s: %w", name, err)
		}
	}
	var moves []Move
	for _, tp := range topic.Sorted(plan.To) {
		from, committed := plan.From[tp]
		if !committed {
			from = -1
		}
		_, waits := pending[tp]
		moves = append(moves, Move{TopicPartition: TopicPartition(tp), From: from, To: plan.To[tp], Done: !waits})
	}
	return moves, err
}
