package provider

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
)

const (
	invalidConstraintsSummary = "Invalid constraints"
	cannotBuildSummary        = "The cloud cannot build this"
)

// sentence turns a Go error into prose. A first word that may be a setting's name keeps its case.
func sentence(err error) string {
	text := strings.TrimSpace(err.Error())
	word, _, _ := strings.Cut(text, " ")
	if !strings.ContainsAny(word, "_-=:./0123456789") && !slices.Contains(constraints.AllKeys(), constraints.Key(word)) {
		first, size := utf8.DecodeRuneInString(text)
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	if strings.HasSuffix(text, ".") || strings.Contains(text, "\n") {
		return text
	}
	return text + "."
}

// indented lays out lines so that Terraform, which wraps only unindented text, keeps them.
func indented(lines []string) string {
	return "  " + strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n  ")
}

// bullets is indented, cut to a readable length.
func bullets(lines []string) string {
	const most = 50
	if len(lines) > most {
		lines = append(slices.Clip(lines[:most]), fmt.Sprintf("and %d more", len(lines)-most))
	}
	return indented(lines)
}

// clauses is indented for long reasons, with a line to each clause.
func clauses(text string) string {
	return indented([]string{strings.NewReplacer("; ", ";\n    ", ", and no ", ",\n    and no ").Replace(text)})
}

// byReason lists the keys that share a reason together, with the reason beneath.
func byReason(reasons map[string]string) string {
	var order []string
	keys := map[string][]string{}
	for _, key := range group.SortedKeys(reasons) {
		if keys[reasons[key]] == nil {
			order = append(order, reasons[key])
		}
		keys[reasons[key]] = append(keys[reasons[key]], key)
	}
	for i, reason := range order {
		noun := "machines "
		if len(keys[reason]) == 1 {
			noun = "machine "
		}
		order[i] = noun + keyList(keys[reason]) + ":\n" + clauses(reason)
	}
	return bullets(order)
}

func keyList(keys []string) string {
	const most = 20
	if len(keys) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(keys[:most], ", "), len(keys)-most)
	}
	return strings.Join(keys, ", ")
}

func machines(n int) string {
	if n == 1 {
		return "1 machine"
	}
	return fmt.Sprintf("%d machines", n)
}

func describe(found []cloud.Machine) string {
	lines := make([]string, len(found))
	for i, m := range found {
		lines[i] = group.Record{ID: m.ID, Hostname: m.Hostname, Zone: m.Zone}.Describe()
	}
	slices.Sort(lines)
	return bullets(lines)
}

// errorAt puts an error on an attribute. An empty path stands for the provider's defaults.
func errorAt(at path.Path, summary, detail string) diag.Diagnostic {
	if len(at.Steps()) == 0 {
		return diag.NewErrorDiagnostic(summary, detail+"\n\nThis comes from default_constraints, in the provider block.")
	}
	if steps := at.Steps(); len(steps) > 2 && steps[0] == path.PathStepAttributeName("members") {
		// Terraform points no deeper than one key, and not even there when the map comes from a file.
		at, detail = at.ParentPath(), detail+fmt.Sprintf("\n\nThis comes from %s.", at)
	}
	return diag.NewAttributeErrorDiagnostic(at, summary, detail)
}

func asWarning(d diag.Diagnostic) diag.Diagnostic {
	if placed, ok := d.(diag.DiagnosticWithPath); ok {
		return diag.NewAttributeWarningDiagnostic(placed.Path(), d.Summary(), d.Detail())
	}
	return diag.NewWarningDiagnostic(d.Summary(), d.Detail())
}

func invalidConstraints(at path.Path, err error) diag.Diagnostic {
	return errorAt(at, invalidConstraintsSummary, sentence(err))
}

