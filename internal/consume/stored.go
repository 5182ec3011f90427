package consume

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/group"
	"github.com/weir-stream/weir/internal/ledger"
	"github.com/weir-stream/weir/internal/position"
	"github.com/weir-stream/weir/internal/topic"
)

// Resolve turns a position into offsets in the topics or, given none, in those that it lists.
func Resolve(ctx context.Context, c *cluster.Cluster, p position.Position, names []string) (topic.Offsets, error) {
	_, partitions, err := covered(ctx, c, p, names)
	if err != nil {
		return nil, err
	}
	return c.Resolve(ctx, cluster.Query{Position: p, Partitions: partitions, Isolation: cluster.ReadCommitted})
}

// covered returns the partitions that a position says something about.
func covered(ctx context.Context, c *cluster.Cluster, p position.Position, names []string) (cluster.Topics, []topic.Partition, error) {
	listed := topic.Sorted(p.Offsets)
	if len(names) == 0 {
		names = topic.Names(listed)
	}
	switch {
	case p.Anchor == position.Unset:
		return nil, nil, position.ErrUnset
	case len(names) == 0 && p.Anchor == position.Offsets:
		return nil, nil, nil
	case len(names) == 0:
		return nil, nil, errors.New("no topic was given")
	}
	topics, err := c.Existing(ctx, names)
	if err != nil {
		return nil, nil, err
	}
	if err := checkPartitions(topics, listed); err != nil {
		return nil, nil, err
	}
	return topics, slices.DeleteFunc(topics.Partitions(), func(tp topic.Partition) bool { return !p.Covers(tp) }), nil
}

func checkPartitions(topics cluster.Topics, partitions []topic.Partition) error {
	for _, tp := range partitions {
		if t, ok := topics[tp.Topic]; ok && (tp.Partition < 0 || int(tp.Partition) >= len(t.Leaders)) {
			return fmt.Errorf("topic %s has no partition %d: it has partitions 0 to %d", tp.Topic, tp.Partition, len(t.Leaders)-1)
		}
	}
	return nil
}

// Committed returns a group's commits in the topics or, given none, all of them.
func Committed(ctx context.Context, store group.Offsets, names []string) (group.Commits, error) {
	commits, err := store.Fetch(ctx, nil, nil, false)
	for tp := range commits {
		if len(names) > 0 && !slices.Contains(names, tp.Topic) {
			delete(commits, tp)
		}
	}
	if err != nil || len(names) == 0 {
		return commits, err
	}
	// The coordinator leaves out the topics that this client may not see, as if they had no commits.
	found := topic.Names(topic.Sorted(commits))
	if unseen := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(found, name) }); len(unseen) > 0 {
		topics, err := cluster.New(store.Kafka).Describe(ctx, unseen)
		if err != nil || errors.Is(topics.Err(), kerr.TopicAuthorizationFailed) {
			return nil, fmt.Errorf("reading the offsets of group %s: %w", store.Group, cluster.Graver(err, topics.Err()))
		}
	}
	return commits, nil
}

// Reset is a change to the commits of a group, worked out but not yet made.
type Reset struct {
	From, To topic.Offsets

	store   group.Offsets
	topics  cluster.Topics
	commits group.Commits
}

// GoesBothWays reports whether some commits would move back and others forward.
func (r *Reset) GoesBothWays() bool {
	var back, forward bool
	for tp, to := range r.To {
		if from, committed := r.From[tp]; committed {
			back, forward = back || to < from, forward || to > from
		}
	}
	return back && forward
}

// PlanReset resolves a position for a group, in whole topics and in single partitions. Given
// neither, it takes those that the position lists, or else the topics that the group has commits for.
func PlanReset(ctx context.Context, c *cluster.Cluster, store group.Offsets, to position.Position, whole []string, single ...topic.Partition) (*Reset, error) {
	commits, err := Committed(ctx, store, nil)
	if err != nil {
		return nil, err
	}
	names := slices.Concat(whole, topic.Names(single))
	if len(names) == 0 && to.Anchor != position.Offsets {
		if names = topic.Names(topic.Sorted(commits)); len(names) == 0 {
			return nil, fmt.Errorf("group %s has no commits, so its topics must be named", store.Group)
		}
	}
	r := &Reset{From: make(topic.Offsets), store: store, commits: commits}
	var partitions []topic.Partition
	if r.topics, partitions, err = covered(ctx, c, to, names); err != nil {
		return nil, err
	}
	if len(single) > 0 {
		if err := checkPartitions(r.topics, single); err != nil {
			return nil, err
		}
		partitions = slices.DeleteFunc(partitions, func(tp topic.Partition) bool {
			return !slices.Contains(whole, tp.Topic) && !slices.Contains(single, tp)
		})
	}
	for _, tp := range partitions {
		if commit, ok := commits[tp]; ok {
			r.From[tp] = commit.Offset
		}
	}
	r.To, err = c.Resolve(ctx, cluster.Query{Position: to, Partitions: partitions, Isolation: cluster.ReadCommitted, Current: r.From})
	return r, err
}

// Apply stores the new offsets, and carries forward what the old commits carried.
// The coordinator itself refuses it while the group has members.
func (r *Reset) Apply(ctx context.Context) error { return r.ApplyTo(ctx, r.To, r.commits) }

// ApplyTo is Apply for some of the new offsets, and for commits that were read later.
func (r *Reset) ApplyTo(ctx context.Context, to topic.Offsets, old group.Commits) error {
	histories := Histories(r.topics, old, func(string) bool { return false })
	commits := make(group.Commits, len(to))
	for tp, offset := range to {
		metadata, _ := ledger.Encode(ledger.At(offset), histories[tp.Topic].Lineage(tp.Partition), ledger.MaxMetadata)
		commits[tp] = group.Commit{Offset: offset, Epoch: ledger.NoEpoch, Metadata: metadata}
	}
	failed := r.store.Store(ctx, group.NoGeneration, commits, group.IDsOf(r.topics))
	if len(failed) == 0 {
		return nil
	}
	partitions := topic.Sorted(failed)
	err := failed[partitions[0]]
	if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.StaleMemberEpoch) {
		return fmt.Errorf("cannot commit for group %s: %w; stop them first, or seek", r.store.Group, group.ErrLive)
	}
	return fmt.Errorf("committing %s for group %s: %w", topic.List(partitions), r.store.Group, err)
}
