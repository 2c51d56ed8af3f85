package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"golang.org/x/sync/errgroup"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placeholder"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// planCheck gives the diagnostics of one plan.
type planCheck struct {
	connection
	config groupConfig
	state  group.State
	plan   group.Plan
	diags  *diag.Diagnostics

	change change
	// recheck says that a spec must be checked even if its hash was accepted before.
	recheck     bool
	oldTaintIDs []string
	oldVolumes  []group.DataVolume
	// replacedVolumes has those of the group that a new one replaces. Only a diagnostic may depend on them.
	replacedVolumes []group.Volume
}

// checkChange checks a plan that is not empty. It gives at most one kind of error, and
// warnings only if there is none.
func (c planCheck) checkChange(ctx context.Context) {
	c.config.checkIndexes(c.plan.Keys(), c.diags)
	c.checkWriteOnly(ctx)
	c.checkVolumeEdits()
	if c.provisioner != nil && !c.diags.HasError() {
		c.checkOffline()
	}
	if c.provisioner != nil && !c.diags.HasError() {
		c.checkAgainstCloud(ctx)
	}
	if c.diags.HasError() {
		return
	}
	if len(c.plan.Destroys(c.state)) > 0 {
		c.diags.Append(destroyWarning(c.config.Desired, c.state, c.plan, c.notebook.wasRefreshed(c.state.ID)))
	}
	c.diags.Append(planWarnings(c.config, c.state, c.plan)...)
	c.diags.Append(c.config.model.userDataWarnings()...)
	c.diags.Append(c.config.model.placeholderWarnings()...)
	c.warnOfBelongings()
	c.warnOfUnmatchedTaintIDs()
	c.warnOfUncheckedAdoptions(ctx)
}

// warnOfUnmatchedTaintIDs looks only at the IDs that are new, since one whose machine has
// been rebuilt may stay listed.
func (c planCheck) warnOfUnmatchedTaintIDs() {
	known := cloud.SetOf(slices.Concat(c.oldTaintIDs, c.state.MachineIDs(), c.state.BelongingIDs()))
	unmatched := cloud.Keep(slices.Sorted(maps.Keys(c.config.TaintIDs)), func(id string) bool { return !known[id] })
	if len(unmatched) > 0 && c.change != created {
		c.diags.Append(unmatchedTaintWarning(c.state, unmatched))
	}
}

func (c planCheck) checkOffline() {
	m := c.config.model
	for _, binding := range m.Clouds.given() {
		if binding.name != c.cloud {
			c.diags.AddAttributeError(path.Root(string(binding.name)), "Settings for another cloud", fmt.Sprintf(
				"This group's provider is configured for %s, so the %s block would be ignored. "+
					"Remove it, or give the group another provider.", c.cloud, binding.name))
		}
	}
	c.checkLabels(nil)
}

// checkLabels judges the labels as they would be at their longest, in one of the zones.
func (c planCheck) checkLabels(zones []string) {
	labels := c.config.sampleLabels(placeholder.Longest(c.config.Name, c.plan.Keys(), zones))
	if err := c.provisioner.CheckLabels(labels); err != nil {
		c.diags.AddAttributeError(path.Root("labels"), "Invalid labels", sentence(err))
	}
}

// cloudAnswers is what the live cloud says of a plan.
type cloudAnswers struct {
	inventory schedule.Inventory
	namesakes []cloud.Machine
	warnings  []cloud.Warning
	// withBelongings is the state with the volumes and addresses that the cloud has now.
	withBelongings group.State
	// refusal, if it is not nil, says why the cloud cannot build refusedSpec.
	refusal     error
	refusedSpec group.MemberSpec
}

