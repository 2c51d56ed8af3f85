package provider

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// zoneMention is a zone name and where it was written.
type zoneMention struct {
	zone string
	at   path.Path
}

func zoneMentions(ls levels, weights map[string]float64) []zoneMention {
	var mentions []zoneMention
	for _, l := range ls {
		for _, zone := range l.layer.Value().Zones.Names() {
			mentions = append(mentions, zoneMention{zone, l.origin(constraints.Zones)})
		}
	}
	for _, zone := range placement.SortedKeys(weights) {
		mentions = append(mentions, zoneMention{zone, path.Root("zone_weights").AtMapKey(zone)})
	}
	return mentions
}

func (c groupConfig) evacuateMentions() []zoneMention {
	var mentions []zoneMention
	for _, zone := range c.Evacuate {
		mentions = append(mentions, zoneMention{zone, path.Root("evacuate")})
	}
	return mentions
}

// unknownZones reports each zone that the cloud lacks, once. One that it had when
// the group was last applied is only a warning.
func unknownZones(mentions []zoneMention, zones schedule.Zones, accepted []string) diag.Diagnostics {
	var diags diag.Diagnostics
	reported := map[string]bool{}
	for _, mention := range mentions {
		if _, ok := zones.Find(mention.zone); ok || reported[mention.zone] {
			continue
		}
		reported[mention.zone] = true
		offered := cloud.Choices(zones.Names())
		if slices.Contains(accepted, mention.zone) {
			diags.Append(asWarning(errorAt(mention.at, "The cloud no longer has a zone", fmt.Sprintf(
				"The configuration names the zone %q, but the cloud now has only %s. "+
					"Machines already there are kept, and no new one goes there.",
				mention.zone, offered))))
			continue
		}
		remedy := "Use one of those names."
		if i := slices.IndexFunc(zones, func(z cloud.Zone) bool { return strings.EqualFold(z.Name, mention.zone) }); i >= 0 {
			remedy = fmt.Sprintf("Case matters: write %q.", zones[i].Name)
		}
		diags.Append(errorAt(mention.at, "Unknown availability zone", fmt.Sprintf(
			"The cloud has no zone named %q; it has %s. %s", mention.zone, offered, remedy)))
	}
	return diags
}

func noZones(at path.Path, cause string, zones schedule.Zones) diag.Diagnostic {
	return errorAt(at, "No zone is allowed", fmt.Sprintf(
		"Machines need a zone, and %s. The cloud has %s. Allow at least one, or leave zones out to use them all.",
		cause, cloud.Choices(zones.Names())))
}

func noEligibleZone(at path.Path, reasons schedule.Reasons) diag.Diagnostic {
	return errorAt(at, "No zone is eligible",
		bullets(reasons.Lines())+"\n\nEase the constraints, or allow other zones.")
}
