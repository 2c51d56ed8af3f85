package provider

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// ModifyPlan runs again at apply, in a new process, and must agree with itself.
// So planned values come only from the configuration, the prior state and the
// snapshot that Read stored; the live cloud feeds nothing but diagnostics.
func (g *machineGroup) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	diags := &resp.Diagnostics
	m := readGroupModel(ctx, req.Config.Raw, diags)
	var old groupModel
	var healthy types.Bool
	diags.Append(req.Plan.GetAttribute(ctx, path.Root("healthy"), &healthy)...)
	c := planCheck{
		connection: g.connection, config: readConfig(ctx, m, g.connection, diags), diags: diags,
		creating: req.State.Raw.IsNull(),
		edited:   healthy.IsUnknown(), // The framework makes it so exactly when an argument differs.
	}
	// The create half of a replacement has the old private state at plan but not at apply.
	if !c.creating {
		old, c.state = load(ctx, req.State, req.Private, diags)
		c.recheck = m.Clouds.needCheckSince(old.Clouds)
	}
	if diags.HasError() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if !c.creating && !m.Name.Equal(old.Name) {
		c.rename(ctx)
		return
	}

	var err error
	if c.plan, err = group.Decide(c.config.Desired, c.state); err != nil {
		diags.AddAttributeError(path.Root("pinned"), "Pinned machines would be removed",
			sentence(err)+" Keep them in the group, or take them out of pinned first.")
		return
	}
	if c.edited || c.plan.NeedsApply(c.state) {
		m.setPlanned(c.plan, c.state, old)
		setModel(ctx, (*tfsdk.State)(&resp.Plan), m, plannedMachines(c.plan, c.state), diags)
		c.change(ctx)
	} else {
		c.zones(c.state.Snapshot.Zones)
	}
	if !diags.HasError() && len(c.plan.Stuck) > 0 {
		diags.Append(stuckWarning(c.state, c.plan))
	}
	if !diags.HasError() && !c.plan.Touches() && c.state.Count(group.Stopped) > 0 && !m.MinHealthy.IsUnknown() && !c.state.Healthy(m.minHealthy()) {
		diags.Append(stoppedWarning(c.state))
	}
}

// planCheck gives the diagnostics of one plan.
type planCheck struct {
	connection
	config groupConfig
	state  group.State
	plan   group.Plan
	diags  *diag.Diagnostics

	creating, edited bool
	// recheck says that a spec must be checked even if its hash was accepted before.
	recheck bool
}

// rename refuses a name in use now, since at apply the old group would already be gone.
func (c planCheck) rename(ctx context.Context) {
	c.diags.Append(renameWarning(c.state))
	if c.provisioner == nil || c.config.model.Name.IsUnknown() {
		return
	}
	if others, err := c.provisioner.Namesakes(ctx, c.config.Name); err != nil {
		c.diags.Append(cannotCheck(err))
	} else if len(others) > 0 {
		c.diags.Append(nameInUse(c.config.Name, others))
	}
}

// change checks a plan that is not empty. It gives at most one kind of error, and
// warnings only if there is none.
func (c planCheck) change(ctx context.Context) {
	if c.provisioner != nil {
		if c.offline(); !c.diags.HasError() {
			c.live(ctx)
		}
	}
	if !c.diags.HasError() {
		c.diags.Append(planWarnings(c.config, c.state, c.plan)...)
	}
}

func (c planCheck) offline() {
	m := c.config.model
	for _, binding := range m.Clouds.given() {
		if name := binding.name; name != c.cloud {
			c.diags.AddAttributeError(path.Root(string(name)), "Settings for another cloud", fmt.Sprintf(
				"This group's provider is configured for %s, so the %s block would be ignored. Remove it, or give the group another provider.", c.cloud, name))
		}
	}
	labels := cloud.Labels{}
	for key, value := range stringsOf(m.Labels) {
		if labels[key] = value.ValueString(); value.IsUnknown() {
			labels[key] = "unknown"
		}
	}
	if err := c.provisioner.CheckLabels(labels); err != nil {
		c.diags.AddAttributeError(path.Root("labels"), "Invalid labels", sentence(err))
	}
}

