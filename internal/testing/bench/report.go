package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// report is a section's tables, in Markdown.
type report struct{ text strings.Builder }

// table begins a table under a title.
func (r *report) table(title string, columns ...string) {
	fmt.Fprintf(&r.text, "\n## %s\n\n", title)
	r.row(columns...)
	r.row(slices.Repeat([]string{"---"}, len(columns))...)
}

func (r *report) row(cells ...string) { fmt.Fprintf(&r.text, "| %s |\n", strings.Join(cells, " | ")) }

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }
func times(ratio float64) string     { return fmt.Sprintf("%.1fx", ratio) }
func megabytes(bytes int) string     { return fmt.Sprintf("%.1f", float64(bytes)/1e6) }

// number writes a count with commas between its thousands.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func ratio[T int | time.Duration](a, b T) float64 { return float64(a) / float64(b) }

// against shows a figure beside its target.
func against(figure, target string, met bool) string {
	if met {
		return figure + " (target " + target + ")"
	}
	return figure + " (target " + target + ": **missed**)"
}

func atMost(figure, target int) string {
	return against(number(figure), number(target), figure <= target)
}

func under(figure, target int) string {
	return against(number(figure), number(target), figure < target)
}

func timeUnder(figure, target time.Duration) string {
	return against(seconds(figure), fmt.Sprint(target.Seconds(), " s"), figure < target)
}

func timesAtLeast(figure, target float64) string {
	return against(times(figure), fmt.Sprint(target, "x"), figure >= target)
}

func timesAtMost(figure, target float64) string {
	return against(times(figure), fmt.Sprint(target, "x"), figure <= target)
}
