package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// This file reads adopt, and checks it at plan.

// mostIDLength is far above that of any cloud's IDs.
const mostIDLength = 255

var adoptPath = path.Root("adopt")

// adoptEntries returns those that are known and not null. Every cloud writes its IDs in lower case.
func (m groupModel) adoptEntries() map[string]string {
	if m.Adopt.IsNull() {
		return nil
	}
	ids := map[string]string{}
	for key, id := range stringsOf(m.Adopt) {
		if !id.IsUnknown() {
			ids[key] = strings.ToLower(strings.TrimSpace(id.ValueString()))
		}
	}
	return ids
}

// readAdopt comes after readPolicy.
func (c *groupConfig) readAdopt(ctx context.Context, diags *diag.Diagnostics) {
	c.Adopt = c.model.adoptEntries()
	c.PolicyUnknown = c.PolicyUnknown || !fullyKnown(ctx, c.model.Adopt)

	refuse := func(format string, args ...any) {
		diags.AddAttributeError(adoptPath, cannotAdoptSummary, fmt.Sprintf(format, args...))
	}
	keyOf := map[string]string{} // by ID
	for _, key := range placement.SortedKeys(c.Adopt) {
		id := c.Adopt[key]
		switch {
		case id == "":
			refuse("adopt gives an empty ID for %s. Give an ID, or null for a new machine.", key)
		case len(id) > mostIDLength:
			refuse("adopt gives %d bytes for %s, which is no ID. The limit is %d.", len(id), key, mostIDLength)
		case keyOf[id] != "":
			refuse("adopt names %s for both %s and %s. A machine has one key.", id, keyOf[id], key)
		}
		keyOf[id] = key
	}
}

// checkableAdoptions lists the keys that adopt a machine, and whose name and spec are known.
func (c planCheck) checkableAdoptions() []string {
	if c.provisioner == nil || c.config.model.Name.IsUnknown() || c.config.BelongingsUnknown {
		return nil
	}
	return cloud.Keep(c.plan.Keys(group.Adopt), func(key string) bool { return !c.config.SpecOf(key).SpecUnknown })
}

func (c planCheck) hasUncheckableAdoptions() bool {
	return len(c.checkableAdoptions()) < len(c.plan.Keys(group.Adopt))
}

// warnOfUncheckedAdoptions is for the entries that only the apply can check.
func (c planCheck) warnOfUncheckedAdoptions(ctx context.Context) {
	hasNewEntries := len(c.config.Adopt) > len(c.state.AppliedEntries(c.config.Desired))
	someWait := c.hasUncheckableAdoptions() || (c.plan.KeysUnknown && hasNewEntries)
	if someWait || !fullyKnown(ctx, c.config.model.Adopt) {
		c.diags.Append(uncheckedAdoptionWarning(c.config.Name))
	}
}

// refuseAdoptionFromReplacedGroup is for a new group, and needs nothing of the spec, which may be unknown.
func (c planCheck) refuseAdoptionFromReplacedGroup(namesakes []cloud.Machine) {
	isNamed := cloud.SetOf(slices.Collect(maps.Values(c.config.Adopt)))
	// An entry that cannot be checked may name a machine that has gone, and stop the apply after the destroy.
	someAreUnchecked := c.hasUncheckableAdoptions()
	for _, m := range namesakes {
		if (isNamed[m.ID] || someAreUnchecked) && c.notebook.noteTakeover(m.Marks.GroupID) {
			c.diags.Append(replacementDestroysCandidates(c.config.Name))
			return
		}
	}
}

// checkAdoptions returns the answers as they will be once the machines have been adopted.
func (c planCheck) checkAdoptions(ctx context.Context, answers cloudAnswers) cloudAnswers {
	d := c.config.Desired
	live := answers.withBelongings.WithTiesUndone(d)
	candidates, err := c.provisioner.Appraise(ctx, d, live, c.checkableAdoptions())
	if err != nil {
		c.diags.Append(cannotCheck(err))
	}
	if len(candidates) == 0 {
		return answers
	}
	err = live.CheckCandidates(d, candidates, answers.inventory.Zones)
	if refused, ok := errors.AsType[*group.AdoptionError](err); ok {
		c.diags.Append(cannotAdopt(d.Name, refused))
		return answers
	}
	c.diags.Append(adoptionWarnings(d, live, candidates)...)
	answers.withBelongings = answers.withBelongings.WithCandidates(d, candidates)
	answers.namesakes = group.NotAmong(answers.namesakes, candidates)
	return answers
}
