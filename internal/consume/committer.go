package consume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/group"
	"github.com/weir-stream/weir/internal/partition"
	"github.com/weir-stream/weir/internal/retry"
	"github.com/weir-stream/weir/internal/topic"
)

const (
	// commitTimeout bounds one commit request, and commitPatience a caller's wait for a commit.
	commitTimeout  = 10 * time.Second
	commitPatience = 5 * time.Second

	// refreshAfter is well below the shortest offset retention that Kafka allows, one minute.
	refreshAfter = 20 * time.Second

	// doubtFor is how long an unanswered commit is expected to be able to land.
	doubtFor = time.Minute
)

// committer is the state of the only goroutine that writes offsets.
type committer struct {
	limits     partition.Limits
	doubtUntil time.Time
	ready      bool  // commits can be read and written
	last       error // of the commit made when the member stopped, or missed when it was put out of the group

	transactor *group.Transactor // ExactlyOnce only
	suspects   int               // messages still to go in small transactions, to find a refused one
}

// round is the commits that are on their way.
type round map[*owned]partition.Commit

// tickets are the commits that a caller waits for.
type tickets map[*owned]partition.Ticket

// commitLoop takes the lock itself.
func (m *Member) commitLoop() {
	ticker := time.NewTicker(m.group.CommitInterval)
	defer ticker.Stop()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cfg.Guarantee == partition.ExactlyOnce {
		m.committer.transactor = group.NewTransactor(m.membership, m.cfg.Dial)
		defer m.unlocked(m.committer.transactor.Close)
		m.fence()
	}
	m.committer.ready = true
	m.notify()

	var again <-chan time.Time
	for failures := 0; m.alive.Err() == nil; {
		var now time.Time
		m.unlocked(func() {
			select {
			case now = <-ticker.C:
			case <-m.kick:
			case <-again:
			case <-m.alive.Done():
			}
		})
		if !now.IsZero() || m.captureOwed {
			m.capture(now)
		}
		if again = nil; m.commitRound() {
			failures = 0
		} else {
			failures++
			again = time.After(retry.Network.Delay(failures))
		}
	}
}

// commitSoon asks for progress to be committed before the interval is up.
func (e *Engine) commitSoon() {
	e.captureOwed = true
	signal(e.kick)
}

// capture asks for all progress to be stored. Now is zero unless the interval is up.
func (m *Member) capture(now time.Time) {
	m.captureOwed = false
	for _, o := range m.owned {
		if o.state == nil || o.abandoned {
			continue
		}
		if !m.cfg.ManualCommit {
			m.sync(o.pass)
			o.state.Capture()
		}
		if !now.IsZero() && now.Before(m.committer.doubtUntil) {
			o.state.Rewrite()
		}
	}
}

// refreshCommits keeps the commits of idle partitions from expiring.
func (m *Member) refreshCommits(now time.Time) {
	for _, o := range m.owned {
		if o.opened && !o.draining && now.Sub(o.storedAt) > refreshAfter && !o.state.Dirty() {
			o.state.Rewrite()
			signal(m.kick)
		}
	}
}

// commitRound makes the commits that are due, and reports whether all succeeded.
func (m *Member) commitRound() bool {
	// The generation is read while these partitions are known to be owned. If they are lost before
	// the request arrives, the coordinator refuses it.
	generation := m.membership.Generation()
	r, ids := make(round), make(group.IDs)
	var err error
	for _, o := range m.owned {
		if o.state == nil || !o.state.Dirty() {
			continue
		}
		// Older requests name the topic, and would store the offset for its successor.
		if !m.cluster.Exists(o.Topic, o.topicID) {
			o.commitErr = &cluster.MissingTopicError{Topic: o.Topic}
			err = o.commitErr
			continue
		}
		if c, due := o.state.NextCommit(m.committer.limits); due {
			r[o], ids[o.Topic] = c, o.topicID
		} else {
			m.notify()
		}
	}
	if r.messages() > 0 {
		err = cluster.Graver(err, m.transact(generation, r, ids))
	} else if len(r) > 0 {
		err = cluster.Graver(err, m.commitWithoutOutput(generation, r, ids))
	}
	if m.membership.TakeUnanswered() {
		m.committer.doubtUntil = time.Now().Add(doubtFor)
	}
	m.reclaimOutput()
	m.roundEnded(err)
	return err == nil
}

