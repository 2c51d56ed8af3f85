package bundle

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// describer gives machines their constraints and images.
type describer struct {
	rules        Rules
	defaultImage string
}

func describeMachines(b *bundle, placed *layout, rules Rules) (map[string]Member, error) {
	defaultImage, err := b.defaultImage.resolve("the bundle", rules)
	if err != nil {
		return nil, err
	}
	d := describer{rules: rules, defaultImage: defaultImage}
	members := map[string]Member{}
	for _, key := range sortedKeys(b.machines) {
		members[key], err = d.listedMachine(b.machines, key)
		if err != nil {
			return nil, err
		}
	}
	for _, name := range sortedKeys(placed.newMachines) {
		app := b.applications[name]
		member, err := d.newMachine(app)
		if err != nil {
			return nil, err
		}
		for _, key := range placed.newMachines[name] {
			if err := rules.CheckKey(key); err != nil {
				return nil, app.key.refuse("the unit %s cannot give its name to a machine: %v; "+
					`shorten the name, or place the unit on one of "machines"`, key, err)
			}
			if listed, isTaken := b.machines[key]; isTaken {
				return nil, listed.key.refuse("the machine %s has the key that the unit of that name needs; rename it", key)
			}
			members[key] = member
		}
	}
	return members, checkReleases(b, placed, members, rules)
}

// machineSettings are Juju's, and two that only members have.
var machineSettings = []string{"constraints", "base", "series", "annotations", "image", "spread_group"}

// listedMachine describes a machine from its own entry. As in Juju, the units on it change nothing.
func (d describer) listedMachine(machines mapping, key string) (Member, error) {
	if err := d.checkKey(machines[key].key); err != nil {
		return Member{}, err
	}
	owner := "the machine " + key
	fields, err := machineFields(machines, key, owner)
	if err != nil {
		return Member{}, err
	}
	text, layer, err := readConstraints(fields["constraints"], owner)
	if err != nil {
		return Member{}, err
	}
	image, err := d.machineImage(fields, owner)
	if err != nil {
		return Member{}, err
	}
	spreadGroup, err := fields["spread_group"].word("the spread_group of " + owner)
	return Member{Constraints: text, Image: d.imageBeside(layer, image), SpreadGroup: spreadGroup}, err
}

func (d describer) checkKey(key value) error {
	// Readers of YAML disagree on whether 010 is "010", "10" or "8", and a changed key destroys a machine.
	isText := key.node.ShortTag() == "!!str"
	if !isText && !plainNumber.MatchString(key.node.Value) {
		return key.refuse("a machine's key must be a plain number such as 7, or text in quotes")
	}
	if err := d.rules.CheckKey(key.node.Value); err != nil {
		return key.refuse("%v", err)
	}
	return nil
}

func machineFields(machines mapping, key, owner string) (map[string]value, error) {
	body, err := machines.get(key)
	if err != nil {
		return nil, err
	}
	settings, err := body.mapping(owner)
	if err != nil {
		return nil, err
	}
	for _, name := range sortedKeys(settings) {
		if !slices.Contains(machineSettings, name) {
			return nil, settings[name].key.refuse("%s has a setting %.40q; a machine may have %s",
				owner, name, strings.Join(machineSettings, ", "))
		}
	}
	return settings.pick(machineSettings)
}

func (d describer) machineImage(fields map[string]value, owner string) (string, error) {
	release, err := imageNames{base: fields["base"], series: fields["series"]}.resolve(owner, d.rules)
	if err != nil {
		return "", err
	}
	image, err := fields["image"].word("the image of " + owner)
	if err != nil {
		return "", err
	}
	if image != "" && release != "" && d.rules.Release(image) != d.rules.Release(release) {
		return "", fields["image"].refuse("%s has an image, and a base or series that differs from it; keep one", owner)
	}
	return cmp.Or(image, release), nil
}

// newMachine describes the machines that are made for an application's units, or for their containers.
func (d describer) newMachine(app *application) (Member, error) {
	if err := app.checkHardware(); err != nil {
		return Member{}, err
	}
	text, layer, err := readConstraints(app.constraints, "the application "+app.name)
	if err != nil {
		return Member{}, err
	}
	bound, err := app.withBoundSpaces(layer)
	if err != nil {
		return Member{}, err
	}
	if bound.Value().String() != layer.Value().String() {
		text = formatLayer(bound)
	}
	image, err := app.newMachineImage(d.rules)
	return Member{Constraints: text, Image: d.imageBeside(layer, image)}, err
}

// imageBeside returns the image of a machine that has these constraints. The constraint image-id
// wins, as in Juju, and an empty one clears what is inherited, as at every other level.
func (d describer) imageBeside(layer constraints.Layer, own string) string {
	switch {
	case layer.Value().ImageID != "":
		return ""
	case layer.Sets(constraints.ImageID):
		return own
	default:
		return cmp.Or(own, d.defaultImage)
	}
}

func readConstraints(v value, owner string) (string, constraints.Layer, error) {
	text, err := v.text("the constraints of " + owner)
	if err != nil {
		return "", constraints.Layer{}, err
	}
	layer, err := constraints.Parse(text)
	if err != nil {
		return "", constraints.Layer{}, v.refuse("in the constraints of %s, %v", owner, err)
	}
	return text, layer, nil
}
