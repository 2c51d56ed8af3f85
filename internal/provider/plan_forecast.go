package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// canForecast reports whether the plan launches, and all that placement depends on is known.
func (c planCheck) canForecast() bool {
	specUnknown := slices.ContainsFunc(c.plan.Keys(), func(key string) bool { return c.config.SpecOf(key).SpecUnknown })
	return len(c.plan.Launches()) > 0 && !c.config.HasUnknownPolicy() && !specUnknown
}

// forecast warns of machines that would find no place as the cloud is now.
func (c planCheck) forecast(ctx context.Context, answers cloudAnswers) {
	if !c.canForecast() {
		return
	}
	for _, key := range c.plan.Launches() {
		if reasons := answers.inventory.Nowhere(c.config.SpecOf(key).Demand); len(reasons) > 0 {
			c.refuseUnlessUnedited(noEligibleZone(c.config.levels(key).origin("zones"), reasons))
			return
		}
	}
	if len(answers.namesakes) > 0 && answers.inventory.ListsHosts {
		var err error
		answers.inventory, err = c.widerInventory(ctx, answers, nil)
		if err != nil {
			c.refuseUnlessUnedited(cannotCheck(err))
			return
		}
	}
	short := c.findShortage(answers)
	if len(short.keys) > 0 && answers.inventory.ListsHosts {
		if explained, err := c.widerInventory(ctx, answers, short.keys); err == nil {
			answers.inventory = explained
			short = c.findShortage(answers)
		} else {
			tflog.Warn(ctx, "could not read the hosts that would explain a shortage", map[string]any{"error": err.Error()})
		}
	}
	if short.diagnostic != nil && short.diagnostic.Severity() == diag.SeverityError {
		c.refuseUnlessUnedited(short.diagnostic)
		return
	}

	want := c.plan.Want(c.config.Desired, answers.withBelongings, answers.inventory)
	want.Own = append(want.Own, answers.spotsOfNamesakes()...)
	if contended := c.provisioner.Contend(want, answers.inventory); len(contended) > 0 {
		c.diags.Append(contentionWarning(contended))
	}
	if short.diagnostic != nil {
		c.diags.Append(short.diagnostic)
	}
}

// widerInventory has the hosts of the namesakes too, and those that explain why the keys have no place.
func (c planCheck) widerInventory(ctx context.Context, a cloudAnswers, unplaced []string) (schedule.Inventory, error) {
	more := provision.Beyond{Unplaced: unplaced, Zones: a.inventory.Zones}
	for _, m := range a.namesakes {
		more.HostIDs = append(more.HostIDs, m.ID)
	}
	return c.provisioner.WiderInventory(ctx, c.config.Desired, c.state, c.plan, more)
}

// spotsOfNamesakes counts as freed, since the namesakes may be those of a tainted group, which are destroyed first.
func (a cloudAnswers) spotsOfNamesakes() []placement.Spot {
	spots := make([]placement.Spot, len(a.namesakes))
	for i, m := range a.namesakes {
		spots[i] = placement.Spot{Zone: m.Zone, Host: m.ID}
	}
	return spots
}

// shortage is the keys that a plan would find no place for, and what to say of them. It is zero if there are none.
type shortage struct {
	keys       []string
	diagnostic diag.Diagnostic
}

// findShortage returns the first shortage that the apply would meet, if the group were alone.
func (c planCheck) findShortage(answers cloudAnswers) shortage {
	name := c.config.Name
	inventory := answers.inventory.Freed(answers.spotsOfNamesakes())
	forecast := c.plan.Forecast(c.config.Desired, answers.withBelongings, inventory)
	if err := forecast.CheckMinZones(c.plan.Keys()); err != nil {
		return shortage{keys: c.plan.Keys(), diagnostic: refusedApply(c.config, err)}
	}
	if len(forecast.Unplaced) > 0 {
		buildsNothing := c.change == created && len(forecast.Unplaced) == len(c.plan.Steps)
		return shortageOf(forecast.Unplaced, shortageWarning(name, forecast.Unplaced, buildsNothing))
	}
	forecast.Relocate(c.plan.Requests(c.config.Desired, c.state, c.plan.Keys(group.Evacuate)))
	if len(forecast.Unplaced) > 0 {
		return shortageOf(forecast.Unplaced, evacuationShortageWarning(name, forecast.Unplaced))
	}
	if !c.config.Pace().Surge {
		return shortage{}
	}
	if unsurged := forecast.SurgeShortage(c.plan.Keys(group.Roll)); len(unsurged) > 0 {
		return shortageOf(unsurged, surgeWarning(name, unsurged))
	}
	return shortage{}
}

func shortageOf(unplaced map[string]schedule.Reasons, diagnostic diag.Diagnostic) shortage {
	return shortage{keys: placement.SortedKeys(unplaced), diagnostic: diagnostic}
}
