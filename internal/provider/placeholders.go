package provider

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/placeholder"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

const invalidPlaceholderSummary = "Invalid placeholder"

// launchTexts returns the known texts that are filled in at launch if placeholders is set, by argument.
func (m groupModel) launchTexts() map[string][]string {
	inOrder := func(byKey map[string]string) (texts []string) {
		for _, key := range placement.SortedKeys(byKey) {
			texts = append(texts, byKey[key])
		}
		return texts
	}
	return map[string][]string{
		string(cloud.FieldUserData):  {m.UserData.ValueString()},
		string(fieldMemberUserData):  inOrder(textsOf(m.MemberUserData)),
		string(fieldWriteOnly):       {m.UserDataWO.ValueString()},
		string(fieldMemberWriteOnly): inOrder(textsOf(m.MemberUserDataWO)),
		string(cloud.FieldLabels):    inOrder(textsOf(m.Labels)),
	}
}

func hasPlaceholders(text string) bool { return len(placeholder.Find(text)) > 0 }

// validatePlaceholders refuses the first placeholder of each argument that cannot be filled in at launch.
func (m groupModel) validatePlaceholders(diags *diag.Diagnostics) {
	if !m.Placeholders.ValueBool() {
		return
	}
	known := m.placeholdersAtLaunch()
	texts := m.launchTexts()
	for _, argument := range placement.SortedKeys(texts) {
		check := placeholder.Check
		if slices.Contains(writeOnlyFields, cloud.Field(argument)) {
			check = checkSecretPlaceholders
		}
		for _, text := range texts[argument] {
			if err := check(text, known); err != nil {
				diags.AddAttributeError(path.Root(argument), invalidPlaceholderSummary, sentence(err))
				break
			}
		}
	}
}

func (m groupModel) placeholdersAtLaunch() []placeholder.Name {
	if m.KeepAddress.ValueBool() || m.KeepAddress.IsUnknown() {
		return placeholder.WithKeptAddress()
	}
	return placeholder.AtLaunch()
}

// placeholderWarnings are about text that holds placeholders, and is sent as it is.
func (m groupModel) placeholderWarnings() (diags diag.Diagnostics) {
	const summary = "Placeholders are not filled in"
	if m.Placeholders.ValueBool() {
		if !m.UserDataBase64.IsNull() && hasPlaceholders(m.groupUserData().ValueString()) {
			diags.AddAttributeWarning(path.Root(string(fieldEncodedUserData)), summary,
				"user_data_base64 is sent as it is. To have its placeholders filled in, give it as user_data.")
		}
		return diags
	}
	texts := m.launchTexts()
	for _, argument := range placement.SortedKeys(texts) {
		if m.Placeholders.IsNull() && slices.ContainsFunc(texts[argument], hasPlaceholders) {
			diags.AddAttributeWarning(path.Root(argument), summary, argument+" holds the likes of {zoned.key}, and "+
				"machines get that text as it is. Set placeholders = true to have them filled in, or false to end "+
				"this warning.")
		}
	}
	return diags
}

// checkIndexes refuses {zoned.index} for a key that does not end in a number.
func (c groupConfig) checkIndexes(keys []string, diags *diag.Diagnostics) {
	usesIndex := func(text string) bool { return placeholder.Has(text, placeholder.Index) }
	shared := c.serviceTexts()
	if c.Placeholders {
		shared[string(cloud.FieldLabels)] = slices.Collect(maps.Values(c.Labels))
	}
	unnumbered := cloud.Keep(keys, func(key string) bool {
		return placeholder.Values{Key: key}.Of(placeholder.Index) == ""
	})

	keysByArgument := map[string][]string{}
	for argument, texts := range shared {
		if len(unnumbered) > 0 && slices.ContainsFunc(texts, usesIndex) {
			keysByArgument[argument] = unnumbered
		}
	}
	for _, key := range unnumbered {
		if spec := c.SpecOf(key).Spec; spec.HasPlaceholders && usesIndex(spec.UserData) {
			argument := string(c.userDataField(key))
			keysByArgument[argument] = append(keysByArgument[argument], key)
		}
	}
	for _, argument := range placement.SortedKeys(keysByArgument) {
		diags.AddAttributeError(path.Root(argument), invalidPlaceholderSummary, fmt.Sprintf(
			"%s is the number that ends a key, and these keys end in none: %s. Use %s.",
			placeholder.Index, keyList(keysByArgument[argument]), placeholder.Key))
	}
}

// sampleLabels returns the labels as a machine would get them, for the cloud to judge.
func (c groupConfig) sampleLabels(sample placeholder.Values) cloud.Labels {
	labels := cloud.Labels{}
	for key, value := range stringsOf(c.model.Labels) {
		labels[key] = value.ValueString()
		if value.IsUnknown() {
			labels[key] = "unknown" // Its key can be checked all the same.
		}
	}
	if c.Placeholders {
		return group.FillLabels(labels, sample)
	}
	return labels
}
