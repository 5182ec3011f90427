package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

const onceMark, brokerMark, closeMark = "¹", "†", "‡"

var legend = fmt.Sprintf(`- ± is half the range of the runs.
- %s One run only: it took over %d times the best peer's CPU, or it is Spring Kafka, which adds to the Java client.
- %s The broker is the limit: it took over a third of the cores, and more than the client.
- %s Within the noise: some single runs would give the other verdict.
`, onceMark, slowFactor, brokerMark, closeMark)

func printTargets(w io.Writer, results []result) {
	printHeads(w, "Workload", "Contender", "Metric", "Result", "Target", "Verdict")
	for _, r := range results {
		for _, v := range r.Verdicts {
			who, times, outcome := v.Contender, "", "MISSED"
			if v.Versus != "" {
				who, times = who+" ÷ "+v.Versus, "x"
			}
			if v.Best {
				who += " (best peer)"
			}
			if v.Met {
				outcome = "met"
			}
			if v.Close {
				outcome += closeMark
			}
			printRow(w, r.Workload, who, string(v.Metric), number(v.Figure)+times, fmt.Sprintf("%s %.3g%s", v.Relation, v.Bound, times), outcome)
		}
	}
}

func printHeads(w io.Writer, heads ...string) {
	printRow(w, heads...)
	fmt.Fprintln(w, strings.Repeat("|---", len(heads))+"|")
}

func printRow(w io.Writer, cells ...string) { fmt.Fprintln(w, "|", strings.Join(cells, " | "), "|") }

// number gives three significant digits below 100, and whole numbers with commas above.
func number(f float64) string {
	if math.Abs(f) < 100 {
		return strconv.FormatFloat(f, 'g', 3, 64)
	}
	text := strconv.FormatFloat(f, 'f', 0, 64)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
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
	if m == rate && e.Medians[brokerShare] > max(e.Medians[clientShare], 100.0/3) {
		text += brokerMark
	}
	return text
}
