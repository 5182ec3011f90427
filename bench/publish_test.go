package main

import (
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// threePeers is a row of the matrix in which the peer with the least CPU is not the fastest.
func threePeers(t *testing.T, targets ...target) result {
	t.Helper()
	r := result{Workload: "consume/lz4", About: "small", Matrix: true, Scale: 1, Contenders: []entry{
		{Name: weirName, Runs: []figures{{cpu: 100, rate: 9e6, clientShare: 45, brokerShare: 40}}},
		{Name: "lean", Runs: []figures{{cpu: 200, rate: 1e6, clientShare: 10, brokerShare: 40}}},
		{Name: "quick", Runs: []figures{{cpu: 400, rate: 3e6, clientShare: 10, brokerShare: 20}}},
		{Name: "slow & steady", Runs: []figures{{cpu: 601, rate: 2e6}}},
	}}
	r.dropSlow(targets)
	if err := r.conclude(targets); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTheBestPeerDependsOnTheMetric(t *testing.T) {
	t.Parallel()
	r := threePeers(t, target{weirName, cpu, bestPeer, atMost, 0.4}, target{weirName, rate, bestPeer, atLeast, 3})
	if v := r.Verdicts[0]; v.Versus != "lean" || v.Figure != 0.5 || v.Met {
		t.Errorf("by CPU: %+v", v)
	}
	if v := r.Verdicts[1]; v.Versus != "quick" || v.Figure != 3 || !v.Met {
		t.Errorf("by rate: %+v", v)
	}
}

func TestOnlySlowPeersThatNoTargetNamesAreDropped(t *testing.T) {
	t.Parallel()
	for _, e := range threePeers(t).Contenders {
		if e.Dropped != (e.Name == "slow & steady") {
			t.Errorf("%s dropped: %v", e.Name, e.Dropped)
		}
	}
	if threePeers(t, target{weirName, rate, "slow & steady", atLeast, 1}).Contenders[3].Dropped {
		t.Error("a peer that a target names was dropped")
	}
}

func TestChoosingContendersSkipsTargetsThatNeedOthers(t *testing.T) {
	t.Parallel()
	r := result{Partial: true, Contenders: []entry{{Name: weirName, Runs: []figures{{cpu: 1}}}}}
	err := r.conclude([]target{{weirName, cpu, bestPeer, atMost, 1}, {weirName, cpu, franzName, atMost, 1}, {weirName, cpu, "", atMost, 1}})
	if err != nil || len(r.Verdicts) != 1 {
		t.Errorf("got %+v, %v", r.Verdicts, err)
	}
}

// publishOver publishes a result into a folder that holds a page, and returns the folder's files.
func publishOver(t *testing.T, old string, r result) (page, chart string, err error) {
	t.Helper()
	docs := t.TempDir()
	results := filepath.Join(docs, "results.json")
	if err := errors.Join(store(results, r), os.WriteFile(filepath.Join(docs, pageFile), []byte(old), 0o644)); err != nil {
		t.Fatal(err)
	}
	err = publish(results, docs)
	pageText, _ := os.ReadFile(filepath.Join(docs, pageFile))
	chartText, _ := os.ReadFile(filepath.Join(docs, chartFile))
	return string(pageText), string(chartText), err
}

const markedPage = "above\n" + beginMarker + "\nstale\n" + endMarker + "\nbelow\n"

func TestPublishRewritesOnlyWhatIsBetweenTheMarkers(t *testing.T) {
	t.Parallel()
	r := threePeers(t, target{weirName, cpu, bestPeer, atMost, 0.4})
	page, chart, err := publishOver(t, markedPage, r)
	if err != nil || !strings.HasPrefix(page, "above\n") || !strings.HasSuffix(page, "\nbelow\n") || strings.Contains(page, "stale") {
		t.Fatalf("got %v, and\n%s", err, page)
	}
	for _, want := range []string{
		"| Weir ÷ lean (best peer) | CPU ns/record | 0.5x | ≤ 0.4x | MISSED |",
		"| small | **100** | 200 | 400 | 601¹ |",
		"| small | 45 | 40 | 15 |",
		"**No figures for:** consume/plain (not run), ",
		"| small | **9,000,000** | 1,000,000† | 3,000,000 | 2,000,000¹ |",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in\n%s", want, page)
		}
	}
	if again, _, _ := publishOver(t, page, r); again != page {
		t.Errorf("a second time gave\n%s", again)
	}

	var svg struct {
		Rects []struct {
			Width int `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(chart), &svg); err != nil || len(svg.Rects) != 5 || svg.Rects[2].Width != 2*svg.Rects[1].Width {
		t.Errorf("got %v, and\n%s", err, chart)
	}
}

func TestPublishRefusesAndLeavesThePageAlone(t *testing.T) {
	t.Parallel()
	whole, partial := threePeers(t), threePeers(t)
	partial.Partial = true
	for refusal, c := range map[string]struct {
		page string
		result
	}{
		"-contenders":    {markedPage, partial},
		"needs the line": {endMarker + "\n" + beginMarker, whole},
		"no results":     {markedPage, result{Workload: "gone"}},
	} {
		page, chart, err := publishOver(t, c.page, c.result)
		if err == nil || !strings.Contains(err.Error(), refusal) || page != c.page || chart != "" {
			t.Errorf("%s: got %v, and\n%s", refusal, err, page)
		}
	}
}

func TestTheChartsWorkloadsExist(t *testing.T) {
	t.Parallel()
	for _, panel := range panels {
		if !slices.ContainsFunc(suite(), func(w workload) bool { return w.name == panel[0] }) {
			t.Errorf("no workload %s", panel[0])
		}
	}
}

func TestAFailedWorkloadIsNamedAndHasNoFigures(t *testing.T) {
	t.Parallel()
	results, absent, err := publishable([]result{{Workload: "consume/plain", Failed: true}, threePeers(t)})
	if err != nil || len(results) != 1 || absent[0] != "consume/plain (FAILED)" {
		t.Errorf("got %d results, %v, %v", len(results), absent, err)
	}
}

func TestTheBrokerGetsWhatTheClientDidNotTake(t *testing.T) {
	t.Parallel()
	f := figures{cpu: 500, rate: 1e6, machineBusy: 90}
	if f.shareOut(2); f[clientShare] != 25 || f[brokerShare] != 65 {
		t.Errorf("got %v", f)
	}
}
