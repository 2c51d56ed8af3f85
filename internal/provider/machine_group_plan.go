package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// ModifyPlan runs again at apply, in a new process, and must agree with itself.
// So planned values come only from the configuration, the prior state and the
// snapshot that Read stored; the live cloud feeds nothing but diagnostics.
func (g *machineGroup) ModifyPlan(
	ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse,
) {
	if req.Plan.Raw.IsNull() {
		g.planDestroy(ctx, req, resp)
		return
	}
	diags := &resp.Diagnostics
	config := spliceOf(ctx).config.into(req.Config.Raw)
	m := readGroupModel(ctx, config, diags)
	defer nameWarnings(diags, m.Name)
	if g.provisioner != nil {
		planned := g.provisioner.Expect(m.Name.ValueString())
		defer planned()
	}
	g.restoreIgnoredTexts(ctx, &m, diags)
	c := planCheck{
		connection: g.connection,
		config:     readConfig(ctx, m, g.connection, diags),
		diags:      diags,
		change:     changeOf(ctx, req),
	}
	// The create half of a replacement has the old private state at plan but not at apply.
	var old groupModel
	if c.change != created {
		old, c.state = load(ctx, req.State, req.Private, diags)
		g.refuseSecondAddress(c.state, configured, diags)
		c.config.Ignored = g.notebook.ignoredArguments(c.config.Name, config)
		c.oldTaintIDs = knownTexts(old.TaintIDs.Elements())
		c.oldVolumes, _ = old.dataVolumes(ctx, diags)
		belongingsDiffer := !m.DataVolumes.Equal(old.DataVolumes) || !m.KeepAddress.Equal(old.KeepAddress)
		c.recheck = m.Clouds.needCheckSince(old.Clouds) || (belongingsDiffer && c.config.KeepsBelongings())
	} else {
		c.replacedVolumes = loadPrivate(ctx, group.State{}, req.Private, new(diag.Diagnostics)).AllVolumes()
	}
	// Validation saw one of the two, before Terraform applied ignore_changes.
	if m.Size.IsNull() && m.Members.IsNull() {
		diags.AddAttributeError(path.Root("size"), "Neither size nor members is set",
			"The group changes between size and members, and ignore_changes hides the new one, which would "+
				"destroy every machine. Take it out of ignore_changes for this apply.")
	}
	if diags.HasError() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if c.change != created && !m.Name.Equal(old.Name) {
		c.checkRename(ctx, config.IsFullyKnown())
		return
	}

	var err error
	c.plan, err = group.Decide(c.config.Desired, c.state)
	if err != nil {
		diags.Append(refusedPlan(c.config.Name, err))
		return
	}
	if c.change == unedited && !c.plan.NeedsApply(c.state) {
		c.checkZones(c.state.Snapshot.Zones)
	} else {
		m.setPlanned(c.plan, c.state, old)
		// If the unknown inputs turn out to change nothing, the second plan is empty, and has
		// the removals of the last apply.
		hasUnknownInput := g.defaultsUnknown || !isKnownButForWriteOnly(config)
		mayTurnOutEmpty := hasUnknownInput && (c.plan.Provisional || !c.plan.Touches())
		if mayTurnOutEmpty && !old.Removals.IsNull() {
			m.Removals = types.MapUnknown(types.StringType)
		}
		m.write(ctx, (*tfsdk.State)(&resp.Plan), plannedMachines(c.plan, c.state), diags)
		c.checkChange(ctx)
	}
	if !diags.HasError() {
		diags.Append(c.standingWarnings()...)
	}
}

// planDestroy names the machines, which Terraform counts as one resource, and says what becomes of each volume.
func (g *machineGroup) planDestroy(
	ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse,
) {
	diags := &resp.Diagnostics
	if req.State.Raw.IsNull() {
		return
	}
	m, s := load(ctx, req.State, req.Private, diags)
	defer nameWarnings(diags, m.Name)
	g.refuseSecondAddress(s, destroyed, diags)
	if g.notebook.isTakenOver(s.ID) {
		diags.Append(replacementDestroysCandidates(s.Name))
	}
	if !diags.HasError() && len(s.Machines()) > 0 {
		diags.Append(destroyGroupWarning(s, cloud.SetOf(knownTexts(m.Pinned.Elements()))))
	}

	volumes, _ := m.dataVolumes(ctx, diags)
	taintIDs := cloud.SetOf(knownTexts(m.TaintIDs.Elements()))
	deleted := s.DeletedOnDestroy(group.Desired{Volumes: volumes, TaintIDs: taintIDs})
	if len(deleted) > 0 {
		diags.Append(deletedVolumesWarning(s.Name, deleted, false))
		writeDestroyToken(ctx, group.VolumeIDs(deleted), resp.Private, diags)
	}
	isDeleted := cloud.SetOf(group.VolumeIDs(deleted))
	kept := cloud.Keep(s.AllVolumes(), func(v group.Volume) bool {
		return !isDeleted[v.ID] && v.State != cloud.BelongingGone
	})
	if len(kept) > 0 {
		diags.Append(keptVolumesWarning(s.Name, volumeLines(kept)))
	}
}

func (g *machineGroup) refuseSecondAddress(s group.State, planned fate, diags *diag.Diagnostics) {
	conflicts := g.notebook.notePlan(s.ID, planned)
	if conflicts {
		diags.Append(atTwoAddresses(s))
	}
}

// change is what has happened to a group's arguments since the last apply.
type change int

const (
	unedited change = iota
	edited
	created
)

// changeOf compares the proposed values with the prior ones. They are equal unless an argument differs.
func changeOf(ctx context.Context, req resource.ModifyPlanRequest) change {
	if req.State.Raw.IsNull() {
		return created
	}
	call := spliceOf(ctx)
	sameBulk := maps.EqualFunc(call.planned.attributes, call.prior.attributes, equalAttributes)
	if sameBulk && req.Plan.Raw.Equal(req.State.Raw) {
		return unedited
	}
	return edited
}

// refusedPlan words an error of group.Decide.
func refusedPlan(name string, err error) diag.Diagnostic {
	if _, ok := errors.AsType[*group.ExistingError](err); ok {
		return errorAt(dataVolumePath, invalidVolumeSummary, "existing cannot be honoured: "+err.Error()+".")
	}
	if refused, ok := errors.AsType[*group.AdoptionError](err); ok {
		return cannotAdopt(name, refused)
	}
	if tooMany, ok := errors.AsType[*group.TooManyDestroyed](err); ok {
		return diag.NewAttributeErrorDiagnostic(path.Root("max_destroy"), "Too many machines would be destroyed",
			fmt.Sprintf("max_destroy is %d, and this change to %q would destroy %s:\n\n%s\n\n"+
				"Nothing was changed. Make the change in smaller steps, or raise max_destroy.",
				tooMany.Limit, name, machines(len(tooMany.Victims)), bullets(victimLines(tooMany.Victims))))
	}
	return diag.NewAttributeErrorDiagnostic(path.Root("pinned"), "Pinned machines would be removed",
		sentence(err)+" Keep them in the group, or take them out of pinned first.")
}
