package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"time"
)

// result is all that is known of one workload. It stands alone, so that results from separate
// invocations can share a file and a page.
type result struct {
	Workload   string    `json:"workload"`
	Failed     bool      `json:"failed,omitempty"` // and so has nothing else
	About      string    `json:"about"`
	Data       dataset   `json:"data"`
	Scale      float64   `json:"scale"`
	Profiled   bool      `json:"profiled"`
	At         time.Time `json:"at"`
	Partial    bool      `json:"partial,omitempty"` // -contenders chose who ran
	Matrix     bool      `json:"matrix,omitempty"`
	Setup      setup     `json:"setup"`
	Show       []metric  `json:"show"`
	Contenders []entry   `json:"contenders"`
	Verdicts   []verdict `json:"verdicts"`
}

type entry struct {
	Name    string    `json:"name"`
	Dropped bool      `json:"dropped,omitempty"` // after one run, as too slow to matter
	Medians figures   `json:"medians"`
	Runs    []figures `json:"runs"`
}

type verdict struct {
	target
	Best   bool    `json:"best,omitempty"` // Versus was chosen as the best peer
	Figure float64 `json:"figure"`         // a ratio, if the target has Versus
	Met    bool    `json:"met"`
	Close  bool    `json:"close,omitempty"` // some single runs would give the other verdict
}

func newResult(w *workload, data dataset, o *options, s setup) result {
	r := result{
		Workload: w.name, About: w.about, Data: data, Scale: o.scale, Profiled: o.profiles != "", Show: w.show,
		At: time.Now().UTC().Truncate(time.Second), Partial: o.contenders.String() != "", Matrix: w.matrix, Setup: s,
	}
	for _, c := range w.contenders {
		r.Contenders = append(r.Contenders, entry{Name: c.name})
	}
	return r
}

// dropSlow marks the peers whose first run was far behind the best peer's, and that no target names.
// Spring Kafka is always among them: it adds to the Java client, and each run must warm a JVM.
func (r *result) dropSlow(targets []target) {
	least := math.Inf(1)
	for _, e := range r.Contenders {
		if isPeer(e.Name) {
			least = min(least, e.Runs[0][cpu])
		}
	}
	for i, e := range r.Contenders {
		named := slices.ContainsFunc(targets, func(t target) bool { return t.Versus == e.Name })
		r.Contenders[i].Dropped = isPeer(e.Name) && !named && (e.Runs[0][cpu] > slowFactor*least || e.Name == springName)
	}
}

// conclude takes the medians of the runs, and holds them against the targets.
func (r *result) conclude(targets []target) error {
	medians := map[string]figures{}
	for i := range r.Contenders {
		e := &r.Contenders[i]
		e.Medians = figures{}
		for m := range e.Runs[0] {
			e.Medians[m] = percentile(e.values(m), 50)
		}
		medians[e.Name] = e.Medians
	}
	for _, t := range targets {
		figure, ok := medians[t.Contender][t.Metric]
		best := t.Versus == bestPeer
		if best {
			t.Versus = r.best(t.Metric, t.Relation, isPeer)
		}
		if best || t.Versus != "" {
			other := medians[t.Versus][t.Metric]
			figure, ok = figure/other, ok && other > 0
		}
		if !ok && r.Partial {
			continue
		}
		if !ok {
			return fmt.Errorf("no figure for the target %+v", t)
		}
		r.Verdicts = append(r.Verdicts, verdict{t, best, figure, t.Relation.holds(figure, t.Bound), r.straddles(t)})
	}
	return nil
}

// straddles says whether a target's bound lies within what the single runs gave.
func (r *result) straddles(t target) bool {
	own, other := r.entry(t.Contender).values(t.Metric), []float64{1}
	if t.Versus != "" {
		other = r.entry(t.Versus).values(t.Metric)
	}
	low, high := slices.Min(own)/slices.Max(other), slices.Max(own)/slices.Min(other)
	return t.Relation.holds(low, t.Bound) != t.Relation.holds(high, t.Bound)
}

// best names the eligible contender whose median stands in that relation to all the others'.
func (r *result) best(m metric, better relation, eligible func(name string) bool) (name string) {
	var best float64
	for _, e := range r.Contenders {
		figure, ok := e.Medians[m]
		if ok && eligible(e.Name) && (name == "" || better.holds(figure, best)) {
			name, best = e.Name, figure
		}
	}
	return name
}

func (r *result) runs() int { return len(r.Contenders[0].Runs) }

// entry is empty for a contender that did not run.
func (r *result) entry(name string) entry {
	if i := slices.IndexFunc(r.Contenders, func(e entry) bool { return e.Name == name }); i >= 0 {
		return r.Contenders[i]
	}
	return entry{}
}

func isPeer(contender string) bool { return !strings.HasPrefix(contender, weirName) }

func (e entry) values(m metric) (values []float64) {
	for _, run := range e.Runs {
		if value, ok := run[m]; ok {
			values = append(values, value)
		}
	}
	return values
}

// percentile interpolates between the two nearest values.
func percentile(values []float64, percent float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	rank := percent / 100 * float64(len(sorted)-1)
	below := int(rank)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + (sorted[above]-sorted[below])*(rank-float64(below))
}

func readResults(path string) (results []result, err error) {
	text, err := os.ReadFile(path)
	if len(text) > 0 {
		err = json.Unmarshal(text, &results)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the results in %s: %w", path, err)
	}
	return results, nil
}

// store puts a result in a file of results, in place of an earlier one for its workload.
func store(path string, r result) error {
	results, err := readResults(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if i := slices.IndexFunc(results, func(old result) bool { return old.Workload == r.Workload }); i >= 0 {
		results[i] = r
	} else {
		results = append(results, r)
	}
	text, err := json.MarshalIndent(results, "", "\t")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
