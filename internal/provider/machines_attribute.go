package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// The machines attribute is read and written in the protocol's own encoding, apart from the rest of
// the model. The framework's values, and those of tftypes, would cost more than all the rest of a plan.

const machinesName = "machines"

// machineEntry is one entry of machines. It has a field for each of machineAttributes.
type machineEntry struct {
	ID           field[string]            `json:"id"            msgpack:"id"`
	Hostname     field[string]            `json:"hostname"      msgpack:"hostname"`
	Zone         field[string]            `json:"zone"          msgpack:"zone"`
	PlannedZone  field[string]            `json:"planned_zone"  msgpack:"planned_zone"`
	Status       field[string]            `json:"status"        msgpack:"status"`
	Error        field[string]            `json:"error"         msgpack:"error"`
	Outdated     field[bool]              `json:"outdated"      msgpack:"outdated"`
	PrivateIP    field[string]            `json:"private_ip"    msgpack:"private_ip"`
	PublicIP     field[string]            `json:"public_ip"     msgpack:"public_ip"`
	Addresses    field[[]string]          `json:"addresses"     msgpack:"addresses"`
	Volumes      field[map[string]string] `json:"volumes"       msgpack:"volumes"`
	InstanceType field[string]            `json:"instance_type" msgpack:"instance_type"`
	ImageID      field[string]            `json:"image_id"      msgpack:"image_id"`
}

// packStoredMachines converts the JSON of a state file. A field that an earlier release lacked is null.
func packStoredMachines(text json.RawMessage) (packed, error) {
	var stored map[string]*machineEntry
	if err := json.Unmarshal(text, &stored); err != nil {
		return nil, err
	}
	return msgpack.Marshal(stored)
}

// packMachines makes one entry at a time, for each key of the map.
func packMachines[V any](byKey map[string]V, entryOf func(key string, value V) machineEntry) packed {
	// Nothing here can fail: the types are fixed, and a buffer takes every write.
	var buffer bytes.Buffer
	encoder := msgpack.NewEncoder(&buffer)
	_ = encoder.EncodeMapLen(len(byKey))
	for key, value := range byKey {
		_ = encoder.EncodeString(key)
		_ = encoder.Encode(new(entryOf(key, value)))
	}
	return buffer.Bytes()
}

// readMachines reads those of a state.
func readMachines(machines packed) (map[string]group.Member, error) {
	var stored map[string]machineEntry
	if err := msgpack.Unmarshal(machines, &stored); err != nil {
		return nil, fmt.Errorf("read machines: %w", err)
	}
	members := make(map[string]group.Member, len(stored))
	for key, entry := range stored {
		members[key] = entry.member(key)
	}
	return members, nil
}

func (e machineEntry) member(key string) group.Member {
	member := group.Member{
		Key:         key,
		PlannedZone: e.PlannedZone.value,
		Status:      group.Status(e.Status.value),
		Error:       e.Error.value,
		Outdated:    e.Outdated.value,
		Machine: group.Record{
			ID:           e.ID.value,
			Hostname:     e.Hostname.value,
			Zone:         e.Zone.value,
			PrivateIP:    e.PrivateIP.value,
			PublicIP:     e.PublicIP.value,
			Addresses:    group.NewAddresses(e.Addresses.value...),
			InstanceType: e.InstanceType.value,
			ImageID:      e.ImageID.value,
		},
	}
	if !member.HasMachine() {
		member.Machine = group.Record{} // What it shows belongs to its key.
	}
	if len(e.Volumes.value) > 0 {
		member.Shown.Volumes = e.Volumes.value
	}
	return member
}

func builtEntry(member group.Member) machineEntry {
	machine := member.Machine
	return machineEntry{
		ID:          textOrNull(machine.ID),
		Hostname:    textOrNull(machine.Hostname),
		Zone:        textOrNull(cmp.Or(member.Shown.Zone, machine.Zone)),
		PlannedZone: textOrNull(member.PlannedZone),
		Status:      textOrNull(string(member.Status)),
		Error:       textOrNull(member.Error),
		Outdated:    knownField(member.Outdated),
		PrivateIP:   textOrNull(cmp.Or(member.Shown.PrivateIP, machine.PrivateIP)),
		PublicIP:    textOrNull(cmp.Or(member.Shown.PublicIP, machine.PublicIP)),
		// It is never null, so that a configuration can flatten the lists of all keys.
		Addresses:    knownField(append([]string{}, machine.Addresses.List()...)),
		Volumes:      volumesField(member.Shown.Volumes),
		InstanceType: textOrNull(machine.InstanceType),
		ImageID:      textOrNull(machine.ImageID),
	}
}

// volumesField is never null, like addresses.
func volumesField(ids map[string]string) field[map[string]string] {
	if ids == nil {
		ids = map[string]string{}
	}
	return knownField(ids)
}

func plannedVolumes(step group.Step) field[map[string]string] {
	if step.VolumesUnknown {
		return unknownField[map[string]string]()
	}
	return volumesField(step.Shown.Volumes)
}

func builtMachines(s group.State) packed {
	return packMachines(s.Members, func(_ string, member group.Member) machineEntry { return builtEntry(member) })
}

// plannedMachines copies the machines that the plan keeps, so that whatever depends
// on them does not change, and leaves the outcome unknown for the others.
func plannedMachines(plan group.Plan, s group.State) packed {
	if plan.KeysUnknown {
		return packedUnknown
	}
	return packMachines(plan.Steps, func(key string, step group.Step) machineEntry {
		if step.Action == group.Keep {
			return keptEntry(s.Kept(key), step)
		}
		return awaitedEntry(step)
	})
}

func keptEntry(member group.Member, step group.Step) machineEntry {
	member.Outdated = step.Outdated
	member.Shown = step.Shown
	entry := builtEntry(member)
	entry.Volumes = plannedVolumes(step)
	if step.OutdatedUnknown {
		entry.Outdated = unknownField[bool]()
	}
	return entry
}

// awaitedEntry makes each field unknown, but for what the key keeps. One unknown machine would print as
// a single line, but merge() of it is unknown too, which breaks a for_each whose keys come through that.
func awaitedEntry(step group.Step) machineEntry {
	return machineEntry{
		ID:           textOrUnknown(step.Adoptee),
		Hostname:     unknownField[string](),
		Zone:         textOrUnknown(step.Shown.Zone),
		PlannedZone:  textOrUnknown(step.Zone),
		Status:       unknownField[string](),
		Error:        unknownField[string](),
		Outdated:     unknownField[bool](),
		PrivateIP:    textOrUnknown(step.Shown.PrivateIP),
		PublicIP:     textOrUnknown(step.Shown.PublicIP),
		Addresses:    unknownField[[]string](),
		Volumes:      plannedVolumes(step),
		InstanceType: unknownField[string](),
		ImageID:      unknownField[string](),
	}
}
