package cloud

import (
	"fmt"
	"regexp"
)

// Marks tie a machine to its group, so that it can be found without state. How
// each driver stores them is a format that later releases must still read.
type Marks struct {
	Group   string // case matters
	GroupID string
	Key     string
	Spec    string // Spec.Hash of what it was built from: 12 hex digits
	Trigger string // hash of its replace trigger: 8 hex digits, or empty
}

// Limits on what goes into Marks.
const (
	MaxNameLength = 48
	MaxKeyLength  = 63
)

// The forms of the marks that say whose a machine is. Names and keys go into tags,
// filters and hostnames, so they keep to characters that no cloud gives a meaning.
var (
	GroupPattern   = regexp.MustCompile(fmt.Sprintf(`^[A-Za-z0-9._-]{1,%d}$`, MaxNameLength))
	GroupIDPattern = regexp.MustCompile(`^[0-9a-f]{16}$`)
	KeyPattern     = regexp.MustCompile(fmt.Sprintf(`^[A-Za-z0-9._/-]{1,%d}$`, MaxKeyLength))
)

var startsWithLetterOrDigit = regexp.MustCompile(`^[A-Za-z0-9]`)

// CheckName says why a user may not give a group the name. It is stricter than
// GroupPattern only about the first character.
func CheckName(name string) error {
	return checkWord("name", name, MaxNameLength, GroupPattern, `".", "_" and "-"`)
}

// CheckKey says why a user may not give a member the key. It is stricter than
// KeyPattern only about the first character.
func CheckKey(key string) error {
	return checkWord("key", key, MaxKeyLength, KeyPattern, `".", "_", "-" and "/"`)
}

func checkWord(noun, word string, limit int, pattern *regexp.Regexp, punctuation string) error {
	if len(word) > limit {
		return fmt.Errorf("the %s is %d bytes long; the limit is %d", noun, len(word), limit)
	}
	if !startsWithLetterOrDigit.MatchString(word) || !pattern.MatchString(word) {
		return fmt.Errorf("the %s %q must start with a letter or digit, and hold only ASCII letters, digits, %s",
			noun, word, punctuation)
	}
	return nil
}
