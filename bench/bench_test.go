package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestPercentile(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		values        []float64
		percent, want float64
	}{
		{[]float64{7}, 50, 7},
		{[]float64{900, 1, 2}, 50, 2},
		{[]float64{4, 1, 900, 2}, 50, 3},
		{[]float64{100, 0}, 99, 99},
	} {
		if got := percentile(c.values, c.percent); got != c.want {
			t.Errorf("percentile %v of %v is %v, want %v", c.percent, c.values, got, c.want)
		}
	}
}

func TestOnlyARunThatHandledEachRecordOnceCounts(t *testing.T) {
	t.Parallel()
	data := orders(1000)
	for name, c := range map[string]struct {
		times   map[int]int // by id, where it is not 1
		refusal string
	}{
		"all once":                {nil, ""},
		"one lost":                {map[int]int{5: 0}, "counted 999 records"},
		"one repeated":            {map[int]int{5: 2}, "counted 1001 records"},
		"one in place of another": {map[int]int{5: 0, 6: 2}, "checksum"},
	} {
		tally := newTally(data.Partitions)
		var handlers sync.WaitGroup
		for r := range data.all() {
			times, listed := c.times[r.id]
			h, kept := []handler{tally.add, tally.addParallel}[r.id%2], r.export()
			for range times + oneIf(!listed) {
				handlers.Go(func() { h(kept.Partition, kept.Key, kept.Value) })
			}
		}
		handlers.Wait()
		answer, _ := json.Marshal(sample{Count: tally.total().count(), Checksum: tally.total().checksum()})
		peer := contender{command: func(context.Context) ([]string, error) { return []string{"echo", string(answer)}, nil }}
		_, err := peer.spawn(t.Context(), &order{}, new(workload).want(data), time.Minute)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}

func TestTargetsAreJudgedOnMedians(t *testing.T) {
	t.Parallel()
	r := result{Workload: "w", Contenders: []entry{
		{Name: "a", Runs: []figures{{cpu: 9000}, {cpu: 100}, {cpu: 90}}},
		{Name: "b", Runs: []figures{{cpu: 250}, {cpu: 1}, {cpu: 300}}},
	}}
	if err := r.conclude([]target{{"a", cpu, "b", atMost, 0.4}, {"a", cpu, "b", under, 0.4}, {"b", cpu, "", atLeast, 301}}); err != nil {
		t.Fatal(err)
	}
	var page bytes.Buffer
	printTargets(&page, []result{r})
	for _, row := range []string{"| 0.4x | ≤ 0.4x | met‡ |", "| 0.4x | < 0.4x | MISSED‡ |", "| 250 | ≥ 301 | MISSED |"} {
		if !strings.Contains(page.String(), row) {
			t.Errorf("no %q in\n%s", row, &page)
		}
	}
	if r.conclude([]target{{"a", liveHeap, "", atMost, 1}}) == nil {
		t.Error("a figure that was never measured was judged")
	}
}

func TestStoreKeepsOtherWorkloads(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "results.json")
	for _, r := range []result{{Workload: "a", Scale: 1}, {Workload: "b", Scale: 2}, {Workload: "a", Scale: 3}} {
		if err := store(path, r); err != nil {
			t.Fatal(err)
		}
	}
	var got []result
	text, _ := os.ReadFile(path)
	if err := json.Unmarshal(text, &got); err != nil || len(got) != 2 || got[0].Scale != 3 || got[1].Scale != 2 {
		t.Errorf("stored %s: %v", text, err)
	}
}

func TestRecordsAreJSONOfTheStatedSize(t *testing.T) {
	t.Parallel()
	for size, records := range map[int]int{20: 100, 100: 5000, 200: 1000, 1_000_000: 2} {
		for r := range orders(records, withSize(size)).all() {
			if !json.Valid(r.value) || len(r.value) != size || idOf(r.value) != r.id || keyNumberOf(r.key) != r.keyNumber {
				t.Fatalf("record %d of key %d is %s: %.300s", r.id, r.keyNumber, r.key, r.value)
			}
		}
	}
}

func TestLargeValuesCompressLikeRealOnes(t *testing.T) {
	t.Parallel()
	var batch []byte
	for r := range orders(64, withSize(1000)).all() {
		batch = append(batch, r.value...)
	}
	lz4, err := kgo.DefaultCompressor(kgo.Lz4Compression())
	if err != nil {
		t.Fatal(err)
	}
	small, _ := lz4.Compress(new(bytes.Buffer), batch)
	if ratio := float64(len(batch)) / float64(len(small)); ratio < 2.5 || ratio > 3.7 {
		t.Errorf("they compress %.1f:1", ratio)
	}
}

func TestOnlyTheStartOfARequestCanBeAFetch(t *testing.T) {
	t.Parallel()
	near, far := net.Pipe()
	defer near.Close()
	go io.Copy(io.Discard, far) //nolint:errcheck // It ends when near is closed.
	fetches := 0
	conn := &watchedConn{Conn: near, onFetch: func(net.Conn) { fetches++ }}
	const startOfSync, fetch = "\x00\x00\x00\x08\x00\x0e", "\x00\x00\x00\x02\x00\x01"
	for i, write := range []string{startOfSync, fetch, fetch, fetch} { // The first fetch is the rest of the sync.
		if _, err := io.WriteString(conn, write); err != nil || fetches != oneIf(i >= 2) {
			t.Fatalf("after write %d: %d fetches, %v", i, fetches, err)
		}
	}
}

func TestTheLimitIsTheWorkOrTheLongestChain(t *testing.T) {
	t.Parallel()
	if got := evenCost.shortest(orders(100 * workers)); got != time.Second {
		t.Errorf("with many keys the shortest run is %v, want 1s", got)
	}
	if got := evenCost.shortest(orders(300, func(d *dataset) { d.Keys = 1 })); got != 3*time.Second {
		t.Errorf("with one key the shortest run is %v, want 3s", got)
	}
}

func TestEveryTargetIsOnAFigureThatIsShown(t *testing.T) {
	t.Parallel()
	for _, w := range suite() {
		runs := func(name string) bool {
			return name == bestPeer || slices.ContainsFunc(w.contenders, func(c contender) bool { return c.name == name })
		}
		for _, goal := range w.targets {
			if !runs(goal.Contender) || goal.Versus != "" && !runs(goal.Versus) || !slices.Contains(w.show, goal.Metric) {
				t.Errorf("%s has nothing to show for %+v", w.name, goal)
			}
		}
	}
}
