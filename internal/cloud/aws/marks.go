package aws

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// The instances of one RunInstances call share their tags, so the tags hold the
// keys of them all, and an instance finds its own by its launch index:
//
//	zoned:keys:0   web-0 @3 @6=0a1b2c3d db/1
//	zoned:keys:4   db/2 @5 +3x40
//
// The number in a tag's name is the launch index of its first entry. An entry is
// a key, or @ and digits that replace those at the end of the key before it, and
// then = and the trigger hash if there is one. +3x40 stands for 40 more keys, each
// 3 above the last, which keeps a large group's listings small: every instance
// repeats the tags. Each tag stands alone, so losing one never gives an instance
// another's key.
const (
	markPrefix = "zoned:"
	groupTag   = markPrefix + "group"
	groupIDTag = markPrefix + "group-id"
	specTag    = markPrefix + "spec"
	keysTag    = markPrefix + "keys:"

	// adoptedTag is on an adopted instance, whose client token proves nothing. It holds the instance's
	// own ID, so that it does not hold for a copy.
	adoptedTag = markPrefix + "adopted"

	maxKeysTags = 6
)

var (
	specPattern    = regexp.MustCompile(`^[0-9a-f]{12}$`)
	seriesPattern  = regexp.MustCompile(`^\+([1-9]\d{0,3})x([1-9]\d{0,3})$`)
	numberPattern  = regexp.MustCompile(`^(0|[1-9]\d{0,8})$`)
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

// encodeAdoption returns the tags of an adopted instance. Its keys tag starts at its own launch
// index, and so prevails over any other that it has.
func encodeAdoption(marks cloud.Marks, id string, index int) map[string]string {
	return map[string]string{
		groupTag:   marks.Group,
		groupIDTag: marks.GroupID,
		specTag:    marks.Spec,
		adoptedTag: adoptionProof(id, marks.GroupID),

		keysTag + strconv.Itoa(index): withTrigger(marks.Key, marks),
	}
}

// adoptionProof is the value of adoptedTag. With the group's ID in it, a group that removes its own
// tags by their values cannot remove this one of a rival's, whose instance might then pass for launched.
func adoptionProof(id, groupID string) string { return id + " " + groupID }

// isAdopted reports whether the tags were written to that very instance by an adoption.
func isAdopted(tags map[string]string, id string) bool {
	provenID, _, _ := strings.Cut(tags[adoptedTag], " ")
	return provenID == id
}

// encodeKeys returns the value of one keys tag, which holds the first n of the batch.
func encodeKeys(batch []cloud.Marks) (value string, n int) {
	value = withTrigger(batch[0].Key, batch[0])
	n = 1
	for n < len(batch) {
		entry, count := nextEntry(batch[n-1].Key, batch[n:])
		if len(value)+1+len(entry) > maxTagValue {
			break
		}
		value += " " + entry
		n += count
	}
	return value, n
}

// nextEntry returns the entry that follows the previous key, and how many of the rest it stands for.
func nextEntry(previous string, rest []cloud.Marks) (entry string, count int) {
	next := rest[0]
	stem, number := splitKey(next.Key)
	previousStem, previousNumber := splitKey(previous)

	step := atoi(number) - atoi(previousNumber)
	for count < len(rest) && rest[count].Trigger == "" && rest[count].Key == raise(previous, step*(count+1)) {
		count++
	}
	series := fmt.Sprintf("+%dx%d", step, count)
	if count > 2 && seriesPattern.MatchString(series) {
		return series, count
	}
	if stem != "" && number != "" && stem == previousStem {
		return withTrigger("@"+number, next), 1
	}
	return withTrigger(next.Key, next), 1
}

func withTrigger(entry string, m cloud.Marks) string {
	return strings.TrimSuffix(entry+"="+m.Trigger, "=")
}

// splitKey parts a key before the digits at its end.
func splitKey(key string) (stem, digits string) {
	stem = strings.TrimRight(key, "0123456789")
	return stem, key[len(stem):]
}

// raise adds to the number at the end of a key. It is empty for a key with none.
func raise(key string, by int) string {
	stem, digits := splitKey(key)
	if !numberPattern.MatchString(digits) {
		return ""
	}
	return stem + strconv.Itoa(atoi(digits)+by)
}

func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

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
	first, value := keysTagFor(tags, index)
	key, trigger := decodeKey(value, index-first)
	if cloud.KeyPattern.MatchString(key) && triggerPattern.MatchString(trigger) {
		marks.Key = key
		marks.Trigger = trigger
	}
	return marks
}

// keysTagFor finds the last keys tag that starts at or before the launch index. It
// returns the launch index of the tag's first entry, or -1 if there is no such tag.
func keysTagFor(tags map[string]string, index int) (first int, value string) {
	first = -1
	for name := range tags {
		number, isKeysTag := strings.CutPrefix(name, keysTag)
		start := atoi(number)
		wellFormed := isKeysTag && number == strconv.Itoa(start)
		if wellFormed && first < start && start <= index {
			first = start
			value = tags[name]
		}
	}
	return first, value
}

// decodeKey returns the key at a position, counted from 0, in the value of a keys
// tag. It is empty if the tag ends before that.
func decodeKey(value string, position int) (key, trigger string) {
	remaining := position + 1 // the keys still to be read, the wanted one included
	for entry := range strings.SplitSeq(value, " ") {
		previous := key
		previousStem, _ := splitKey(previous)
		key, trigger, _ = strings.Cut(entry, "=")

		count := 1
		if series := seriesPattern.FindStringSubmatch(entry); series != nil {
			step := atoi(series[1])
			count = min(atoi(series[2]), remaining)
			key = raise(previous, step*count)
		} else if previousStem != "" && strings.HasPrefix(key, "@") {
			key = previousStem + key[1:]
		}
		remaining -= count
		if remaining == 0 {
			return key, trigger
		}
	}
	return "", ""
}
