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

// placementMentions lists the zones named by the arguments that say where machines go.
func (c groupConfig) placementMentions() []zoneMention {
	mentions := zoneMentions(c.allLevels(), c.ZoneWeights)
	for _, binding := range c.model.Clouds.given() {
		for _, argument := range binding.argumentsByZone {
			byZone, _ := c.model.Clouds[binding.name].Attributes()[argument].(types.Map)
			at := path.Root(string(binding.name)).AtName(argument)
			for _, zone := range placement.SortedKeys(byZone.Elements()) {
				mentions = append(mentions, zoneMention{zone, at.AtMapKey(zone)})
			}
		}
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

// zoneHistory is what a group remembers of the cloud's zones.
type zoneHistory struct {
	// accepted lists the names that were right when the group was last applied.
	accepted []string
	// appeared lists the zones that may be a missing one under a new name.
	appeared []string
}

// unknownZones reports each zone that the cloud lacks, once. One that it had when
// the group was last applied is only a warning.
func unknownZones(mentions []zoneMention, zones schedule.Zones, history zoneHistory) diag.Diagnostics {
	var diags diag.Diagnostics
	reported := map[string]bool{}
	for _, mention := range mentions {
		if _, ok := zones.Find(mention.zone); ok || reported[mention.zone] {
			continue
		}
		reported[mention.zone] = true
		offered := cloud.Choices(zones.Names())
		if slices.Contains(history.accepted, mention.zone) {
			diags.Append(missingZoneWarning(mention, offered, history.appeared))
			continue
		}
		remedy := "Use one of those names."
		differsInCase := func(z cloud.Zone) bool { return strings.EqualFold(z.Name, mention.zone) }
		if i := slices.IndexFunc(zones, differsInCase); i >= 0 {
			remedy = fmt.Sprintf("Case matters: write %q.", zones[i].Name)
		}
		diags.Append(errorAt(mention.at, "Unknown availability zone", fmt.Sprintf(
			"The cloud has no zone named %q; it has %s. %s", mention.zone, offered, remedy)))
	}
	return diags
}

func missingZoneWarning(mention zoneMention, offered string, appeared []string) diag.Diagnostic {
	detail := fmt.Sprintf("The configuration names the zone %q, but the cloud now has only %s. "+
		"No new machine goes there. While zones includes that name, no machine is rolled for being "+
		"outside the zones included.", mention.zone, offered)
	if len(appeared) > 0 {
		detail += fmt.Sprintf("\n\n%q may have been renamed to %s. So nothing is rebalanced, and where the old "+
			"name is excluded or evacuated, no machine is built or rolled under the new one.",
			mention.zone, strings.Join(appeared, " or "))
	}
	detail += "\n\nUnless the zone will be back, correct or remove its name."
	return asWarning(errorAt(mention.at, "The cloud no longer has a zone", detail))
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
