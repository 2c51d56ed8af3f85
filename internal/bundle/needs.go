package bundle

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// This file has what an application needs of a new machine besides its constraints: spaces, disks and devices.

// formatLayer differs from Value.String in keeping the keys that are given as empty.
func formatLayer(layer constraints.Layer) string {
	terms := []string{layer.Value().String()}
	for _, key := range constraints.AllKeys() {
		if layer.Sets(key) && layer.Value().Get(key) == "" {
			terms = append(terms, string(key)+"=")
		}
	}
	return strings.Join(terms, " ")
}

// defaultSpace is where Juju binds what is not bound. No cloud has it.
const defaultSpace = "alpha"

var spaceName = regexp.MustCompile(`^[\w][\w .-]*$`)

// withBoundSpaces adds the spaces of the application's bindings, which Juju asks of a new machine.
func (a *application) withBoundSpaces(layer constraints.Layer) (constraints.Layer, error) {
	spaces := layer.Value().Spaces
	wanted := map[string]bool{}
	for _, endpoint := range sortedKeys(a.bindings) {
		binding, err := a.bindings.get(endpoint)
		if err != nil {
			return layer, err
		}
		space, err := binding.word("each space in " + a.its("bindings"))
		switch {
		case err != nil:
			return layer, err
		case space == "" || space == defaultSpace:
		case !spaceName.MatchString(space):
			return layer, binding.refuse("%s has a value that is not the name of a space", a.its("bindings"))
		case slices.Contains(spaces.Exclude, space):
			return layer, binding.refuse("the application %s is bound to the space %s, which its constraints exclude",
				a.name, space)
		default:
			wanted[space] = true
		}
	}
	if len(wanted) == 0 {
		return layer, nil
	}
	spaces.Include = slices.Concat(spaces.Include, sortedKeys(wanted))
	bound, err := layer.With(constraints.Spaces, spaces.String())
	if err == nil {
		_, err = constraints.Parse(formatLayer(bound))
	}
	if err != nil {
		return layer, a.key.refuse("with the spaces in %s, %v", a.its("bindings"), err)
	}
	return bound, nil
}

// localPools are the kinds of storage that Juju makes within a machine.
var localPools = []string{"rootfs", "tmpfs", "loop"}

// checkHardware refuses the disks and devices that Juju would ask of a new machine.
func (a *application) checkHardware() error {
	const refusal = "%s asks for %s, which a member cannot; %s, and clear the setting with the overlay " +
		`"applications: {%s: {%s: null}}"`
	isLocal := func(part string) bool { return slices.Contains(localPools, strings.TrimSpace(part)) }
	for _, name := range sortedKeys(a.storage) {
		disk := a.storage[name].value
		text, err := disk.word("each entry in " + a.its("storage"))
		if err != nil {
			return err
		}
		if text != "" && !slices.ContainsFunc(strings.Split(text, ","), isLocal) {
			return disk.refuse(refusal, a.its("storage"), "disks", "use data_volume or the constraint tags",
				a.name, "storage")
		}
	}
	for _, name := range sortedKeys(a.devices) {
		if device := a.devices[name].value; !isBlank(device) {
			return device.refuse(refusal, a.its("devices"), "a device", "use the constraint instance-type or tags",
				a.name, "devices")
		}
	}
	return nil
}
