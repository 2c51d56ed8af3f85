package bundle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// origin is the document that a value was written in.
type origin struct {
	overlay, document int
	// valuesLeft is what remains of MaxValues. All the documents share it.
	valuesLeft *int
}

// value is a YAML node that can say where it was written. The zero value is one that was left out.
//
// Nodes are walked here, since the library's decoding quotes values in its errors, and takes time
// that grows with the square of a map's size.
type value struct {
	node *yaml.Node
	from *origin
}

// child returns a node of the same document, or what it is an alias of.
func (v value) child(node *yaml.Node) value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return value{node: node, from: v.from}
}

func (v value) isGiven() bool { return v.node != nil }

func (v value) isNull() bool {
	return !v.isGiven() || (v.node.Kind == yaml.ScalarNode && v.node.ShortTag() == "!!null")
}

// refuse returns an error that points at the value, which must have been given.
func (v value) refuse(format string, args ...any) error {
	return &Error{
		Overlay: v.from.overlay, Document: v.from.document, Line: v.node.Line, Problem: fmt.Sprintf(format, args...),
	}
}

// bytesPerValue makes a long text count as several values, since it takes as long to read.
const bytesPerValue = 64

// spend counts the reading of the value against MaxValues.
func (v value) spend() error {
	*v.from.valuesLeft -= 1 + len(v.node.Content) + len(v.node.Value)/bytesPerValue
	if *v.from.valuesLeft < 0 {
		return v.refuse("with its aliases expanded, the bundle has more than the limit of %d values", MaxValues)
	}
	return nil
}

// text returns a scalar as it was written, and "" for null. In errors, what names the value.
func (v value) text(what string) (string, error) {
	if v.isNull() {
		return "", nil
	}
	if v.node.Kind != yaml.ScalarNode {
		return "", v.mustBe(what, "text")
	}
	if v.isInclude() {
		return "", v.mustBe(what, "written out")
	}
	return v.node.Value, v.spend()
}

// word is text without the white space around it.
func (v value) word(what string) (string, error) {
	text, err := v.text(what)
	return strings.TrimSpace(text), err
}

func (v value) isInclude() bool {
	return strings.HasPrefix(v.node.Value, "include-file://") || strings.HasPrefix(v.node.Value, "include-base64://")
}

// mustBe refuses a value of the wrong kind, without quoting it.
func (v value) mustBe(what, wanted string) error {
	found := "a single value"
	switch {
	case v.node.Kind == yaml.MappingNode:
		found = "a map"
	case v.node.Kind == yaml.SequenceNode:
		found = "a list"
	case v.isInclude():
		found = "an include-file:// or include-base64://, which Juju reads only in options and annotations"
	}
	return v.refuse("%s must be %s, and is %s", what, wanted, found)
}

// items returns the items of a list. Any other value is a list of one, and null is a list of none.
func (v value) items() ([]value, error) {
	if v.isNull() {
		return nil, nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}, nil
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.child(node)
	}
	return items, v.spend()
}

func (v value) isSameAs(other value) bool {
	areScalars := v.node.Kind == yaml.ScalarNode && other.node.Kind == yaml.ScalarNode
	return v.node == other.node || (areScalars && v.node.Value == other.node.Value)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
