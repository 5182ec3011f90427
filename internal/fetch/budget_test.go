package fetch

import (
	"testing"
	"time"

	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/topic"
)

// waitingOn returns a broker whose one cursor waits for data, with that many offsets to come.
func waitingOn(f *Fetcher, backlog, largest int64) *broker {
	c := &Cursor{f: f, until: 100, waiting: true, largest: largest, ends: Ends{backlog, backlog}, history: history{epoch: -1}}
	return &broker{f: f, cursors: map[topic.Partition]*Cursor{{}: c}}
}

func fetches(b *broker) bool { return len(b.plan(time.Now(), func() {}).targets) > 0 }

func TestOnlyOneFetchOfABatchLargerThanThePoolRunsAtATime(t *testing.T) {
	t.Parallel()
	f := &Fetcher{budget: newBudget(1 << 20), cluster: cluster.New(nil)}
	if !fetches(waitingOn(f, 0, 1<<20)) || f.budget.raw.used >= 1<<20 {
		t.Fatalf("an idle poll reserved %d bytes", f.budget.raw.used)
	}
	if first, second := fetches(waitingOn(f, 1, 1<<20)), fetches(waitingOn(f, 1, 1<<20)); !first || second {
		t.Errorf("the first broker fetches: %t; the second: %t", first, second)
	}
}

func TestADebtHoldsFetchesBackButCannotStopThem(t *testing.T) {
	t.Parallel()
	f := &Fetcher{budget: newBudget(1 << 20), cluster: cluster.New(nil)}
	f.Owe(1 << 20)
	idle, first, second := fetches(waitingOn(f, 0, 0)), fetches(waitingOn(f, 1, 0)), fetches(waitingOn(f, 1, 0))
	if !idle || !first || second {
		t.Errorf("the idle broker polls: %t; the first with data fetches: %t; the second: %t", idle, first, second)
	}
	if f.Owe(0); !fetches(waitingOn(f, 1, 0)) {
		t.Error("the debt is paid, and fetches are still held back")
	}
}

func TestFetchesLeaveRoomForABatchOfUnknownSize(t *testing.T) {
	t.Parallel()
	f := &Fetcher{budget: newBudget(1 << 20), cluster: cluster.New(nil)}
	f.budget.decoded.used, f.budget.views.used = f.budget.decoded.limit, f.budget.views.limit
	for fetches(waitingOn(f, 1, 0)) {
	}
	if free := f.budget.limit() - f.budget.used(); free < f.budget.limit()/4 {
		t.Errorf("%d of %d bytes are free", free, f.budget.limit())
	}
}
