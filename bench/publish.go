package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const (
	pageFile, chartFile = "benchmarks.md", "benchmarks.svg"

	beginMarker = "<!-- Written by bench -publish, from here -->"
	endMarker   = "<!-- to here. -->"
)

// publish rewrites the page between its markers, and draws its chart.
func publish(resultsPath, docs string) error {
	stored, err := readResults(resultsPath)
	if err != nil {
		return err
	}
	results, absent, err := publishable(stored)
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
	printPage(&page, results, absent)
	fmt.Fprintf(&page, "%s%s", endMarker, after)
	drawChart(&chart, results)
	if err := os.WriteFile(filepath.Join(docs, chartFile), chart.Bytes(), 0o644); err != nil {
		return err
	}
	return os.WriteFile(path, page.Bytes(), 0o644)
}

// publishable puts results in the suite's order, names the workloads that have none, and refuses
// results that would mislead on one page.
func publishable(stored []result) (results []result, absent []string, err error) {
	for _, w := range suite() {
		i := slices.IndexFunc(stored, func(r result) bool { return r.Workload == w.name })
		if i < 0 {
			absent = append(absent, w.name+" (not run)")
			continue
		}
		switch r := stored[i]; {
		case r.Failed:
			absent = append(absent, w.name+" (FAILED)")
		case r.Partial || r.Profiled:
			return nil, nil, fmt.Errorf("%s was run with -contenders or -cpuprofile: run it again without", w.name)
		case len(results) > 0 && (r.Setup != results[0].Setup || r.Scale != results[0].Scale || r.runs() != results[0].runs()):
			return nil, nil, fmt.Errorf("%s and %s differ in machine, versions, -scale or -runs", results[0].Workload, w.name)
		default:
			results = append(results, r)
		}
	}
	if len(results) == 0 {
		return nil, nil, errors.New("it has no results")
	}
	return results, absent, nil
}
