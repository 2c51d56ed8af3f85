package provider

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

const (
	invalidConstraintsSummary = "Invalid constraints"
	cannotBuildSummary        = "The cloud cannot build this"
)

// errorAt puts an error on an attribute. An empty path stands for the provider's defaults.
func errorAt(at path.Path, summary, detail string) diag.Diagnostic {
	steps := at.Steps()
	if len(steps) == 0 {
		detail += "\n\nThis comes from default_constraints, in the provider block."
		return diag.NewErrorDiagnostic(summary, detail)
	}
	if len(steps) > 2 && steps[0] == path.PathStepAttributeName("members") {
		// Terraform points no deeper than one key, and not even there when the map comes from a file.
		detail += fmt.Sprintf("\n\nThis comes from %s.", at)
		at = at.ParentPath()
	}
	return diag.NewAttributeErrorDiagnostic(at, summary, detail)
}

func asWarning(d diag.Diagnostic) diag.Diagnostic { return warningLike(d, d.Summary()) }

// warningLike returns a warning with the place and detail of d.
func warningLike(d diag.Diagnostic, summary string) diag.Diagnostic {
	if placed, ok := d.(diag.DiagnosticWithPath); ok {
		return diag.NewAttributeWarningDiagnostic(placed.Path(), summary, d.Detail())
	}
	return diag.NewWarningDiagnostic(summary, d.Detail())
}

// nameWarnings adds the group's name to the summary of each warning. Terraform shows only
// one of the warnings that share a summary.
func nameWarnings(diags *diag.Diagnostics, name types.String) {
	if name.IsUnknown() {
		return
	}
	for i, d := range *diags {
		if d.Severity() == diag.SeverityWarning {
			(*diags)[i] = warningLike(d, fmt.Sprintf("%s (group %s)", d.Summary(), name.ValueString()))
		}
	}
}

func invalidConstraints(at path.Path, err error) diag.Diagnostic {
	return errorAt(at, invalidConstraintsSummary, sentence(err))
}

func cannotConnect(name cloudName, err error) diag.Diagnostic {
	at := string(name)
	if field, ok := strings.CutPrefix(string(cloud.FieldOf(err)), string(cloud.ProviderField(""))); ok {
		at += "." + field
	}
	return diag.NewAttributeErrorDiagnostic(fieldPath(at), "Cannot connect to the cloud", sentence(err))
}

func cannotCheck(err error) diag.Diagnostic {
	return diag.NewErrorDiagnostic("Cannot read the cloud", sentence(err)+" No machine was changed.")
}

// refusedSetting words a driver's refusal of a spec, on the attribute at fault. A
// reference to something missing is a warning, since the same apply may create it.
func refusedSetting(ls levels, err error) diag.Diagnostic {
	e, ok := errors.AsType[*cloud.Error](err)
	switch {
	case !ok || e.Field == "":
		return diag.NewErrorDiagnostic(cannotBuildSummary, sentence(err))
	case e.Missing:
		return asWarning(errorAt(ls.origin(e.Field), "Not found in the cloud", sentence(err)+
			"\n\nUnless this same apply creates it, the apply will stop before it builds anything."))
	default:
		return errorAt(ls.origin(e.Field), cannotBuildSummary, sentence(err))
	}
}

// cloudWarning words a driver's warning, on the attribute that it is about.
func cloudWarning(ls levels, warning cloud.Warning) diag.Diagnostic {
	if warning.Field == "" {
		return diag.NewWarningDiagnostic(warning.Summary, warning.Detail)
	}
	return asWarning(errorAt(ls.origin(warning.Field), warning.Summary, warning.Detail))
}

// specDiagnostic is refusedSetting for the first of the keys that has the spec.
func specDiagnostic(c groupConfig, keys []string, spec group.MemberSpec, err error) diag.Diagnostic {
	var key string
	hasSpec := func(key string) bool {
		return c.SpecOf(key).Hash == spec.Hash && c.SpecOf(key).Spec.UserData == spec.Spec.UserData
	}
	if i := slices.IndexFunc(keys, hasSpec); i >= 0 {
		key = keys[i]
	}
	if cloud.FieldOf(err) == cloud.FieldUserData {
		field := c.userDataField(key)
		if field == fieldMemberUserData || field == fieldMemberWriteOnly {
			err = fmt.Errorf("for %s, %w", key, err)
		}
		err = cloud.Invalidf(field, "%w", err)
	}
	return refusedSetting(c.levels(key), err)
}

func tooFewZones(tooFew *schedule.TooFewZones) diag.Diagnostic {
	return diag.NewAttributeErrorDiagnostic(path.Root("min_zones"), "Too few eligible zones", fmt.Sprintf(
		"%s\n\n%s\n\nNothing is built until more zones are eligible, or min_zones is lowered.",
		sentence(tooFew), bullets(tooFew.Others.Lines())))
}

