// Package placeholder fills in the likes of {zoned.key} in a user's text. It does no I/O.
//
// ${zoned.key} and {{zoned.key}} belong to a shell and to Jinja, and are no placeholders.
package placeholder

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Name is what follows "zoned." in a placeholder.
type Name string

// The names.
const (
	Group     Name = "group"
	Key       Name = "key"
	Index     Name = "index" // the number that ends the key
	Zone      Name = "zone"
	ID        Name = "id"
	Hostname  Name = "hostname"
	PrivateIP Name = "private_ip"
	PublicIP  Name = "public_ip"
	Peers     Name = "peers" // key=address for every key, joined by commas
)

// String returns the placeholder as users write it.
func (n Name) String() string { return "{zoned." + string(n) + "}" }

// AtLaunch lists the names that are known before a machine exists.
func AtLaunch() []Name { return []Name{Group, Key, Index, Zone} }

// WithKeptAddress lists the names that are known before a machine exists, if keys keep their addresses.
func WithKeptAddress() []Name { return append(AtLaunch(), PrivateIP, Peers) }

// OnceRunning lists the names that are known of a machine that runs.
func OnceRunning() []Name { return append(AtLaunch(), ID, Hostname, PrivateIP, PublicIP) }

// Values is what the placeholders stand for, for one machine.
type Values struct {
	Group, Key, Zone                  string
	ID, Hostname, PrivateIP, PublicIP string
	Peers                             string
}

// Of returns the value of one placeholder. It is empty if there is none.
func (v Values) Of(name Name) string {
	switch name {
	case Group:
		return v.Group
	case Key:
		return v.Key
	case Index:
		return v.Key[len(strings.TrimRight(v.Key, "0123456789")):]
	case Zone:
		return v.Zone
	case ID:
		return v.ID
	case Hostname:
		return v.Hostname
	case PrivateIP:
		return v.PrivateIP
	case PublicIP:
		return v.PublicIP
	case Peers:
		return v.Peers
	default:
		return ""
	}
}

// Use is one placeholder in a text.
type Use struct {
	Name Name
	// Start and End are its bounds in the text, in bytes.
	Start, End int
}

// Find lists the placeholders of the text in order, whether or not their names exist.
// It reads the user data of every machine, for which a regular expression is too slow.
func Find(text string) []Use {
	const none = -1
	var uses []Use
	opened := none // where the innermost open brace of this line is
	for i := range len(text) {
		switch text[i] {
		case '{':
			opened = i
		case '\n':
			opened = none
		case '}':
			if opened == none {
				continue
			}
			name, isNamed := nameIn(text[opened+1 : i])
			if isNamed && !isOfAnotherLanguage(text[:opened], text[i+1:]) {
				uses = append(uses, Use{Name: name, Start: opened, End: i + 1})
			}
			opened = none
		}
	}
	return uses
}

// longestName, in characters, keeps a message from quoting much of a text that may be secret.
const longestName = 40

// nameIn reads what stands between two braces. It takes in slips of case and spacing, so that
// they are not sent to a machine unnoticed.
func nameIn(inner string) (Name, bool) {
	prefix, name, hasDot := strings.Cut(strings.Trim(inner, " \t"), ".")
	if !hasDot || !strings.EqualFold(prefix, "zoned") || utf8.RuneCountInString(name) > longestName {
		return "", false
	}
	return Name(strings.ToLower(name)), true
}

// isOfAnotherLanguage judges a pair of braces by the text on either side.
func isOfAnotherLanguage(before, after string) bool {
	isShell := strings.HasSuffix(before, "$")
	isJinja := strings.HasSuffix(before, "{") && strings.HasPrefix(after, "}")
	return isShell || isJinja
}

// Has reports whether the text holds the placeholder.
func Has(text string, name Name) bool {
	return slices.ContainsFunc(Find(text), func(use Use) bool { return use.Name == name })
}

// List words the names for a message.
func List(names []Name) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = name.String()
	}
	return strings.Join(texts, ", ")
}

// Check reports the first placeholder of the text that is not among those known.
func Check(text string, known []Name) error {
	for _, use := range Find(text) {
		if slices.Contains(known, use.Name) {
			continue
		}
		problem := "is not a placeholder"
		switch {
		case use.Name == Peers:
			problem = "is known only in user data and labels, with keep_address"
		case use.Name == PrivateIP:
			problem = "is not known until the machine exists, unless keep_address is set"
		case slices.Contains(OnceRunning(), use.Name):
			problem = "is not known until the machine exists"
		}
		return fmt.Errorf("%s %s; those that can be used here are %s", use.Name, problem, List(known))
	}
	return nil
}

// Replace returns the text with each placeholder replaced by what fill returns. That is
// never searched for placeholders in its turn.
func Replace(text string, fill func(Use) string) string {
	var parts []string
	done := 0
	for _, use := range Find(text) {
		parts = append(parts, text[done:use.Start], fill(use))
		done = use.End
	}
	return strings.Join(append(parts, text[done:]), "")
}

// Fill returns the text with each placeholder replaced by its value.
func (v Values) Fill(text string) string {
	return Replace(text, func(use Use) string { return v.Of(use.Name) })
}

// Longest returns values at launch that stand for the longest among the keys and zones, for
// checking a filled text against a limit. A zone that is not known yet is one character.
func Longest(group string, keys, zones []string) Values {
	longest := func(texts ...string) string {
		return slices.MaxFunc(slices.Concat(texts, []string{"0"}), func(a, b string) int { return len(a) - len(b) })
	}
	const address = "255.255.255.255"
	return Values{
		Group: longest(group), Key: longest(keys...), Zone: longest(zones...),
		PrivateIP: address, Peers: strings.Join(keys, "="+address+",") + "=" + address,
	}
}
