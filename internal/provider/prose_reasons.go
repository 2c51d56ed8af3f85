package provider

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
)

// This file lays out lists of machines with their reasons.

const (
	// mostReasonBytes ends the whole reasons of a list, with the paragraph that passes it.
	mostReasonBytes = 16 << 10
	// mostBriefBytes does the same for the gists that follow them.
	mostBriefBytes = 8 << 10
	mostGistBytes  = 240
)

// byReason lists the keys that share their reasons together, with the reasons beneath.
func byReason(reasons map[string][]string) string {
	entries, leftOut := wholeReasons(reasons)
	return indented(append(entries, inBrief(leftOut)...))
}

// wholeReasons has as many paragraphs as are readable, and the reasons of the keys that got none.
func wholeReasons(reasons map[string][]string) (entries []string, leftOut map[string][]string) {
	var texts []string
	keysByText := map[string][]string{}
	for _, key := range placement.SortedKeys(reasons) {
		text := strings.Join(reasons[key], "\n")
		if keysByText[text] == nil {
			texts = append(texts, text)
		}
		keysByText[text] = append(keysByText[text], key)
	}
	leftOut = map[string][]string{}
	length := 0
	for _, text := range texts {
		keys := keysByText[text]
		if len(entries) == mostBullets || length > mostReasonBytes {
			for _, key := range keys {
				leftOut[key] = reasons[key]
			}
			continue
		}
		entry := beneath(machinesNamed(keys), reasons[keys[0]])
		entries = append(entries, entry)
		length += len(entry)
	}
	return entries, leftOut
}

// inBrief gives each distinct cause once, beneath the keys that met it.
func inBrief(reasons map[string][]string) []string {
	if len(reasons) == 0 {
		return nil
	}
	entries := []string{fmt.Sprintf("and %d more, in brief:", len(reasons))}
	var leftOut []string
	length := 0
	for _, cause := range sharedCauses(reasons) {
		if length > mostBriefBytes {
			leftOut = append(leftOut, cause.keys...)
			continue
		}
		entry := beneath(machinesNamed(cause.keys), []string{cause.gist.Within(mostGistBytes)})
		entries = append(entries, entry)
		length += len(entry)
	}
	if len(leftOut) > 0 {
		slices.SortFunc(leftOut, placement.CompareKeys)
		leftOut = slices.Compact(leftOut)
		rest := fmt.Sprintf("and, for other reasons, %s: %s", machines(len(leftOut)), keyList(leftOut))
		entries = append(entries, wrapped([]string{rest})...)
	}
	return entries
}

// A sharedCause is a gist, and the keys that have it among their reasons.
type sharedCause struct {
	gist provision.Gist
	keys []string
}

func sharedCauses(reasons map[string][]string) []*sharedCause {
	var shared []*sharedCause
	byClause := map[string]*sharedCause{}
	for _, key := range placement.SortedKeys(reasons) {
		for _, line := range reasons[key] {
			gist := provision.GistOf(line)
			cause := byClause[gist.Clause]
			if cause == nil {
				cause = &sharedCause{gist: gist, keys: []string{key}}
				byClause[gist.Clause] = cause
				shared = append(shared, cause)
				continue
			}
			cause.gist.Join(gist)
			if cause.keys[len(cause.keys)-1] != key {
				cause.keys = append(cause.keys, key)
			}
		}
	}
	return shared
}

func machinesNamed(keys []string) string {
	if len(keys) == 1 {
		return "machine " + keys[0]
	}
	return "machines " + keyList(keys)
}
