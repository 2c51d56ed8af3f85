package provider

import (
	"cmp"
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// The machines attribute is read and written as protocol values, apart from the
// rest of the model. At 1,000 machines, each pass through the framework's own
// types would add a third of a second to every plan.

const machinesName = "machines"

var (
	machineType = func() tftypes.Object {
		object := tftypes.Object{AttributeTypes: map[string]tftypes.Type{}}
		for name, attribute := range machineAttributes() {
			object.AttributeTypes[name] = attribute.GetType().TerraformType(context.Background())
		}
		return object
	}()
	machinesType = tftypes.Map{ElementType: machineType}
	volumesType  = tftypes.Map{ElementType: tftypes.String}
	noMachines   = tftypes.NewValue(machinesType, nil)
)

// swapMachines returns a group's value with other machines, and the ones that it had.
func swapMachines(whole, machines tftypes.Value) (swapped, previous tftypes.Value) {
	attrs := maps.Clone(entries(whole))
	previous = attrs[machinesName]
	attrs[machinesName] = machines
	return tftypes.NewValue(whole.Type(), attrs), previous
}

// entries returns what a map or object holds. It is empty if that is null or unknown.
func entries(v tftypes.Value) (out map[string]tftypes.Value) {
	_ = v.As(&out)
	return out
}

// getModel reads a state or plan. The model's Machines is left null.
func getModel(ctx context.Context, from tfsdk.State, diags *diag.Diagnostics) (m groupModel, machines tftypes.Value) {
	raw, machines := swapMachines(from.Raw, noMachines)
	return readGroupModel(ctx, raw, diags), machines
}

// setModel writes a state or plan.
func setModel(ctx context.Context, to *tfsdk.State, m groupModel, machines tftypes.Value, diags *diag.Diagnostics) {
	if raw, ok := m.raw(ctx, diags); ok {
		to.Raw, _ = swapMachines(raw, machines)
	}
}

func readMachines(machines tftypes.Value) map[string]group.Member {
	members := map[string]group.Member{}
	for key, value := range entries(machines) {
		member := group.Member{Key: key}
		attrs := entries(value)
		for name, field := range textFields(&member) {
			_ = attrs[name].As(field) // Null reads as empty.
		}
		_ = attrs["outdated"].As(&member.Outdated)
		member.Machine.Addresses = readAddresses(attrs["addresses"])
		if !member.HasMachine() {
			member.Machine = group.Record{} // What it shows belongs to its key.
		}
		member.Shown.Volumes = readVolumes(attrs["volumes"])
		members[key] = member
	}
	return members
}

func textFields(member *group.Member) map[string]*string {
	return map[string]*string{
		"id":            &member.Machine.ID,
		"hostname":      &member.Machine.Hostname,
		"zone":          &member.Machine.Zone,
		"private_ip":    &member.Machine.PrivateIP,
		"public_ip":     &member.Machine.PublicIP,
		"instance_type": &member.Machine.InstanceType,
		"image_id":      &member.Machine.ImageID,
		"planned_zone":  &member.PlannedZone,
		"status":        (*string)(&member.Status),
		"error":         &member.Error,
	}
}

func machineFields(member group.Member) map[string]tftypes.Value {
	member.Machine.Zone = cmp.Or(member.Shown.Zone, member.Machine.Zone)
	member.Machine.PrivateIP = cmp.Or(member.Shown.PrivateIP, member.Machine.PrivateIP)
	member.Machine.PublicIP = cmp.Or(member.Shown.PublicIP, member.Machine.PublicIP)
	attrs := map[string]tftypes.Value{
		"outdated":  tftypes.NewValue(tftypes.Bool, member.Outdated),
		"volumes":   volumesValue(member.Shown.Volumes),
		"addresses": addressesValue(member.Machine.Addresses),
	}
	for name, field := range textFields(&member) {
		if *field == "" {
			field = nil
		}
		attrs[name] = tftypes.NewValue(tftypes.String, field)
	}
	return attrs
}

func readAddresses(list tftypes.Value) group.Addresses {
	var values []tftypes.Value
	_ = list.As(&values) // Null reads as empty.
	texts := make([]string, len(values))
	for i, value := range values {
		_ = value.As(&texts[i])
	}
	return group.NewAddresses(texts...)
}

// addressesValue is never null, so that a configuration can flatten the lists of all keys.
func addressesValue(addresses group.Addresses) tftypes.Value {
	values := []tftypes.Value{}
	for _, address := range addresses.List() {
		values = append(values, tftypes.NewValue(tftypes.String, address))
	}
	return tftypes.NewValue(tftypes.List{ElementType: tftypes.String}, values)
}

func readVolumes(volumes tftypes.Value) map[string]string {
	if len(entries(volumes)) == 0 {
		return nil
	}
	ids := map[string]string{}
	for name, value := range entries(volumes) {
		var id string
		_ = value.As(&id)
		ids[name] = id
	}
	return ids
}

// volumesValue is never null, like addressesValue.
func volumesValue(ids map[string]string) tftypes.Value {
	values := map[string]tftypes.Value{}
	for name, id := range ids {
		values[name] = tftypes.NewValue(tftypes.String, id)
	}
	return tftypes.NewValue(volumesType, values)
}

func plannedVolumes(step group.Step) tftypes.Value {
	if step.VolumesUnknown {
		return tftypes.NewValue(volumesType, tftypes.UnknownValue)
	}
	return volumesValue(step.Shown.Volumes)
}

func builtMachines(s group.State) tftypes.Value {
	machines := make(map[string]tftypes.Value, len(s.Members))
	for key, member := range s.Members {
		machines[key] = tftypes.NewValue(machineType, machineFields(member))
	}
	return tftypes.NewValue(machinesType, machines)
}

// plannedMachines copies the machines that the plan keeps, so that whatever depends
// on them does not change, and leaves the outcome unknown for the others.
func plannedMachines(plan group.Plan, s group.State) tftypes.Value {
	if plan.KeysUnknown {
		return tftypes.NewValue(machinesType, tftypes.UnknownValue)
	}
	machines := make(map[string]tftypes.Value, len(plan.Steps))
	for key, step := range plan.Steps {
		if step.Action == group.Keep {
			machines[key] = tftypes.NewValue(machineType, keptFields(s.Kept(key), step))
		} else {
			machines[key] = tftypes.NewValue(machineType, unknownFields(step))
		}
	}
	return tftypes.NewValue(machinesType, machines)
}

func keptFields(member group.Member, step group.Step) map[string]tftypes.Value {
	member.Outdated = step.Outdated
	member.Shown = step.Shown
	attrs := machineFields(member)
	attrs["volumes"] = plannedVolumes(step)
	if step.OutdatedUnknown {
		attrs["outdated"] = tftypes.NewValue(tftypes.Bool, tftypes.UnknownValue)
	}
	return attrs
}

// unknownFields makes each field unknown, but for what the key keeps. One unknown machine would print as
// a single line, but merge() of it is unknown too, which breaks a for_each whose keys come through that.
func unknownFields(step group.Step) map[string]tftypes.Value {
	attrs := make(map[string]tftypes.Value, len(machineType.AttributeTypes))
	for name, attrType := range machineType.AttributeTypes {
		attrs[name] = tftypes.NewValue(attrType, tftypes.UnknownValue)
	}
	known := map[string]string{
		"id":           step.Adoptee,
		"planned_zone": step.Zone,
		"zone":         step.Shown.Zone,
		"private_ip":   step.Shown.PrivateIP,
		"public_ip":    step.Shown.PublicIP,
	}
	for name, text := range known {
		if text != "" {
			attrs[name] = tftypes.NewValue(tftypes.String, text)
		}
	}
	attrs["volumes"] = plannedVolumes(step)
	return attrs
}
