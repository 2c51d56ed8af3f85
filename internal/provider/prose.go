package provider

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// This file lays out the text of diagnostics. It knows nothing of what the text says.

const (
	mostBullets = 50
	mostKeys    = 20
	// wrapWidth leaves room for the indentation, and for the CLI's own margin.
	wrapWidth = 72
)

// sentence turns a Go error into prose. A first word that may be a setting's name keeps its case.
func sentence(err error) string {
	text := strings.TrimSpace(err.Error())
	word, _, _ := strings.Cut(text, " ")
	isConstraint := slices.Contains(constraints.AllKeys(), constraints.Key(word))
	if !isConstraint && !strings.ContainsAny(word, "_-=:./0123456789") {
		first, size := utf8.DecodeRuneInString(text)
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	if strings.HasSuffix(text, ".") || strings.Contains(text, "\n") {
		return text
	}
	return text + "."
}

// indented lays out lines so that Terraform, which wraps only unindented text, keeps them.
func indented(lines []string) string {
	return "  " + strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n  ")
}

// bullets is indented, cut to a readable length.
func bullets(lines []string) string {
	if len(lines) > mostBullets {
		lines = append(slices.Clip(lines[:mostBullets]), fmt.Sprintf("and %d more", len(lines)-mostBullets))
	}
	return indented(lines)
}

// wrapped breaks each long line at spaces, and indents what it carries over.
func wrapped(lines []string) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		var text strings.Builder
		width := 0
		for _, word := range strings.Fields(line) {
			if width > 0 && width+1+len(word) > wrapWidth {
				text.WriteString("\n    ")
				width = len("    ")
			} else if width > 0 {
				text.WriteString(" ")
				width++
			}
			text.WriteString(word)
			width += len(word)
		}
		out[i] = text.String()
	}
	return out
}

// beneath puts long lines under a heading.
func beneath(heading string, lines []string) string {
	return heading + ":\n" + indented(wrapped(lines))
}

func keyList(keys []string) string {
	if len(keys) > mostKeys {
		return fmt.Sprintf("%s and %d more", strings.Join(keys[:mostKeys], ", "), len(keys)-mostKeys)
	}
	return strings.Join(keys, ", ")
}

func machines(n int) string {
	if n == 1 {
		return "1 machine"
	}
	return fmt.Sprintf("%d machines", n)
}

func describe(found []cloud.Machine) string {
	lines := make([]string, len(found))
	for i, m := range found {
		lines[i] = group.Record{ID: m.ID, Hostname: m.Hostname, Zone: m.Zone}.Describe()
	}
	slices.Sort(lines)
	return bullets(lines)
}

// describeMember names a key and its machine, without repeating a key that is the hostname too.
func describeMember(key string, machine group.Record) string {
	if machine.Hostname == key {
		machine.Hostname = ""
	}
	return key + ", " + machine.Describe()
}

// setSetting is an argument that takes a set, as users would write it.
func setSetting(argument string, values []string) string {
	values = sortedSet(slices.Clone(values))
	for i, value := range values {
		values[i] = strconv.Quote(value)
	}
	return argument + " = [" + strings.Join(values, ", ") + "]"
}

func evacuateSetting(zones []string) string { return setSetting("evacuate", zones) }

// capitalised is for a text that begins with an ASCII letter.
func capitalised(text string) string { return strings.ToUpper(text[:1]) + text[1:] }
