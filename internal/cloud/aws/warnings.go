package aws

import (
	"context"
	"fmt"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// Warnings implements cloud.Driver.
func (d *Driver) Warnings(ctx context.Context, spec cloud.Spec) []cloud.Warning {
	plan, err := d.resolve(ctx, spec)
	if err != nil || spec.ZonesOnly {
		return nil
	}
	return slices.Concat(d.lostZoneWarnings(ctx, plan),
		templateWarnings(plan), volumeWarnings(plan), roleWarnings(spec), addressWarnings(plan))
}

// addressWarnings says that a subnet's own public addresses are not kept. Elastic IPs are too scarce to take unasked.
func addressWarnings(plan *blueprint) []cloud.Warning {
	isLeftToSubnet := plan.spec.KeepsAddress && plan.spec.Constraints.AllocatePublicIP == constraints.Unsaid
	if !isLeftToSubnet || !slices.ContainsFunc(plan.network.subnets, func(s subnet) bool { return s.givesPublicIP }) {
		return nil
	}
	return []cloud.Warning{{
		Field:   cloud.FieldKeepAddress,
		Summary: "Public addresses will not be kept",
		Detail: "The subnets give each machine a public address of their own choosing, which changes with every rebuild. " +
			"Only the private address is kept. Add allocate-public-ip=true to constraints to keep an Elastic IP " +
			"for each key, or allocate-public-ip=false to have no public address.",
	}}
}

func roleWarnings(spec cloud.Spec) []cloud.Warning {
	if spec.Constraints.InstanceRole != jujusOwnRole {
		return nil
	}
	return []cloud.Warning{{
		Field:   cloud.Field(constraints.InstanceRole),
		Summary: "No instance profile will be created",
		Detail:  "Unless the account has a profile called auto, every launch will fail: " + jujusOwnRoleAdvice + ".",
	}}
}

// volumeWarnings refuses nothing, since AWS does not make clear whether a request's mapping
// replaces the template's or is merged with it.
func volumeWarnings(plan *blueprint) []cloud.Warning {
	kind, err := volumeTypeOf(plan.spec.Constraints.RootDiskSource)
	if err != nil || kind == "" || suitsType(templateRoot(plan.template, plan.image), kind) {
		return nil
	}
	return []cloud.Warning{{
		Field:   cloud.Field(constraints.RootDiskSource),
		Summary: "EC2 may refuse the root volume",
		Detail: fmt.Sprintf("The launch template gives the root volume iops or throughput that type %s does not take. "+
			"If EC2 keeps them, every launch will fail. Remove them from the template, or keep its type.", kind),
	}}
}

// lostZoneWarnings names the zones for which no type can be chosen. A user who names a type knows what to look up.
func (d *Driver) lostZoneWarnings(ctx context.Context, plan *blueprint) (warnings []cloud.Warning) {
	if plan.menu.origin == named {
		return nil
	}
	zones, err := d.warnedZones.Get(ctx, struct{}{}, func() ([]cloud.Zone, error) { return d.zones(ctx) })
	if err != nil {
		return nil
	}
	bare, _ := d.zonesWithoutType(ctx, zones, plan.menu, plan.network)
	for _, zone := range bare {
		warnings = append(warnings, cloud.Warning{
			Zone:    zone,
			Summary: "A zone has no instance type that fits",
			Detail: fmt.Sprintf("No machine will go to %s, since %s. To use it, change cores, mem or arch, "+
				"or list a type that it offers in aws.fallback_instance_types. To accept this, leave it out of zones.",
				zone.Name, plan.menu.whyNoType(zone.Name, plan.network)),
		})
	}
	return warnings
}

// templateWarnings lists what stays in force of a launch template, and that the user may not expect.
func templateWarnings(plan *blueprint) (warnings []cloud.Warning) {
	protect := func(attribute string) {
		warnings = append(warnings, cloud.Warning{
			Field:   FieldLaunchTemplate,
			Summary: "The machines will be protected from removal",
			Detail: fmt.Sprintf("The launch template sets %s, and the provider never lifts it. No machine can be "+
				"replaced or destroyed until you turn it off on that instance. To avoid this, remove it from the template.",
				attribute),
		})
	}
	data := plan.template.data
	if sdk.ToBool(data.DisableApiTermination) {
		protect("DisableApiTermination")
	}
	if sdk.ToBool(data.DisableApiStop) {
		protect("DisableApiStop")
	}

	market := data.InstanceMarketOptions
	hasMaxPrice := market != nil && market.SpotOptions != nil && isSet(market.SpotOptions.MaxPrice)
	if hasMaxPrice && settingsOf(plan.spec).Spot {
		warnings = append(warnings, cloud.Warning{
			Field:   FieldLaunchTemplate,
			Summary: "The launch template's Spot price still applies",
			Detail: fmt.Sprintf("spot = true does not clear the template's maximum price of %s an hour. Above that, "+
				"launches fail and instances are interrupted. To have no maximum, remove it from the template.",
				*market.SpotOptions.MaxPrice),
		})
	}
	return warnings
}