func (c planCheck) live(ctx context.Context) {
	keys, launches := c.plan.Keys(), c.plan.Keys(group.Build, group.Rebuild, group.Roll, group.Move)
	wants := c.config.Wants(keys)
	launched := map[string]bool{}
	for _, key := range launches {
		launched[c.config.Want(key).Hash] = true
	}
	unproven := slices.DeleteFunc(slices.Clone(wants), func(w group.Want) bool {
		return !launched[w.Hash] && !c.recheck && slices.Contains(c.state.Specs, w.Hash)
	})

	var facts group.Facts
	var namesakes []cloud.Machine
	var refused group.Want
	var refusal error
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		facts, err = c.provisioner.Facts(ctx, c.config.Desired, wants)
		return err
	})
	reads.Go(func() error {
		if refused, refusal = c.provisioner.Check(ctx, unproven); cloud.KindOf(refusal) == cloud.Invalid {
			return nil
		}
		return refusal
	})
	reads.Go(func() (err error) {
		if c.creating && !c.config.model.Name.IsUnknown() {
			namesakes, err = c.provisioner.Namesakes(ctx, c.config.Name)
		}
		return err
	})
	if err := reads.Wait(); err != nil {
		c.refuse(cannotCheck(err), true)
		return
	}

	if c.zones(facts.Zones); c.diags.HasError() {
		return
	}
	if len(namesakes) > 0 {
		c.diags.Append(taintWarning(c.config.Name, namesakes))
	}
	if refusal != nil {
		c.refuse(specDiagnostic(c.config, keys, refused, refusal), slices.Contains(c.state.Specs, refused.Hash))
	} else if len(launches) > 0 && c.settled() {
		c.forecast(facts, namesakes)
	}
}

// refuse adds an error, or makes it a warning if it is about something that was
// accepted before and no argument has been edited. Terraform plans before it
// destroys, so an error there would leave the group impossible to destroy.
func (c planCheck) refuse(d diag.Diagnostic, acceptedBefore bool) {
	if acceptedBefore && !c.edited {
		d = asWarning(d)
	}
	c.diags.Append(d)
}

// settled reports whether all that placement depends on is known.
func (c planCheck) settled() bool {
	return !c.config.PolicyUnknown && !slices.ContainsFunc(c.plan.Keys(), func(key string) bool { return c.config.Want(key).SpecUnknown })
}

func (c planCheck) zones(zones group.Zones) {
	if len(zones) == 0 && !c.edited {
		return // There is no snapshot.
	}
	mentions := zoneMentions(c.config.allLevels(), c.config.ZoneWeights)
	if c.diags.Append(unknownZones(mentions, zones, c.state.NamedZones)...); c.diags.HasError() {
		return
	}
	if namesNothing(c.config.model.Zones) {
		c.diags.Append(noZones(path.Root("zones"), "zones is empty", zones))
		return
	}
	for _, key := range c.plan.Keys() {
		if w := c.config.Want(key); !w.SpecUnknown && len(zones.Allowed(w.Zones)) == 0 {
			d := noZones(c.config.levels(key).origin("zones"), "zones="+w.Zones.String()+" leaves none", zones)
			dropped := !slices.ContainsFunc(w.Zones.Include, func(name string) bool { _, ok := zones.Find(name); return ok })
			if len(w.Zones.Include) == 0 || !dropped { // A dropped zone has had its warning.
				c.refuse(d, !c.plan.NeedsApply(c.state) || c.state.Members[key].ID == "" && !c.creating)
				return
			}
		}
	}
}

// forecast warns of machines that would find no place as the cloud is now. A
// tainted group's own machines are destroyed first, so their hosts count as free.
func (c planCheck) forecast(facts group.Facts, namesakes []cloud.Machine) {
	for _, key := range c.plan.Keys(group.Build, group.Rebuild, group.Roll) {
		if reasons := facts.Nowhere(c.config.Want(key)); reasons != "" {
			c.refuse(noEligibleZone(c.config.levels(key).origin("zones"), reasons), true)
			return
		}
	}
	leaving := make([]group.Record, len(namesakes))
	for i, m := range namesakes {
		leaving[i] = group.Record{ID: m.ID, Zone: m.Zone}
	}
	f := c.plan.Forecast(c.config.Desired, c.state, facts.Vacating(leaving))
	if err := f.CheckMinZones(c.plan.Keys()); err != nil {
		c.refuse(tooFewZones(err), true)
	} else if len(f.Unplaced) > 0 {
		c.diags.Append(shortageWarning(c.config.Name, f.Unplaced, c.creating && len(f.Unplaced) == len(c.plan.Steps)))
	} else if short := f.SurgeShortage(c.plan); len(short) > 0 {
		c.diags.Append(surgeWarning(c.config.Name, short))
	}
}
