package cluster

import (
	"testing"
	"time"
)

func TestOnlyListingsOfALargeClusterAreSpacedOut(t *testing.T) {
	t.Parallel()
	for partitions, want := range map[int]time.Duration{100: watchInterval, 10_000: 10 * time.Second, 200_000: time.Minute} {
		topics := Topics{"orders": {Leaders: make([]Leader, partitions)}}
		if all, named := watchPause(nil, topics), watchPause([]string{"orders"}, topics); all != want || named != watchInterval {
			t.Errorf("with %d partitions: %v for all topics, and %v for one by name", partitions, all, named)
		}
	}
}