func (m *Member) roundEnded(err error) {
	m.rounds++
	m.notify()
	if m.alive.Err() != nil {
		return
	}
	if err != nil {
		m.counters.CommitFailures++
		err = fmt.Errorf("committing: %w", err)
	}
	if cluster.IsFatal(err) {
		m.stop(err)
	}
	m.report(&m.problems.commit, "a commit failed; retrying", err)
}

func (r round) commits() group.Commits {
	commits := make(group.Commits, len(r))
	for o, c := range r {
		commits[o.Partition] = group.Commit{Offset: c.Offset, Epoch: c.Epoch, Metadata: c.Metadata}
	}
	return commits
}

// commitWithoutOutput stores offsets alone. ExactlyOnce uses a transaction all the same, since
// nothing could stop an ordinary commit from landing late, on top of one that had output.
func (m *Member) commitWithoutOutput(g group.Generation, r round, ids group.IDs) (err error) {
	var failed map[topic.Partition]error
	t := m.committer.transactor
	m.unlocked(func() {
		ctx, cancel := context.WithTimeout(m.alive, commitTimeout)
		defer cancel()
		if t != nil {
			failed = t.Store(ctx, g, r.commits())
		} else {
			failed = m.membership.Store(ctx, g, r.commits(), ids)
		}
	})
	for o, c := range r {
		cause := failed[o.Partition]
		if cause == nil {
			continue
		}
		delete(r, o)
		if o.state.Failed(c); len(c.Work) > 0 {
			m.dropWork(o.state.Postpone(c)) // It sent nothing, so no record need come again.
		}
		if m.shrinkMetadata(c, cause) || o.gone {
			signal(m.kick)
			continue
		}
		if t == nil && (errors.Is(cause, kerr.RequestTimedOut) || errors.Is(cause, kerr.CoordinatorNotAvailable)) {
			m.committer.doubtUntil = time.Now().Add(doubtFor) // The write timed out, and may yet replicate.
		}
		o.commitErr, err = cause, cluster.Graver(err, cause)
	}
	if m.committed(r); t != nil && (len(failed) > 0 || t.InDoubt()) {
		m.fence()
	}
	return err
}

// shrinkMetadata reports whether a commit failed for its size, so that a smaller one can succeed.
func (m *Member) shrinkMetadata(c partition.Commit, cause error) bool {
	if !errors.Is(cause, kerr.OffsetMetadataTooLarge) || c.Metadata == "" {
		return false
	}
	limit := &m.committer.limits.Metadata
	if smaller := len(c.Metadata) * 3 / 4; smaller < *limit {
		*limit = smaller
		m.cfg.Log.Warn("the broker refused commit metadata as too large; storing less, which may cost repeats", "characters", smaller)
	}
	return true
}

// committed applies the commits that are now stored.
func (m *Member) committed(r round) {
	if onCommit := m.group.OnCommit; onCommit != nil && len(r) > 0 {
		offsets := make(topic.Offsets, len(r))
		for o, c := range r {
			offsets[o.Partition] = c.Offset
		}
		var err error
		m.unlocked(func() {
			defer retry.Recover(&err)
			onCommit(offsets)
		})
		if err != nil {
			m.cfg.Log.Error("OnCommit failed", "error", err)
		}
	}
	now := time.Now()
	for o, c := range r {
		m.dropWork(c.Work)
		m.dropWork(o.state.Committed(c))
		o.commitErr, o.storedAt = nil, now
		if c.Overflow {
			m.cfg.Log.Warn("commit metadata cannot hold all the finished work; after a crash the rest would be done again", "partition", o.Partition)
		}
		if o.state.Dirty() {
			signal(m.kick)
		}
		o.pass.wakeReader()
	}
	m.notify()
}

// store waits for commits. It retries until ctx ends, and then names the partitions that it lacks.
func (m *Member) store(ctx context.Context, wanted tickets) error {
	signal(m.kick)
	var (
		lacking []*owned
		cause   error
	)
	m.await(ctx, func() bool {
		for o, ticket := range wanted {
			switch {
			case o.state.Durable(ticket):
			case o.gone:
				lacking, cause = append(lacking, o), ErrNotAssigned
			case cluster.IsFatal(o.commitErr):
				lacking, cause = append(lacking, o), o.commitErr
			default:
				return false
			}
			delete(wanted, o)
		}
		return true
	})
	for o, ticket := range wanted {
		if !o.state.Durable(ticket) {
			lacking, cause = append(lacking, o), cmp.Or(o.commitErr, cause)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return fmt.Errorf("not stored for %s: %w", topic.List(partitionsOf(lacking)), cmp.Or(cause, ctx.Err()))
}
