package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// onceMark follows the figures of a peer that was dropped after one run.
const onceMark = "¹"

var onceNote = fmt.Sprintf("%s One run only: it took over %d times the best peer's CPU, or it is Spring Kafka, which adds to the Java client.", onceMark, slowFactor)

// printFigures prints a workload's medians, with the range of the runs for the first metric.
func printFigures(w io.Writer, r *result) {
	fmt.Fprintf(w, "### %s\n\n%s. %s records; median of %d.\n\n", r.Workload, r.About, number(float64(r.Data.Records)), len(r.Contenders[0].Runs))
	heads := []string{"Contender"}
	for _, m := range r.Show {
		heads = append(heads, string(m))
	}
	printHeads(w, heads...)
	for _, e := range r.Contenders {
		cells := []string{e.Name}
		for i, m := range r.Show {
			cells = append(cells, e.cell(m, i == 0))
		}
		printRow(w, cells...)
	}
	fmt.Fprintln(w)
	if slices.ContainsFunc(r.Contenders, func(e entry) bool { return e.Dropped }) {
		fmt.Fprintf(w, "%s\n\n", onceNote)
	}
}

func (e entry) cell(m metric, withRange bool) string {
	median, ok := e.Medians[m]
	values := e.values(m)
	switch low, high := slices.Min(values), slices.Max(values); {
	case !ok:
		return "n/a"
	case e.Dropped:
		return number(median) + onceMark
	case withRange && low < high:
		return fmt.Sprintf("%s (%s to %s)", number(median), number(low), number(high))
	default:
		return number(median)
	}
}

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
