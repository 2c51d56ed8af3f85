package constraints

import (
	"regexp"
	"strings"
)

// escapedSpace stands for `\ ` while the text is split on white space.
// Parse refuses control characters first, so it cannot occur otherwise.
const escapedSpace = "\x00"

// splitTerms splits text into key=value terms, rejoining what extra spaces broke up:
// "tags=a, b", "cores = 4" and "mem=8 GB".
func splitTerms(text string) []string {
	words := strings.Fields(strings.ReplaceAll(text, `\ `, escapedSpace))
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, escapedSpace, " ")
	}
	// Keys get their "=" first, so that none is taken for the value of the term before.
	words = rejoin(words, completesKey)
	return rejoin(words, continuesValue)
}

// rejoin appends each word to the term before it, if it belongs there.
func rejoin(words []string, belongs func(term, word string) bool) []string {
	var out []string
	for _, word := range words {
		last := len(out) - 1
		if last >= 0 && belongs(out[last], word) {
			out[last] += word
		} else {
			out = append(out, word)
		}
	}
	return out
}

// completesKey reports whether word brings the "=" that term lacks.
func completesKey(term, word string) bool {
	return strings.HasPrefix(word, "=") && !strings.Contains(term, "=")
}

var (
	bareSize = regexp.MustCompile(`(?i)^(mem|root-disk)=[\d.]+$`)
	bareUnit = regexp.MustCompile(`(?i)^[a-z]{1,3},?$`)
)

// continuesValue reports whether word is more of term's value.
func continuesValue(term, word string) bool {
	if strings.Contains(word, "=") {
		return false
	}
	startsValue := strings.HasSuffix(term, "=")
	continuesList := strings.HasSuffix(term, ",") || strings.HasPrefix(word, ",")
	addsUnit := bareSize.MatchString(term) && bareUnit.MatchString(word)
	return startsValue || continuesList || addsUnit
}
