package consume

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/group"
	"github.com/weir-stream/weir/internal/partition"
	"github.com/weir-stream/weir/internal/retry"
	"github.com/weir-stream/weir/internal/topic"
)

// working returns the commits that hold finished calls.
func (r round) working() round {
	r = maps.Clone(r)
	maps.DeleteFunc(r, func(_ *owned, c partition.Commit) bool { return len(c.Work) == 0 })
	return r
}

func (r round) messages() (count int) {
	for _, c := range r {
		for i := range c.Work {
			count += len(c.Work[i].Output)
		}
	}
	return count
}

// transact produces finished work, and stores its offsets, in one transaction.
func (m *Member) transact(g group.Generation, r round, ids group.IDs) error {
	messages, working := r.messages(), r.working()
	t, produce := m.committer.transactor, produceTogether
	if m.committer.suspects > 0 && m.committer.limits.Work <= fewEach(len(working)) {
		produce = produceApart
	}
	timeout, err := t.Begin()
	ctx, cancel := context.WithTimeout(m.alive, timeout)
	defer cancel()

	var culprit *kgo.Record
	if err == nil {
		m.unlocked(func() { culprit, err = produce(ctx, t, r) })
	}
	produced := err == nil
	if produced {
		err = m.addOffsets(ctx, g, r)
	}
	sent := err == nil // From here on, an error leaves the outcome unknown.
	if sent {
		m.unlocked(func() { err = t.Commit(ctx) })
	}
	if err == nil {
		m.cleared(messages)
		if m.committed(r); t.InDoubt() {
			m.fence()
		}
		return nil
	}

	switch refused := isRefusal(err); {
	case refused && culprit != nil:
		m.convict(working, culprit, err)
	case refused:
		m.suspect(messages, len(working))
	case !produced && ctx.Err() != nil:
		m.timedOut(messages, len(working))
	}
	err = m.transactionFailed(r, err)
	if m.fence(); sent && m.landed(working, ids) {
		m.committed(r)
		return nil
	}
	if !produced {
		m.findMissingTopics(working)
	}
	for o, c := range r {
		if _, worked := working[o]; !worked {
			o.state.Failed(c)
		}
	}
	m.abort(working, err)
	return err
}

// transactionFailed makes the failure known, and returns it in the words that the user sees.
func (m *Member) transactionFailed(r round, cause error) error {
	err := fmt.Errorf("the transaction failed: %w", cause)
	if isRefusal(cause) {
		err = errors.New(err.Error()) // One record's fault is never fatal, whatever its code.
	} else if cluster.IsFatal(err) {
		m.stop(err)
	}
	for o := range r {
		o.commitErr = err
	}
	return err
}

// produceTogether runs without the lock.
func produceTogether(ctx context.Context, t *group.Transactor, r round) (culprit *kgo.Record, err error) {
	records := make([]*kgo.Record, 0, r.messages())
	for _, c := range r {
		for i := range c.Work {
			records = append(records, c.Work[i].Output...)
		}
	}
	return t.Produce(ctx, records)
}

// addOffsets rides out a rebalance, for as long as all the round's partitions stay owned.
func (m *Member) addOffsets(ctx context.Context, g group.Generation, r round) error {
	for failures := 1; ; failures++ {
		var failed map[topic.Partition]error
		m.unlocked(func() { failed = m.committer.transactor.AddOffsets(ctx, g, r.commits()) })
		var err error
		hopeless := false
		for o, c := range r {
			cause := failed[o.Partition]
			err = cluster.Graver(err, cause)
			hopeless = m.shrinkMetadata(c, cause) || cause != nil && !isPassing(cause) || hopeless
		}
		if err == nil || hopeless {
			return err
		}
		m.unlocked(func() { hopeless = !cluster.Sleep(ctx, retry.Network.Delay(failures)) })
		for o := range r {
			hopeless = hopeless || o.gone
		}
		if hopeless {
			return err
		}
		g = m.membership.Generation()
	}
}

func isPassing(err error) bool {
	return kerr.IsRetriable(err) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress) ||
		errors.Is(err, kerr.StaleMemberEpoch) || errors.Is(err, kerr.ConcurrentTransactions)
}

// fence gives the last transaction a final outcome, and makes the next one possible.
func (m *Member) fence() {
	m.persist("cannot start the transactional producer; retrying", m.committer.transactor.Fence)
}

// landed reads back whether a transaction of unknown outcome was committed. Work always changes
// a commit, so one partition is proof for all, some of which may have moved on under another owner.
func (m *Member) landed(r round, ids group.IDs) bool {
	sent := r.commits()
	var stored group.Commits
	m.persist("cannot learn how a transaction ended; retrying", func(ctx context.Context) (err error) {
		stored, err = m.membership.Fetch(ctx, topic.Sorted(sent), ids, true)
		return err
	})
	for o, c := range r {
		if s, ok := stored[o.Partition]; ok && !o.gone && s.Offset == c.Offset && s.Metadata == c.Metadata {
			return true
		}
	}
	return false
}

// persist tries, without the lock, until it succeeds or the member has given up its partitions.
func (m *Member) persist(message string, try func(context.Context) error) {
	for failures := 1; m.alive.Err() == nil; failures++ {
		var err error
		m.unlocked(func() {
			ctx, cancel := context.WithTimeout(m.alive, commitTimeout)
			defer cancel()
			err = try(ctx)
		})
		if err == nil {
			return
		}
		if cluster.IsFatal(err) {
			m.stop(err)
		}
		m.report(&m.problems.commit, message, err)
		m.unlocked(func() { cluster.Sleep(m.alive, retry.Network.Delay(failures)) })
	}
}

// abort has the records of a transaction that did not happen delivered again.
func (m *Member) abort(r round, cause error) {
	for o, c := range r {
		m.dropWork(o.state.Aborted(c))
		if o.gone || o.state.Pass() == o.pass.state {
			continue
		}
		o.pass.aborted = cause
		if m.renew(o); m.stopping.Err() != nil && !cluster.IsFatal(cause) {
			m.committer.last = fmt.Errorf("the last commit failed: %w", cause)
		}
	}
}
