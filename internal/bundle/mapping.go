package bundle

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// mapping is a YAML map, with its merge keys expanded.
type mapping map[string]entry

type entry struct {
	key, value value
	// rival is a later key of the map that gives this one another value: the same key again, or "<<".
	// That is refused only if the entry is read, so that a slip in some charm's settings does no harm.
	rival value
}

// deepestMerge stops a map that merges itself long before MaxValues would.
const deepestMerge = 100

// mapping returns an empty mapping for null. In errors, what names the value.
func (v value) mapping(what string) (mapping, error) { return v.mappingAt(0, what) }

func (v value) mappingAt(depth int, what string) (mapping, error) {
	switch {
	case v.isNull():
		return mapping{}, nil
	case !v.isMap():
		return nil, v.mustBe(what, "a map")
	case depth > deepestMerge:
		return nil, v.refuse(`a map merges itself with "<<", or merges go more than %d deep`, deepestMerge)
	}
	if err := v.spend(); err != nil {
		return nil, err
	}
	own := mapping{}
	inherited := mapping{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := v.child(pair[0])
		if err := key.spend(); err != nil {
			return nil, err
		}
		// An entry that is indented with these would otherwise pass for an unknown key of the map around it.
		if strings.Contains(key.node.Value, noBreakSpace) {
			return nil, key.refuse(noBreakSpaceProblem)
		}
		if key.node.ShortTag() != "!!merge" {
			own.add(entry{key: key, value: v.child(pair[1])})
			continue
		}
		merged, err := v.child(pair[1]).merged(depth + 1)
		if err != nil {
			return nil, err
		}
		for name, e := range merged {
			own.contest(name, e.value, key)
			inherited[name] = e
		}
	}
	own.fillFrom(inherited)
	return own, nil
}

// merged returns what a "<<" with this value brings in. Of several maps, the first wins.
func (v value) merged(depth int) (mapping, error) {
	sources, err := v.items()
	if err != nil {
		return nil, err
	}
	all := mapping{}
	for _, source := range sources {
		m, err := source.mappingAt(depth, `what "<<" merges`)
		if err != nil {
			return nil, err
		}
		// Each level of merging copies the entries again.
		*v.from.valuesLeft -= len(m)
		all.fillFrom(m)
	}
	return all, v.spend()
}

func (m mapping) add(e entry) {
	name := e.key.node.Value
	if _, isRepeat := m[name]; isRepeat {
		m.contest(name, e.value, e.key)
		return
	}
	m[name] = e
}

// contest notes that a later key gives the name a value, if the name already has another.
func (m mapping) contest(name string, later, key value) {
	if e, ok := m[name]; ok && !e.value.isSameAs(later) {
		e.rival = key
		m[name] = e
	}
}

func (m mapping) fillFrom(other mapping) {
	for name, e := range other {
		if _, ok := m[name]; !ok {
			m[name] = e
		}
	}
}

// get returns the zero value for a name that the map lacks. An error quotes the name.
func (m mapping) get(name string) (value, error) {
	e := m[name]
	switch {
	case !e.rival.isGiven():
		return e.value, nil
	case e.rival.node.Value == name:
		return value{}, e.rival.refuse("%q is given here and at line %d; keep one", name, e.key.node.Line)
	default:
		return value{}, e.rival.refuse(`this "<<" brings in %q, which line %d has already set; Juju would take `+
			`the merged value and YAML the other, so move the "<<" up or remove that line`, name, e.key.node.Line)
	}
}

// pick returns the values of those names that the map has.
func (m mapping) pick(names []string) (map[string]value, error) {
	picked := map[string]value{}
	for _, name := range names {
		v, err := m.get(name)
		if err != nil {
			return nil, err
		}
		if v.isGiven() {
			picked[name] = v
		}
	}
	return picked, nil
}

func (v value) isMap() bool { return v.node.Kind == yaml.MappingNode }

// hasKey reports whether the value is a map in which the key is written out.
func (v value) hasKey(name string) bool {
	if !v.isMap() {
		return false
	}
	for pair := range slices.Chunk(v.node.Content, 2) {
		if pair[0].Value == name {
			return true
		}
	}
	return false
}
