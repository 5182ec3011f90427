package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	pageFile, chartFile = "benchmarks.md", "benchmarks.svg"

	beginMarker = "<!-- Written by bench -publish, from here -->"
	endMarker   = "<!-- to here. -->"

	// waitingMark follows the rate of a contender that kept less than waitingCores busy.
	waitingMark, waitingCores = "†", 0.8
)

// publish rewrites the page between its markers, and draws its chart.
func publish(resultsPath, docs string) error {
	stored, err := readResults(resultsPath)
	if err != nil {
		return err
	}
	results, err := publishable(stored)
	if err != nil {
		return fmt.Errorf("%s: %w", resultsPath, err)
	}
	path := filepath.Join(docs, pageFile)
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := bytes.Cut(old, []byte(beginMarker))
	_, after, marked := bytes.Cut(rest, []byte(endMarker))
	if !marked {
		return fmt.Errorf("%s needs the line %s and, below it, %s", path, beginMarker, endMarker)
	}
	var page, chart bytes.Buffer
	fmt.Fprintf(&page, "%s%s\n\n", before, beginMarker)
	printPage(&page, results)
	fmt.Fprintf(&page, "%s%s", endMarker, after)
	drawChart(&chart, results)
	if err := os.WriteFile(filepath.Join(docs, chartFile), chart.Bytes(), 0o644); err != nil {
		return err
	}
	return os.WriteFile(path, page.Bytes(), 0o644)
}

// publishable puts results in the suite's order, and refuses those that would mislead on one page.
func publishable(stored []result) (results []result, err error) {
	for _, w := range suite() {
		i := slices.IndexFunc(stored, func(r result) bool { return r.Workload == w.name })
		if i < 0 {
			continue
		}
		switch r := stored[i]; {
		case r.Partial || r.Profiled:
			return nil, fmt.Errorf("%s was run with -contenders or -cpuprofile: run it again without", w.name)
		case len(results) > 0 && (r.Setup != results[0].Setup || r.Scale != results[0].Scale):
			return nil, fmt.Errorf("%s and %s differ in machine, versions or -scale", results[0].Workload, w.name)
		default:
			results = append(results, r)
		}
	}
	if len(results) == 0 {
		return nil, errors.New("it has no results")
	}
	return results, nil
}

func printPage(w io.Writer, results []result) {
	first := results[0]
	fmt.Fprintf(w, "![CPU per record of Weir and its peers](%s)\n\n", chartFile)
	fmt.Fprintf(w, "- **Machine:** %s.\n- **Peers:** %s.\n", first.Setup.Machine, first.Setup.Peers)
	fmt.Fprintf(w, "- **Runs:** medians of %d, at scale %v.\n\n## Targets\n\n", len(first.Contenders[0].Runs), first.Scale)
	printTargets(w, results)

	matrix := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return !r.Matrix })
	fmt.Fprint(w, "\n## Consuming\n\nA group drains a topic, with a handler that only counts. The best figure of each row is bold.\n\n")
	printMatrix(w, matrix, cpu, atMost)
	printMatrix(w, matrix, rate, atLeast)
	printMatrix(w, matrix, peakRSS, atMost)
	fmt.Fprintf(w, "%s\n± is half the range of the runs.\n%s The client kept less than %v of a core busy: the broker or the round trips set this rate.\n\n",
		onceNote, waitingMark, waitingCores)

	fmt.Fprint(w, "## Other workloads\n\n")
	for _, group := range tables(slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.Matrix })) {
		printGroup(w, group)
	}
}

// printMatrix prints one metric, with a row for each workload and a column for each contender.
func printMatrix(w io.Writer, results []result, m metric, better relation) {
	names := contenderNames(results)
	printHeads(w, append([]string{string(m)}, names...)...)
	for _, r := range results {
		best, cells := r.best(m, better, func(string) bool { return true }), []string{r.About}
		for _, name := range names {
			e := r.entry(name)
			cell := e.brief(m, m == cpu)
			if m == rate && cell != "" && e.Medians[cpu]*e.Medians[rate] < waitingCores*1e9 {
				cell += waitingMark
			}
			if name == best {
				cell = "**" + cell + "**"
			}
			cells = append(cells, cell)
		}
		printRow(w, cells...)
	}
	fmt.Fprintln(w)
}

// tables puts together the workloads of a family that have the same first contender.
func tables(results []result) (groups [][]result) {
	for _, r := range results {
		i := slices.IndexFunc(groups, func(g []result) bool {
			return family(g[0].Workload) == family(r.Workload) && g[0].Contenders[0].Name == r.Contenders[0].Name
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], r)
	}
	return groups
}

func family(workload string) string {
	name, _, _ := strings.Cut(workload, "/")
	return name
}

// printGroup prints a row for each figure of each workload, and a column for each contender.
func printGroup(w io.Writer, results []result) {
	names := contenderNames(results)
	printHeads(w, append([]string{"Workload", "Figure"}, names...)...)
	for _, r := range results {
		label := fmt.Sprintf("**%s**: %s", r.Workload, r.About)
		for i, m := range r.Show {
			cells := []string{label, string(m)}
			for _, name := range names {
				cells = append(cells, r.entry(name).brief(m, i == 0))
			}
			printRow(w, cells...)
			label = ""
		}
	}
	fmt.Fprintln(w)
}

func contenderNames(results []result) (names []string) {
	for _, r := range results {
		for _, e := range r.Contenders {
			if !slices.Contains(names, e.Name) {
				names = append(names, e.Name)
			}
		}
	}
	return names
}

// brief is a median with its marks, or nothing if it was not measured.
func (e entry) brief(m metric, withSpread bool) string {
	median, ok := e.Medians[m]
	if !ok {
		return ""
	}
	text, values := number(median), e.values(m)
	if spread := 50 * (slices.Max(values) - slices.Min(values)) / median; withSpread && median > 0 && spread >= 0.5 {
		text += fmt.Sprintf(" ±%.0f%%", spread)
	}
	if e.Dropped {
		text += onceMark
	}
	return text
}