func (c planCheck) checkAgainstCloud(ctx context.Context) {
	answers, err := c.askCloud(ctx)
	if err != nil {
		c.refuseUnlessUnedited(cannotCheck(err))
		return
	}
	c.checkZones(answers.inventory.Zones)
	if c.config.Placeholders {
		c.checkLabels(answers.inventory.Zones.Names())
	}
	if c.diags.HasError() {
		return
	}
	c.refuseAdoptionFromReplacedGroup(answers.namesakes)
	if answers.refusal == nil && !c.diags.HasError() {
		answers = c.checkAdoptions(ctx, answers)
	}
	if c.diags.HasError() {
		return
	}
	if len(answers.namesakes) > 0 {
		c.diags.Append(taintWarning(c.config.Name, answers.namesakes))
	}
	if answers.refusal == nil {
		for _, warning := range answers.warnings {
			c.diags.Append(cloudWarning(c.config.shared, warning))
		}
		c.checkLiveVolumes(answers)
		c.forecast(ctx, answers)
		c.checkBalancers(ctx, answers.inventory)
		return
	}
	if len(c.plan.Keys(group.Adopt)) > 0 {
		c.diags.Append(uncheckedAdoptionWarning(c.config.Name))
	}
	refusal := specDiagnostic(c.config, c.plan.Keys(), answers.refusedSpec, answers.refusal)
	if slices.Contains(c.state.SpecHashes, answers.refusedSpec.Hash) {
		c.refuseUnlessUnedited(refusal)
	} else {
		c.diags.Append(refusal)
	}
}

func (c planCheck) askCloud(ctx context.Context) (cloudAnswers, error) {
	specs := c.config.DistinctSpecs(c.plan.Keys())
	var answers cloudAnswers
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		if c.canForecast() {
			answers.inventory, err = c.provisioner.Inventory(ctx, c.config.Desired, c.state, c.plan)
		} else {
			answers.inventory, err = c.provisioner.Zones(ctx, c.config.Desired, c.plan.Keys())
		}
		return err
	})
	reads.Go(func() error {
		unchecked := c.toCheck(specs)
		answers.refusedSpec, answers.refusal = c.provisioner.Check(ctx, unchecked, c.sample())
		if answers.refusal == nil {
			answers.warnings = c.provisioner.Warnings(ctx, unchecked)
		}
		if cloud.KindOf(answers.refusal) == cloud.Invalid {
			return nil
		}
		return answers.refusal
	})
	answers.withBelongings = c.state
	if !c.config.model.Name.IsUnknown() {
		reads.Go(func() (err error) {
			answers.withBelongings, err = c.provisioner.WithBelongings(ctx, c.config.Desired, c.state, c.plan.Keys())
			return err
		})
	}
	if c.change == created && !c.config.model.Name.IsUnknown() {
		reads.Go(func() (err error) {
			answers.namesakes, err = c.provisioner.Namesakes(ctx, c.config.Name)
			return err
		})
	}
	err := reads.Wait()
	return answers, err
}

// sample stands for the machine whose placeholders are filled in with the most text.
func (c planCheck) sample() placeholder.Values {
	return placeholder.Longest(c.config.Name, c.plan.Keys(), c.state.Snapshot.Zones.Names())
}

// toCheck leaves out the specs that this apply neither launches nor adopts for, if an earlier one accepted
// them or they are unconfirmed.
func (c planCheck) toCheck(specs []group.MemberSpec) []group.MemberSpec {
	launched := map[string]bool{}
	for _, key := range c.plan.Newcomers() {
		launched[c.config.SpecOf(key).Hash] = true
	}
	unconfirmed := map[string]bool{}
	for _, key := range c.plan.Unconfirmed {
		unconfirmed[c.config.SpecOf(key).Hash] = true
	}
	return cloud.Keep(specs, func(spec group.MemberSpec) bool {
		isUnchecked := c.recheck || !slices.Contains(c.state.SpecHashes, spec.Hash)
		return launched[spec.Hash] || (isUnchecked && !unconfirmed[spec.Hash])
	})
}

// refuseUnlessUnedited adds an error, or makes it a warning if no argument has been
// edited. Terraform plans before it destroys, so an error there would leave the group
// impossible to destroy.
func (c planCheck) refuseUnlessUnedited(d diag.Diagnostic) {
	if c.change == unedited {
		d = asWarning(d)
	}
	c.diags.Append(d)
}

