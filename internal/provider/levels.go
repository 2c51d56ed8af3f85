package provider

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// level is the constraints of the provider, a group or a member, with the
// arguments that are their twins folded in. It remembers where each was written,
// so that a diagnostic can point there.
type level struct {
	layer constraints.Layer
	// at is the constraints attribute. It is empty for the provider's defaults,
	// which lie outside the resource.
	at    path.Path
	twins map[constraints.Key]path.Path
}

func parseLevel(text types.String, at path.Path, diags *diag.Diagnostics) level {
	layer, err := constraints.Parse(text.ValueString())
	if err != nil {
		diags.Append(invalidConstraints(at, err))
	}
	return level{layer: layer, at: at, twins: map[constraints.Key]path.Path{}}
}

// addTwin folds in an argument that says what the constraint key says.
func (l *level) addTwin(key constraints.Key, text string, at path.Path, diags *diag.Diagnostics) {
	if strings.TrimSpace(text) == "" {
		return
	}
	next, err := l.with(key, text)
	if err != nil {
		diags.Append(invalidConstraints(at, err))
		return
	}
	before := l.layer.Value().Get(key)
	after := next.Value().Get(key)
	if before != "" && cloud.CanonicalImage(before) != cloud.CanonicalImage(after) {
		diags.Append(errorAt(at, "Conflicting settings", fmt.Sprintf(
			"%s says %s, but %s says %s. They set the same thing: keep one.", at, after, l.origin(key), before)))
		return
	}
	l.layer = next
	l.twins[key] = at
}

// with returns the layer with one constraint set. An image's name may be any text,
// so it does not go through the grammar.
func (l level) with(key constraints.Key, text string) (constraints.Layer, error) {
	if key == constraints.ImageID {
		return l.layer.WithImage(text), nil
	}
	return l.layer.With(key, text)
}

// addZones folds in the zones argument.
func (l *level) addZones(zones types.Set, diags *diag.Diagnostics) {
	at := path.Root("zones")
	if !zones.IsNull() && !zones.IsUnknown() && l.layer.Sets(constraints.Zones) {
		diags.AddAttributeError(at, "Zones given twice",
			"Zones are given both here and as zones= in constraints. Keep one.")
		return
	}
	l.addTwin(constraints.Zones, strings.Join(knownTexts(zones.Elements()), ","), at, diags)
}

func (l level) origin(key constraints.Key) path.Path {
	if at, ok := l.twins[key]; ok {
		return at
	}
	return l.at
}

// levels run from the provider's to the nearest.
type levels []level

func (ls levels) merged() constraints.Value {
	layers := make([]constraints.Layer, len(ls))
	for i, l := range ls {
		layers[i] = l.layer
	}
	return constraints.Merge(layers...)
}

// groupLevel is the position of the group's own level.
const groupLevel = 1

// nearest returns the position of the level that decides the key, or -1.
func (ls levels) nearest(key constraints.Key) int {
	for i, l := range slices.Backward(ls) {
		if l.layer.Sets(key) {
			return i
		}
	}
	return -1
}

// precedence says whether the constraint or the group's cloud block was written nearer to the machine.
func (ls levels) precedence(key constraints.Key) cloud.Precedence {
	position := ls.nearest(key)
	switch {
	case position < groupLevel:
		return cloud.SettingWins
	case position > groupLevel:
		return cloud.ConstraintWins
	default:
		return cloud.NeitherWins
	}
}

// spec returns a spec of the merged constraints and the settings, which may be nil.
func (ls levels) spec(settings cloud.Settings) cloud.Spec {
	merged := ls.merged()
	if settings != nil {
		merged, settings = settings.Reconcile(merged, ls.precedence)
	}
	return cloud.Spec{Constraints: merged, Settings: settings}
}

// origin returns the attribute that an error about the field belongs on. It is
// empty for the provider's defaults.
func (ls levels) origin(field cloud.Field) path.Path {
	key := constraints.Key(field)
	if !slices.Contains(constraints.AllKeys(), key) {
		return fieldPath(string(field))
	}
	if i := ls.nearest(key); i >= 0 {
		return ls[i].origin(key)
	}
	if key == constraints.ImageID {
		return path.Root("image")
	}
	return path.Root("constraints")
}

// fieldPath turns the likes of "block.argument" into a path.
func fieldPath(dotted string) path.Path {
	at := path.Empty()
	for name := range strings.SplitSeq(dotted, ".") {
		at = at.AtName(name)
	}
	return at
}