func cannotConnect(name cloudName, err error) diag.Diagnostic {
	at := string(name)
	if e, ok := errors.AsType[*cloud.Error](err); ok {
		if field, ok := strings.CutPrefix(string(e.Field), string(cloud.ProviderField(""))); ok {
			at += "." + field
		}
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

// specDiagnostic is refusedSetting for the first of the keys that has the want.
func specDiagnostic(c groupConfig, keys []string, w group.Want, err error) diag.Diagnostic {
	var key string
	if i := slices.IndexFunc(keys, func(key string) bool { return c.Want(key).Hash == w.Hash }); i >= 0 {
		key = keys[i]
	}
	if _, own := c.model.MemberUserData.Elements()[key]; own {
		if e, ok := errors.AsType[*cloud.Error](err); ok && e.Field == cloud.FieldUserData {
			err = cloud.Invalidf(cloud.Field("member_user_data"), "for %s, %w", key, err)
		}
	}
	return refusedSetting(c.levels(key), err)
}

func tooFewZones(err error) diag.Diagnostic {
	head, reasons, _ := strings.Cut(err.Error(), "\n")
	return diag.NewAttributeErrorDiagnostic(path.Root("min_zones"), "Too few eligible zones",
		head+".\n\n"+bullets([]string{reasons})+"\n\nNothing is built until more zones are eligible, or min_zones is lowered.")
}

func importCommand(name string) string {
	return fmt.Sprintf("  terraform import zoned_machine_group.%s %s", strings.ReplaceAll(name, ".", "_"), name)
}

const addressNote = "(Use this resource's own address, if it differs.)"

func nameInUse(name string, others []cloud.Machine) diag.Diagnostic {
	return diag.NewAttributeErrorDiagnostic(path.Root("name"), "The group's name is in use", fmt.Sprintf(
		"The cloud already has %s in a group named %q, and nothing was changed:\n\n%s\n\n"+
			"If they are yours, as after a first apply that was killed, take them in:\n\n%s\n\n%s\n\n"+
			"If this is a replacement under create_before_destroy, the old group is intact: run terraform untaint on it, or leave out -replace. If they belong to another workspace, choose another name.",
		machines(len(others)), name, describe(others), importCommand(name), addressNote))
}

// refusedApply words an error that came before any change.
func refusedApply(c groupConfig, err error) diag.Diagnostic {
	if inUse, ok := errors.AsType[*provision.NameInUse](err); ok {
		return nameInUse(c.Name, inUse.Machines)
	}
	if errors.Is(err, provision.ErrNameRepeated) {
		return diag.NewAttributeErrorDiagnostic(path.Root("name"), "Two groups have one name", fmt.Sprintf(
			"Another resource in this configuration is also named %q, so nothing was built for this one. "+
				"Give each group its own name; with count or for_each, put the index or key in it.", c.Name))
	}
	if _, ok := errors.AsType[*group.TooFewZones](err); ok {
		return tooFewZones(err)
	}
	if e, ok := errors.AsType[*cloud.Error](err); ok && e.Kind == cloud.Invalid && e.Field != "" {
		return errorAt(c.shared.origin(e.Field), cannotBuildSummary, sentence(err)+" No machine was changed.")
	}
	return cannotRead(group.State{Name: c.Name}, err)
}

func cannotRead(s group.State, err error) diag.Diagnostic {
	if _, ok := errors.AsType[*provision.WrongAccount](err); ok {
		return diag.NewErrorDiagnostic("Credentials for another account", sentence(err)+
			" Its machines would all look deleted, so nothing was changed.\n\n"+
			"Use credentials for the group's account. To leave its machines there and start afresh, run terraform state rm on it.")
	}
	return diag.NewErrorDiagnostic("Cannot read the cloud", fmt.Sprintf(
		"%s\n\nThe group %q was left as it was. Try again once the cloud answers.", sentence(err), s.Name))
}

func cannotDestroy(left group.State, err error) diag.Diagnostic {
	if _, ok := errors.AsType[*provision.WrongAccount](err); ok {
		return cannotRead(left, err)
	}
	return diag.NewErrorDiagnostic("The group was not wholly destroyed", fmt.Sprintf(
		"%s\n\nWhat is left of %q stays in state. Clear the cause and destroy again.", bullets(strings.Split(err.Error(), "\n")), left.Name))
}

func refreshWarnings(fresh provision.Refreshed) (diags diag.Diagnostics) {
	if len(fresh.Namesakes) > 0 {
		diags.AddWarning("Other machines bear this group's name", fmt.Sprintf(
			"These are marked %q, but not with this group's ID, so they are left alone:\n\n%s\n\n"+
				"Another workspace may use the name. If none does, remove them by hand.", fresh.State.Name, describe(fresh.Namesakes)))
	}
	if fresh.SurveyErr != nil {
		diags.AddWarning("Cannot read the zones", sentence(fresh.SurveyErr)+" The plan uses what an earlier run saw of them.")
	}
	return diags
}
