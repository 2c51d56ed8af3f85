package constraints

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxLength is the longest constraints text that Parse accepts, in bytes.
const MaxLength = 4096

const maxCores = 1 << 20

// space stands for an escaped space while the text is split on white space.
// Parse refuses control characters first, so it cannot occur otherwise.
const space = "\x00"

// Parse reads whitespace-separated key=value terms.
func Parse(text string) (Layer, error) {
	if len(text) > MaxLength {
		return Layer{}, fmt.Errorf("the constraints are %d bytes long; the limit is %d", len(text), MaxLength)
	}
	if err := checkPrintable(text); err != nil {
		return Layer{}, err
	}
	var layer Layer
	for _, term := range terms(text) {
		name, value, ok := strings.Cut(term, "=")
		if !ok {
			return Layer{}, fmt.Errorf(`%q is not of the form key=value; separate list items with commas, and write "\ " for a space in a value`, term)
		}
		key, err := parseKey(name)
		if err != nil {
			return Layer{}, err
		}
		if layer.Sets(key) {
			return Layer{}, fmt.Errorf("%s is given twice; give it once, with commas between the items of a list", key)
		}
		if layer, err = layer.With(key, value); err != nil {
			return Layer{}, err
		}
	}
	if v := layer.value; v.InstanceType != "" && (v.Cores > 0 || v.MemMiB > 0) {
		return Layer{}, errors.New("instance-type already fixes the cores and memory; give either instance-type, or cores and mem")
	}
	return layer, nil
}

func checkPrintable(text string) error {
	unprintable := func(r rune) bool { return !unicode.IsGraphic(r) && !unicode.IsSpace(r) }
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unprintable) {
		return fmt.Errorf("%+q holds a character that cannot be printed", text)
	}
	return nil
}

// terms splits text into key=value terms, rejoining what stray spaces broke up:
// "tags=a, b", "cores = 4" and "mem=8 GB".
func terms(text string) []string {
	words := strings.Fields(strings.ReplaceAll(text, `\ `, space))
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, space, " ")
	}
	// Keys get their "=" first, so that none is taken for the value of the term before.
	return rejoin(rejoin(words, completesKey), continuesValue)
}

func rejoin(words []string, belongs func(term, word string) bool) []string {
	var out []string
	for _, word := range words {
		if last := len(out) - 1; last >= 0 && belongs(out[last], word) {
			out[last] += word
		} else {
			out = append(out, word)
		}
	}
	return out
}

func completesKey(term, word string) bool {
	return strings.HasPrefix(word, "=") && !strings.Contains(term, "=")
}

var (
	bareSize = regexp.MustCompile(`(?i)^(mem|root-disk)=[\d.]+$`)
	bareUnit = regexp.MustCompile(`(?i)^[a-z]{1,3},?$`)
)

func continuesValue(term, word string) bool {
	if strings.Contains(word, "=") {
		return false
	}
	return strings.HasSuffix(term, ",") || strings.HasPrefix(word, ",") || strings.HasSuffix(term, "=") ||
		bareSize.MatchString(term) && bareUnit.MatchString(word)
}

func parseKey(name string) (Key, error) {
	key := Key(strings.ToLower(name))
	if key == "cpu-cores" {
		return Cores, nil
	}
	if slices.Contains(AllKeys(), key) {
		return key, nil
	}
	return "", fmt.Errorf("%q is not a constraint; the keys are %s", name, JoinKeys(AllKeys()))
}

// JoinKeys lists keys for a message.
func JoinKeys(keys []Key) string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = string(key)
	}
	return strings.Join(names, ", ")
}

// set reads text into one key. Empty text clears the key.
func (v *Value) set(key Key, text string) (err error) {
	if text = strings.TrimSpace(text); strings.Contains(text, "=") {
		return fmt.Errorf(`%q holds a second "="; separate constraints with spaces, not commas`, text)
	}
	if strings.Contains(text, `\`) {
		return fmt.Errorf(`%q holds a backslash, which may only escape a space`, text)
	}
	switch key {
	case Zones, Tags, Spaces:
		*v.filter(key), err = parseFilter(strings.Split(text, ","))
		return err
	default:
		return v.setSingle(key, strings.TrimRight(text, ", "))
	}
}

func (v *Value) setSingle(key Key, text string) (err error) {
	switch key {
	case Cores:
		v.Cores, err = unlessEmpty(text, parseCores)
	case Mem:
		v.MemMiB, err = unlessEmpty(text, parseSize)
	case RootDisk:
		v.RootDiskMiB, err = unlessEmpty(text, parseSize)
	case Arch:
		v.Arch, err = unlessEmpty(text, ParseArch)
	case AllocatePublicIP:
		v.AllocatePublicIP, err = unlessEmpty(text, parseSwitch)
	case VirtType:
		v.VirtType = strings.ToLower(text)
	default:
		*v.text(key) = text
	}
	return err
}

func unlessEmpty[T int64 | ~string](text string, parse func(string) (T, error)) (zero T, _ error) {
	if text == "" {
		return zero, nil
	}
	return parse(text)
}

func parseFilter(items []string) (Filter, error) {
	var f Filter
	for _, item := range items {
		name, excluded := strings.CutPrefix(strings.TrimSpace(item), "^")
		name = strings.TrimSpace(name)
		switch {
		case excluded && (name == "" || name[0] == '^'):
			return Filter{}, errors.New(`"^" must be followed by the name to exclude`)
		case excluded:
			f.Exclude = append(f.Exclude, name)
		case name != "":
			f.Include = append(f.Include, name)
		}
	}
	f = Filter{Include: sortedSet(f.Include), Exclude: sortedSet(f.Exclude)}
	for _, name := range f.Include {
		if slices.Contains(f.Exclude, name) {
			return Filter{}, fmt.Errorf("%q is both wanted and excluded", name)
		}
	}
	return f, nil
}

func sortedSet(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func parseCores(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > maxCores {
		return 0, fmt.Errorf("%q is not a whole number from 0 to %d", text, maxCores)
	}
	return n, nil
}

// ParseArch returns Debian's name for an architecture, given that or the kernel's.
func ParseArch(text string) (string, error) {
	switch name := strings.ToLower(text); name {
	case "amd64", "arm64", "armhf", "i386", "ppc64el", "riscv64", "s390x":
		return name, nil
	case "x86_64", "x86-64":
		return "amd64", nil
	case "aarch64":
		return "arm64", nil
	case "ppc64le":
		return "ppc64el", nil
	case "i686":
		return "i386", nil
	default:
		return "", fmt.Errorf("%q is not an architecture; use amd64, arm64, armhf, i386, ppc64el, riscv64 or s390x", text)
	}
}

func parseSwitch(text string) (Switch, error) {
	on, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil {
		return Unsaid, fmt.Errorf("%q is neither true nor false", text)
	}
	return Switch(strconv.FormatBool(on)), nil
}
