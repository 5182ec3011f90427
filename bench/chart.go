package main

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"slices"
)

// The chart's panels: a workload, and its title.
var panels = [][2]string{
	{"consume/lz4", "Consume 100 B records, lz4"},
	{"consume/1KB", "Consume 1 KB records, uncompressed"},
	{"consume/batch-1", "Consume 100 B records, one to a batch"},
	{"produce/100B", "Produce 100 B records, snappy"},
}

// The layout, in pixels. The chart paints its own background, so it reads the same on any page.
const (
	chartMargin, chartHead  = 20, 44
	panelWidth, panelHead   = 430, 30
	nameWidth, longestBar   = 135, 225
	barPitch, barHeight     = 20, 14
	panelColumns, panelFoot = 2, 16

	paper, ink, weirColour, peerColour = "#ffffff", "#1f2328", "#0969da", "#9aa4af"
)

// drawChart draws the CPU per record of each contender as SVG. Each panel has its own scale, from 0.
func drawChart(w io.Writer, results []result) {
	var titles []string
	var bars [][]entry
	tallest := 0
	for _, panel := range panels {
		if i := slices.IndexFunc(results, func(r result) bool { return r.Workload == panel[0] }); i >= 0 {
			// Variants of Weir are left to the tables.
			entries := slices.DeleteFunc(slices.Clone(results[i].Contenders), func(e entry) bool { return e.Name != weirName && !isPeer(e.Name) })
			titles, bars, tallest = append(titles, panel[1]), append(bars, entries), max(tallest, len(entries))
		}
	}
	panelHeight, rows := panelHead+tallest*barPitch+panelFoot, (len(bars)+panelColumns-1)/panelColumns
	width, height := 2*chartMargin+panelColumns*panelWidth, chartHead+rows*panelHeight

	fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="13" fill="%s">`+"\n", width, height, ink)
	fmt.Fprintf(w, `<rect width="%d" height="%d" rx="8" fill="%s"/>`+"\n", width, height, paper)
	drawText(w, chartMargin, 30, `font-size="16" font-weight="bold"`, "Client CPU per record, in nanoseconds (shorter is better)")
	for i := range bars {
		drawPanel(w, chartMargin+i%panelColumns*panelWidth, chartHead+i/panelColumns*panelHeight, titles[i], bars[i])
	}
	fmt.Fprintln(w, "</svg>")
}

func drawPanel(w io.Writer, x, y int, title string, entries []entry) {
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.Medians[cpu], b.Medians[cpu]) })
	most := entries[len(entries)-1].Medians[cpu]
	drawText(w, x, y+18, `font-weight="bold"`, title)
	for i, e := range entries {
		colour, weight := peerColour, `font-weight="normal"`
		if e.Name == weirName {
			colour, weight = weirColour, `font-weight="bold"`
		}
		top, length := y+panelHead+i*barPitch, max(int(longestBar*e.Medians[cpu]/most), 1)
		drawText(w, x+nameWidth-8, top+barHeight-3, weight+` text-anchor="end"`, e.Name)
		fmt.Fprintf(w, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", x+nameWidth, top, length, barHeight, colour)
		drawText(w, x+nameWidth+length+6, top+barHeight-3, weight, number(e.Medians[cpu]))
	}
}

func drawText(w io.Writer, x, y int, attributes, text string) {
	fmt.Fprintf(w, `<text x="%d" y="%d" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
}
