package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placeholder"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Write-only user data reaches only the calls that get a configuration, and may differ between a plan
// and its apply. A refresh cannot even tell which keys have some. So user_data_wo_version stands for
// the text of every key that member_user_data lacks, and each such key needs text to be launched.

const (
	fieldWriteOnly       cloud.Field = "user_data_wo"
	fieldMemberWriteOnly cloud.Field = "member_user_data_wo"
	fieldUserDataVersion cloud.Field = "user_data_wo_version"

	noVersionSummary = "Write-only user data needs a version"
)

var writeOnlyFields = []cloud.Field{fieldWriteOnly, fieldMemberWriteOnly}

// writeOnlyTexts are null in every plan and state.
type writeOnlyTexts struct {
	UserDataWO       types.String `tfsdk:"user_data_wo"`
	MemberUserDataWO types.Map    `tfsdk:"member_user_data_wo"`
}

func noWriteOnlyTexts() writeOnlyTexts {
	return writeOnlyTexts{UserDataWO: types.StringNull(), MemberUserDataWO: types.MapNull(types.StringType)}
}

// modelToApply returns the planned arguments, with the write-only ones of this apply.
func modelToApply(ctx context.Context, plan tfsdk.Plan, config tfsdk.Config, diags *diag.Diagnostics) groupModel {
	call := spliceOf(ctx)
	m := readGroupModel(ctx, call.planned.into(plan.Raw), diags)
	m.writeOnlyTexts = readGroupModel(ctx, call.config.into(config.Raw), diags).writeOnlyTexts
	return m
}

// restoreIgnoredTexts gives a plan the texts that its apply will get. ignore_changes hides them only from the plan.
func (g *machineGroup) restoreIgnoredTexts(ctx context.Context, m *groupModel, diags *diag.Diagnostics) {
	if m.UserDataVersion.IsNull() || m.Name.IsUnknown() {
		return
	}
	if written, ok := g.notebook.writtenConfig(m.Name.ValueString()); ok {
		m.writeOnlyTexts = readGroupModel(ctx, written, diags).writeOnlyTexts
	}
}

// isKnownButForWriteOnly reports whether all of a configuration that a planned value may depend on is known.
func isKnownButForWriteOnly(config tftypes.Value) bool {
	for argument, value := range entries(config) {
		if !slices.Contains(writeOnlyFields, cloud.Field(argument)) && !value.IsFullyKnown() {
			return false
		}
	}
	return true
}

