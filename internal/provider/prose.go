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
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// This file lays out the text of diagnostics. It knows nothing of what the text says.

const (
	mostBullets = 50
	mostKeys    = 20
	// mostReasonBytes ends a list of reasons, with the paragraph that passes it.
	mostReasonBytes = 16 << 10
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
func bullets(lines []string) string { return indentedUpTo(mostBullets, lines) }

func indentedUpTo(most int, lines []string) string {
	if len(lines) > most {
		lines = append(slices.Clip(lines[:most]), fmt.Sprintf("and %d more", len(lines)-most))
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

// byReason lists the keys that share their reasons together, with the reasons beneath.
func byReason(reasons map[string][]string) string {
	var texts []string
	keysByText := map[string][]string{}
	for _, key := range placement.SortedKeys(reasons) {
		text := strings.Join(reasons[key], "\n")
		if keysByText[text] == nil {
			texts = append(texts, text)
		}
		keysByText[text] = append(keysByText[text], key)
	}
	var entries, leftOut []string
	length := 0
	for _, text := range texts {
		keys := keysByText[text]
		if len(entries) == mostBullets || length > mostReasonBytes {
			leftOut = append(leftOut, keys...)
			continue
		}
		noun := "machines "
		if len(keys) == 1 {
			noun = "machine "
		}
		entry := beneath(noun+keyList(keys), reasons[keys[0]])
		entries = append(entries, entry)
		length += len(entry)
	}
	if len(leftOut) > 0 {
		slices.SortFunc(leftOut, placement.CompareKeys)
		rest := fmt.Sprintf("and, for other reasons, %s: %s", machines(len(leftOut)), keyList(leftOut))
		entries = append(entries, wrapped([]string{rest})...)
	}
	return indented(entries)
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