// refusedApply words an error that came before any change.
func refusedApply(c groupConfig, err error) diag.Diagnostic {
	if inUse, ok := errors.AsType[*provision.NameInUse](err); ok {
		return nameInUse(c.Name, inUse.Machines)
	}
	if superseded, ok := errors.AsType[*provision.Superseded](err); ok {
		return diag.NewErrorDiagnostic(staleStateSummary, staleState(c.Name, superseded.Machines)+
			" Nothing was built. To take them in:\n\n"+reimportCommands(c.Name))
	}
	if refused, ok := errors.AsType[*group.AdoptionError](err); ok {
		return cannotAdopt(c.Name, refused)
	}
	if failed, ok := errors.AsType[*provision.AdoptionFailed](err); ok {
		return adoptionFailed(c.Name, failed)
	}
	if errors.Is(err, provision.ErrNameRepeated) {
		return diag.NewAttributeErrorDiagnostic(path.Root("name"), "Two groups have one name", fmt.Sprintf(
			"Another resource in this configuration is also named %q, so nothing was built for this one. "+
				"Give each group its own name; with count or for_each, put the index or key in it.", c.Name))
	}
	if missing, ok := errors.AsType[*provision.MissingCommand](err); ok {
		return missingCommand(missing)
	}
	if tooFew, ok := errors.AsType[*schedule.TooFewZones](err); ok {
		return tooFewZones(tooFew)
	}
	if field := cloud.FieldOf(err); field != "" && cloud.KindOf(err) == cloud.Invalid {
		if field == cloud.FieldUserData {
			field = c.userDataField("")
		}
		return errorAt(c.shared.origin(field), cannotBuildSummary, sentence(err)+" No machine was changed.")
	}
	return cannotRead(group.State{Name: c.Name}, err)
}

func cannotRead(s group.State, err error) diag.Diagnostic {
	if _, ok := errors.AsType[*provision.WrongAccount](err); ok {
		return diag.NewErrorDiagnostic("Credentials for another account", sentence(err)+
			" Its machines would all look deleted, so nothing was changed.\n\n"+
			"Use credentials for the group's account. "+
			"To leave its machines there and start afresh, run terraform state rm on it.")
	}
	return diag.NewErrorDiagnostic("Cannot read the cloud", fmt.Sprintf(
		"%s\n\nThe group %q was left as it was.%s", sentence(err), s.Name, readAdvice(err)))
}

func cannotDestroy(left group.State, err error) diag.Diagnostic {
	notDestroyed, ok := errors.AsType[*provision.NotDestroyed](err)
	if !ok {
		return cannotRead(left, err)
	}
	return diag.NewErrorDiagnostic("The group was not wholly destroyed", fmt.Sprintf(
		"%s\n\nWhat is left of %q stays in state. Clear the cause and destroy again. "+
			"A destroy sees only the arguments that were last applied, taint_ids among them.",
		bullets(provision.Texts(notDestroyed.Problems)), left.Name))
}

func refreshWarnings(d group.Desired, fresh provision.Refreshed) (diags diag.Diagnostics) {
	if len(fresh.Successors) > 0 {
		diags.AddWarning(staleStateSummary,
			staleState(fresh.State.Name, fresh.Successors)+" An apply will refuse to build the group again.")
	} else if len(fresh.Namesakes) > 0 {
		diags.AddWarning("Other machines bear this group's name", fmt.Sprintf(
			"These are marked %q, but not with this group's ID, so they are left alone:\n\n%s\n\n"+
				"Another workspace may use the name. If none does, remove them by hand.",
			fresh.State.Name, describe(fresh.Namesakes)))
	}
	if len(fresh.HalfAdopted) > 0 {
		diags.Append(halfAdoptedWarning(fresh.State.Name, fresh.HalfAdopted))
	}
	if fresh.Incomplete != nil {
		diags.Append(incompleteWarning(d, fresh))
	}
	if fresh.SurveyErr != nil {
		diags.AddWarning("Cannot read the zones",
			sentence(fresh.SurveyErr)+" The plan uses what an earlier run saw of them.")
	}
	diags.Append(targetWarnings(fresh)...)
	diags.Append(refreshedBelongingsWarnings(fresh)...)
	return diags
}

func incompleteWarning(d group.Desired, fresh provision.Refreshed) diag.Diagnostic {
	s := fresh.State
	keyOf := map[group.Record]string{}
	for key, member := range s.Members {
		keyOf[member.Machine] = key
	}
	var lines, zonesToLeave []string
	for _, machine := range fresh.Unreadable {
		key, isMembers := keyOf[machine]
		if !isMembers {
			lines = append(lines, machine.Describe()+", which is retiring")
			continue
		}
		lines = append(lines, describeMember(key, machine))
		if !d.Evacuates(machine.Zone, s.Snapshot.Zones) {
			zonesToLeave = append(zonesToLeave, machine.Zone)
		}
	}

	detail := sentence(fresh.Incomplete) + "\n\n"
	if len(lines) == 0 {
		detail += fmt.Sprintf("Every machine that %q knows of was read.", s.Name)
	} else {
		detail += fmt.Sprintf("These machines of %q are kept as they were last seen, and may be down:\n\n%s",
			s.Name, bullets(lines))
	}
	if len(zonesToLeave) > 0 {
		detail += "\n\nTo build them again in the other zones, set " +
			evacuateSetting(slices.Concat(d.Evacuate, zonesToLeave)) + "."
	}
	return diag.NewWarningDiagnostic("Part of the cloud cannot be read", detail)
}
