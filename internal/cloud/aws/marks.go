package aws

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// The instances of one RunInstances call share their tags, so the tags hold the
// keys of them all, and an instance finds its own by its launch index:
//
//	zoned:keys:0   web-0 @3 @6=0a1b2c3d db/1
//	zoned:keys:4   db/2 @5
//
// The number in a tag's name is the launch index of its first entry. An entry is
// a key, or @ and digits that replace those at the end of the key before it, and
// then = and the trigger hash if there is one. Each tag stands alone, so losing
// one never gives an instance another's key.
const (
	markPrefix = "zoned:"
	groupTag   = markPrefix + "group"
	groupIDTag = markPrefix + "group-id"
	specTag    = markPrefix + "spec"
	keysTag    = markPrefix + "keys:"

	maxKeysTags = 6
)

var (
	specPattern    = regexp.MustCompile(`^[0-9a-f]{12}$`)
	triggerPattern = regexp.MustCompile(`^([0-9a-f]{8})?$`)
)

// encodeMarks returns the tags for the first n of a batch, as many as fit. The
// batch differs only in keys and triggers.
func encodeMarks(batch []cloud.Marks) (tags map[string]string, n int) {
	tags = map[string]string{groupTag: batch[0].Group, groupIDTag: batch[0].GroupID, specTag: batch[0].Spec}
	for i := 0; i < maxKeysTags && n < len(batch); i++ {
		value, count := encodeKeys(batch[n:])
		tags[keysTag+strconv.Itoa(n)] = value
		n += count
	}
	return tags, n
}

func encodeKeys(batch []cloud.Marks) (value string, n int) {
	previous := ""
	for i, m := range batch {
		entry, s := m.Key, stem(m.Key)
		if s != "" && s != m.Key && s == previous {
			entry = "@" + m.Key[len(s):]
		}
		previous = s
		if m.Trigger != "" {
			entry += "=" + m.Trigger
		}
		if i > 0 {
			if entry = " " + entry; len(value)+len(entry) > maxTagValue {
				return value, i
			}
		}
		value += entry
	}
	return value, len(batch)
}

func stem(key string) string { return strings.TrimRight(key, "0123456789") }

// decodeMarks returns the marks of the instance with that launch index. A mark
// that has been removed or mangled is left empty.
func decodeMarks(tags map[string]string, index int) cloud.Marks {
	if !cloud.GroupPattern.MatchString(tags[groupTag]) {
		return cloud.Marks{}
	}
	marks := cloud.Marks{
		Group:   tags[groupTag],
		GroupID: cloud.GroupIDPattern.FindString(tags[groupIDTag]),
		Spec:    specPattern.FindString(tags[specTag]),
	}
	first, value := -1, ""
	for name := range tags {
		if number, ok := strings.CutPrefix(name, keysTag); ok {
			if n, err := strconv.Atoi(number); err == nil && first < n && n <= index && number == strconv.Itoa(n) {
				first, value = n, tags[name]
			}
		}
	}
	if key, trigger := decodeKey(value, index-first); cloud.KeyPattern.MatchString(key) && triggerPattern.MatchString(trigger) {
		marks.Key, marks.Trigger = key, trigger
	}
	return marks
}

func decodeKey(value string, position int) (key, trigger string) {
	spelt := ""
	for entry := range strings.SplitSeq(value, " ") {
		key, trigger, _ = strings.Cut(entry, "=")
		digits, short := strings.CutPrefix(key, "@")
		if !short {
			spelt = key
		}
		if position == 0 {
			if short && stem(spelt) != "" {
				key = stem(spelt) + digits
			}
			return key, trigger
		}
		position--
	}
	return "", ""
}
