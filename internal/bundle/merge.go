package bundle

import (
	"cmp"
	"maps"
	"regexp"
	"strings"
)

// bundle is the base with its overlays merged. Values are kept as they were written and checked only
// when used, so an overlay can replace one that would be refused.
type bundle struct {
	defaultImage    imageNames
	machinesSection value
	machines        mapping
	applications    map[string]*application
	// removed has the applications that the bundle once had.
	removed map[string]bool
}

type application struct {
	name string
	// key is the application's name where it was first written.
	key value

	charm, units, to, constraints value
	image                         imageNames
	bindings, storage, devices    mapping
}

// merge applies each document over those before it.
func merge(documents []value) (*bundle, error) {
	b := &bundle{applications: map[string]*application{}, removed: map[string]bool{}}
	for _, document := range documents {
		if err := b.apply(document); err != nil {
			return nil, err
		}
	}
	for _, name := range sortedKeys(b.applications) {
		app := b.applications[name]
		isFromOverlay := app.key.from != documents[0].from
		if isFromOverlay && app.hasSettings() && app.charm.isNull() {
			return nil, app.key.refuse("the overlay changes the application %q, which the bundle does not have; "+
				"correct the name, or give it a charm to add it", name)
		}
	}
	var err error
	b.machines, err = b.machinesSection.mapping(`"machines"`)
	return b, err
}

// hasSettings reports whether the application says anything about machines.
func (a *application) hasSettings() bool {
	hasNeeds := a.bindings != nil || a.storage != nil || a.devices != nil
	return hasNeeds || a.units.isGiven() || a.to.isGiven() || a.constraints.isGiven() || !a.image.isEmpty()
}

// The keys that are read, of a document and of an application.
var (
	sections            = []string{"bundle", "default-base", "series", "machines", "applications", "services"}
	applicationSettings = []string{
		"charm", "num_units", "scale", "to", "placement", "constraints", "base", "series", "bindings", "storage", "devices",
	}
)

const kubernetes = "kubernetes"

func refuseKubernetes(at value) error {
	return at.refuse("this is a Kubernetes bundle, whose units are pods, so it has no machines to build")
}

func (b *bundle) apply(document value) error {
	top, err := document.mapping(`a bundle's text (not the name of its file)`)
	if err != nil {
		return err
	}
	if err := b.checkTopLevel(top); err != nil {
		return err
	}
	fields, err := top.pick(sections)
	if err != nil {
		return err
	}
	if kind := fields["bundle"]; kind.isGiven() && strings.EqualFold(kind.node.Value, kubernetes) {
		return refuseKubernetes(kind)
	}
	if named := (imageNames{base: fields["default-base"], series: fields["series"]}); !named.isEmpty() {
		b.defaultImage = named
	}
	// An overlay's machines replace all the earlier ones.
	if !fields["machines"].isNull() {
		b.machinesSection = fields["machines"]
	}
	switch {
	case fields["services"].isNull():
		return b.applyApplications(fields["applications"])
	case fields["applications"].isNull():
		return b.applyApplications(fields["services"])
	default:
		return top["services"].key.refuse(`"services" is the old name of "applications", and both are given; keep one`)
	}
}

// applicationName is wider than Juju's rule. It keeps out what a placement or a key gives a meaning.
var applicationName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._-]*$`)

func (b *bundle) applyApplications(section value) error {
	entries, err := section.mapping(`"applications"`)
	if err != nil {
		return err
	}
	for _, name := range sortedKeys(entries) {
		if len(name) > MaxNameLength || !applicationName.MatchString(name) {
			return entries[name].key.refuse(`an application's name must start with a letter, and hold up to %d ASCII `+
				`letters, digits, ".", "_" and "-"`, MaxNameLength)
		}
		body, err := entries.get(name)
		if err != nil {
			return err
		}
		if body.isNull() {
			err = b.removeApplication(name, entries)
		} else {
			err = b.applyApplication(entries[name].key, body)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bundle) removeApplication(name string, section mapping) error {
	if b.applications[name] == nil {
		return b.checkIdleRemoval(name, section)
	}
	delete(b.applications, name)
	b.removed[name] = true
	return nil
}

func (b *bundle) applyApplication(key, body value) error {
	name := key.node.Value
	settings, err := body.mapping("the application " + name)
	if err != nil {
		return err
	}
	if err := settings.checkSpelling(applicationSettings); err != nil {
		return err
	}
	fields, err := settings.pick(applicationSettings)
	if err != nil {
		return err
	}
	if b.applications[name] == nil {
		b.applications[name] = &application{name: name, key: key}
	}
	return b.applications[name].apply(fields)
}

// apply replaces each setting that is given, even as null, and merges those that are maps.
func (a *application) apply(fields map[string]value) error {
	if placement := fields["placement"]; !placement.isNull() {
		return placement.refuse(`%s chooses Kubernetes nodes; place units on machines with "to"`, a.its("placement"))
	}
	if !fields["num_units"].isNull() && !fields["scale"].isNull() {
		return fields["scale"].refuse("the application %s has both num_units and scale; keep one", a.name)
	}
	if fields["num_units"].isNull() {
		a.units = cmp.Or(fields["scale"], fields["num_units"], a.units)
	} else {
		a.units = fields["num_units"]
	}
	a.charm = cmp.Or(fields["charm"], a.charm)
	a.to = cmp.Or(fields["to"], a.to)
	a.constraints = cmp.Or(fields["constraints"], a.constraints)
	a.image = a.image.overlaid(imageNames{base: fields["base"], series: fields["series"]})

	if err := a.bindings.overlay(fields["bindings"], a.its("bindings")); err != nil {
		return err
	}
	if err := a.storage.overlay(fields["storage"], a.its("storage")); err != nil {
		return err
	}
	return a.devices.overlay(fields["devices"], a.its("devices"))
}

// its names one of the application's settings for an error.
func (a *application) its(setting string) string {
	return `"` + setting + `" of the application ` + a.name
}

// overlay sets the entries that v has. Null clears the map.
func (m *mapping) overlay(v value, what string) error {
	if !v.isGiven() {
		return nil
	}
	entries, err := v.mapping(what)
	if err != nil {
		return err
	}
	if v.isNull() || *m == nil {
		*m = entries
	} else {
		maps.Copy(*m, entries)
	}
	return nil
}