func (c planCheck) checkZones(zones schedule.Zones) {
	if len(zones) == 0 && c.change == unedited {
		return // There is no snapshot.
	}
	mentions := c.config.placementMentions()
	history := zoneHistory{accepted: c.state.NamedZones, appeared: c.state.NewZones(c.config.Desired, zones)}
	c.diags.Append(unknownZones(mentions, zones, history)...)
	c.checkEvacuatedZones(zones, history)
	if c.diags.HasError() {
		return
	}
	if namesNothing(c.config.model.Zones.Set) {
		c.diags.Append(noZones(path.Root("zones"), "zones is empty", zones))
		return
	}
	keys := c.plan.Keys()
	i := slices.IndexFunc(keys, func(key string) bool { return allowsNoZone(c.config.SpecOf(key), zones) })
	if i < 0 {
		return
	}

	key := keys[i]
	cause := "zones=" + c.config.SpecOf(key).Zones.String() + " leaves none"
	refusal := noZones(c.config.levels(key).origin("zones"), cause, zones)
	awaitsRepair := c.change != created && !c.state.Members[key].HasMachine()
	if awaitsRepair || !c.plan.NeedsApply(c.state) {
		c.refuseUnlessUnedited(refusal)
	} else {
		c.diags.Append(refusal)
	}
}

// checkEvacuatedZones says nothing of a missing zone that the group has known, unless it may
// have been renamed. A cloud may stop listing a zone that is down, and that must not stand in
// the way of leaving it.
func (c planCheck) checkEvacuatedZones(zones schedule.Zones, history zoneHistory) {
	history.accepted = slices.Clone(history.accepted)
	for _, machine := range c.state.Machines() {
		history.accepted = append(history.accepted, machine.Zone)
	}
	mentions := cloud.Keep(c.config.evacuateMentions(), func(mention zoneMention) bool {
		return len(history.appeared) > 0 || !slices.Contains(history.accepted, mention.zone)
	})
	c.diags.Append(unknownZones(mentions, zones, history)...)
}

// allowsNoZone is false for a spec whose zones the cloud has all dropped, since those
// have had their warning.
func allowsNoZone(spec group.MemberSpec, zones schedule.Zones) bool {
	if spec.SpecUnknown || len(zones.Allowed(spec.Zones)) > 0 {
		return false
	}
	isListed := func(name string) bool {
		_, listed := zones.Find(name)
		return listed
	}
	return len(spec.Zones.Include) == 0 || slices.ContainsFunc(spec.Zones.Include, isListed)
}

// standingWarnings are about machines that the plan leaves as they are. They come with
// an empty plan too.
func (c planCheck) standingWarnings() (diags diag.Diagnostics) {
	if c.state.LacksIgnoredArguments(c.config.Desired) {
		diags.Append(ignoredSinceImportWarning(c.state, c.config.Ignored))
	} else if len(c.plan.Unconfirmed) > 0 {
		diags.Append(unconfirmedWarning(c.state, c.plan.Unconfirmed))
	}
	if applied := c.state.AppliedEntries(c.config.Desired); len(applied) > 0 {
		diags.Append(appliedEntriesWarning(applied))
	}
	if len(c.plan.Stuck) > 0 {
		diags.Append(stuckWarning(c.state, c.plan))
	}
	if len(c.plan.Hindered) > 0 {
		diags.Append(hinderedWarning(c.state.Name, c.plan.Hindered))
	}
	if len(c.plan.Postponed) > 0 {
		diags.Append(postponedWarning(c.state, c.plan, *c.config.MaxDestroy))
	}
	if len(c.plan.Halting) > 0 && c.config.Rolling != nil {
		diags.Append(haltedWarning(c.state, c.plan))
	}
	if len(c.plan.Unevacuated) > 0 {
		diags.Append(unevacuatedWarning(c.config.Desired, c.state, c.plan))
	}

	// Machines that run on in an excluded zone may be meant to, so they are mentioned
	// only when the group changes.
	stranded := c.plan.Stranded(c.config.Desired, c.state)
	someAreDown := slices.ContainsFunc(stranded, func(key string) bool {
		return c.state.Members[key].Status != group.Running
	})
	changes := c.change != unedited || c.plan.NeedsApply(c.state)
	if someAreDown || (changes && len(stranded) > 0) {
		diags.Append(strandedWarning(c.state, stranded))
	}

	isUnhealthy := !c.config.model.MinHealthy.IsUnknown() && !c.state.Healthy(c.config.MinHealthy)
	if isUnhealthy && !c.plan.Touches() && c.state.Count(group.Stopped) > 0 {
		diags.Append(stoppedWarning(c.state))
	}
	return diags
}