// writeOnlyText does not take the group's text for an entry that is null, as a forgotten variable leaves it.
func (c groupConfig) writeOnlyText(key string) types.String {
	if c.model.MemberUserDataWO.IsUnknown() {
		return types.StringUnknown()
	}
	if own, ok := c.ownWriteOnly[key].(types.String); ok {
		return own
	}
	return c.model.UserDataWO
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// validateWriteOnly does not ask for text, which only a launch needs.
func (m groupModel) validateWriteOnly(diags *diag.Diagnostics) {
	texts := m.launchTexts()
	for _, field := range writeOnlyFields {
		hasText := slices.ContainsFunc(texts[string(field)], func(text string) bool { return text != "" })
		if hasText && m.UserDataVersion.IsNull() {
			diags.AddAttributeError(path.Root(string(field)), noVersionSummary, fmt.Sprintf(
				"%s is not stored, so no change to it can be seen. Set %s, and change that when machines "+
					"are to be rebuilt with new text. It takes the place of user_data and user_data_base64.",
				field, fieldUserDataVersion))
		}
	}

	plainTexts := stringsOf(m.MemberUserData)
	secretTexts := textsOf(m.MemberUserDataWO)
	inBoth := cloud.Keep(placement.SortedKeys(plainTexts), func(key string) bool {
		return !plainTexts[key].IsUnknown() && secretTexts[key] != ""
	})
	if len(inBoth) > 0 {
		diags.AddAttributeError(path.Root(string(fieldMemberWriteOnly)), "A key has user data twice", fmt.Sprintf(
			"Both %s and %s name %s. Keep each key in one of them.",
			fieldMemberUserData, fieldMemberWriteOnly, keyList(inBoth)))
	}
}

// checkSecretPlaceholders is placeholder.Check with an error that quotes nothing of the text.
func checkSecretPlaceholders(text string, known []placeholder.Name) error {
	for _, use := range placeholder.Find(text) {
		if slices.Contains(known, use.Name) {
			continue
		}
		return fmt.Errorf("line %d of a write-only text has a placeholder that cannot be filled in at launch; "+
			"those that can be used here are %s", strings.Count(text[:use.Start], "\n")+1, placeholder.List(known))
	}
	return nil
}

// checkWriteOnly only warns of the keys that an unknown input may yet leave alone. The apply judges those.
func (c planCheck) checkWriteOnly(ctx context.Context) {
	if refusal := c.writeOnlyRefusal(ctx, c.config, c.plan, c.state); refusal != nil {
		c.refuseUnlessUnedited(refusal)
	} else if doubt := c.config.missingText(c.plan.Keys(group.Undecided)); doubt != nil {
		c.diags.Append(asWarning(doubt))
	}
}

// writeOnlyRefusalAtApply leaves a plan that cannot be made for the provisioner to report.
func (c connection) writeOnlyRefusalAtApply(ctx context.Context, config groupConfig, s group.State) diag.Diagnostic {
	hasNoText := config.model.UserDataWO.IsNull() && config.model.MemberUserDataWO.IsNull()
	if hasNoText && config.model.UserDataVersion.IsNull() {
		return nil
	}
	plan, err := group.Decide(config.Desired, s)
	if err != nil {
		return nil
	}
	return c.writeOnlyRefusal(ctx, config, plan, s)
}

// writeOnlyRefusal says why some key that the plan may launch cannot get its write-only text, or returns nil.
func (c connection) writeOnlyRefusal(
	ctx context.Context, config groupConfig, plan group.Plan, s group.State,
) diag.Diagnostic {
	keys := plan.Awaits()
	if config.model.UserDataVersion.IsNull() {
		return config.unusedText(keys)
	}
	if refusal := config.missingText(keys); refusal != nil || c.provisioner == nil {
		return refusal
	}

	// Other checks take one spec for each hash, which says nothing of these texts.
	sample := placeholder.Longest(config.Name, plan.Keys(), s.Snapshot.Zones.Names())
	longest, ok := config.longestWriteOnly(keys, sample)
	if !ok {
		return nil
	}
	_, err := c.provisioner.Check(ctx, []group.MemberSpec{longest}, sample)
	if cloud.FieldOf(err) != cloud.FieldUserData {
		return nil
	}
	return specDiagnostic(config, keys, longest, err)
}

// missingText refuses the keys that have a version and are known to have no text, if there are any.
func (c groupConfig) missingText(keys []string) diag.Diagnostic {
	if c.model.UserDataVersion.IsUnknown() || c.model.MemberUserData.IsUnknown() {
		return nil
	}
	lacking := cloud.Keep(keys, func(key string) bool {
		text := c.writeOnlyText(key)
		return c.SpecOf(key).Spec.UserDataVersion != "" && !text.IsUnknown() && isBlank(text.ValueString())
	})
	if len(lacking) == 0 {
		return nil
	}
	return diag.NewAttributeErrorDiagnostic(path.Root(string(fieldUserDataVersion)), "Write-only user data is missing",
		fmt.Sprintf("%s is set, but the write-only user data is null or empty for %s, which may need a new machine. "+
			"No machine of %q is built or removed without it.\n\n"+
			"Give %s or %s to both the plan and the apply, even of a saved plan. For a key that is to have no "+
			"user data, put an empty text in %s.",
			fieldUserDataVersion, keyList(lacking), c.Name, fieldWriteOnly, fieldMemberWriteOnly, fieldMemberUserData))
}

// unusedText refuses the keys that would boot with no user data because ignore_changes hides the version.
func (c groupConfig) unusedText(keys []string) diag.Diagnostic {
	bare := cloud.Keep(keys, func(key string) bool {
		return c.SpecOf(key).Spec.UserData == "" && c.writeOnlyText(key).ValueString() != ""
	})
	if len(bare) == 0 {
		return nil
	}
	return diag.NewAttributeErrorDiagnostic(path.Root(string(fieldUserDataVersion)), noVersionSummary, fmt.Sprintf(
		"ignore_changes hides %s, so %s would boot with no user data. Apply once without ignore_changes, "+
			"and then put it back.", fieldUserDataVersion, keyList(bare)))
}

// longestWriteOnly returns the known spec, among those of the keys, that has the most write-only text once filled in.
func (c groupConfig) longestWriteOnly(keys []string, sample placeholder.Values) (longest group.MemberSpec, ok bool) {
	most := 0
	measured := map[string]bool{}
	for _, key := range keys {
		member := c.SpecOf(key)
		if member.SpecUnknown || member.Spec.UserDataVersion == "" || measured[member.Spec.UserData] {
			continue
		}
		measured[member.Spec.UserData] = true
		if size := len(member.Spec.Filled(sample).UserData); size > most {
			most = size
			longest = member
		}
	}
	return longest, most > 0
}
