package provider

import (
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
	noMachines   = tftypes.NewValue(machinesType, nil)
)

// swapMachines returns a group's value with other machines, and the ones that it had.
func swapMachines(whole, machines tftypes.Value) (swapped, previous tftypes.Value) {
	attrs := maps.Clone(entries(whole))
	previous, attrs[machinesName] = attrs[machinesName], machines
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
		var m group.Member
		attrs := entries(value)
		for name, field := range textFields(&m) {
			_ = attrs[name].As(field) // Null reads as empty.
		}
		_ = attrs["outdated"].As(&m.Outdated)
		members[key] = m
	}
	return members
}

func textFields(m *group.Member) map[string]*string {
	return map[string]*string{
		"id": &m.ID, "hostname": &m.Hostname, "zone": &m.Zone, "planned_zone": &m.PlannedZone,
		"status": (*string)(&m.Status), "error": &m.Error, "private_ip": &m.PrivateIP, "public_ip": &m.PublicIP,
	}
}

func machineFields(m group.Member) map[string]tftypes.Value {
	attrs := map[string]tftypes.Value{"outdated": tftypes.NewValue(tftypes.Bool, m.Outdated)}
	for name, field := range textFields(&m) {
		if *field == "" {
			field = nil
		}
		attrs[name] = tftypes.NewValue(tftypes.String, field)
	}
	return attrs
}

func builtMachines(s group.State) tftypes.Value {
	machines := make(map[string]tftypes.Value, len(s.Members))
	for key, m := range s.Members {
		machines[key] = tftypes.NewValue(machineType, machineFields(m))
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
		m := s.Members[key]
		if m.Outdated = step.Outdated; step.Action != group.Keep {
			m.PlannedZone = step.Zone
		}
		attrs := machineFields(m)
		for name, attrType := range machineType.AttributeTypes {
			kept := step.Action == group.Keep && (name != "outdated" || !step.OutdatedUnknown)
			if !kept && (name != "planned_zone" || step.Zone == "") {
				attrs[name] = tftypes.NewValue(attrType, tftypes.UnknownValue)
			}
		}
		machines[key] = tftypes.NewValue(machineType, attrs)
	}
	return tftypes.NewValue(machinesType, machines)
}
