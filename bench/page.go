package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

func printPage(w io.Writer, results []result, absent []string) {
	first := results[0]
	fmt.Fprintf(w, "![CPU per record of Weir and its peers](%s)\n\n", chartFile)
	fmt.Fprintf(w, "- **Machine:** %s.\n- **Peers:** %s.\n", first.Setup.Machine, first.Setup.Peers)
	fmt.Fprintf(w, "- **Runs:** medians of %d, at scale %v.\n", first.runs(), first.Scale)
	if len(absent) > 0 {
		fmt.Fprintf(w, "- **No figures for:** %s.\n", strings.Join(absent, ", "))
	}
	fmt.Fprint(w, legend, "\n## Targets\n\n")
	printTargets(w, results)

	matrix := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return !r.Matrix })
	fmt.Fprint(w, "\n## Consuming\n\nA group drains a topic, with a handler that only counts. The best figure of each row is bold.\n\n")
	printMatrix(w, matrix, cpu, atMost)
	printMatrix(w, matrix, rate, atLeast)
	printShares(w, matrix)
	printMatrix(w, matrix, peakRSS, atMost)

	fmt.Fprint(w, "## Other workloads\n\n")
	for _, group := range tables(slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.Matrix })) {
		printGroup(w, group)
	}
}

// printShares prints where the cores went while Weir ran.
func printShares(w io.Writer, results []result) {
	printHeads(w, "% of the cores, in Weir's runs", "Weir", "broker", "idle")
	for _, r := range results {
		f := r.entry(weirName).Medians
		if _, ok := f[brokerShare]; ok {
			client, broker := f[clientShare], f[brokerShare]
			fmt.Fprintf(w, "| %s | %.0f | %.0f | %.0f |\n", r.About, client, broker, max(100-client-broker, 0))
		}
	}
	fmt.Fprintln(w)
}

// printMatrix prints one metric, with a row for each workload and a column for each contender.
func printMatrix(w io.Writer, results []result, m metric, better relation) {
	names := contenderNames(results)
	printHeads(w, append([]string{string(m)}, names...)...)
	for _, r := range results {
		best, cells := r.best(m, better, func(string) bool { return true }), []string{r.About}
		for _, name := range names {
			cell := r.entry(name).brief(m, m == cpu)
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
