package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// Private state is the part of a group's state that users need not see, kept as JSON.
// Every later release must read it: add fields freely, but raise the version and
// migrate for any other change.
const (
	privateKey     = "ledger"
	privateVersion = 1
)

type privateState struct {
	Version     int                     `json:"version"`
	Members     map[string]privateEntry `json:"members,omitempty"`
	Retiring    []privateEntry          `json:"retiring,omitempty"`
	FailedHosts []string                `json:"failed_hosts,omitempty"`
	Unsettled   time.Time               `json:"unsettled,omitzero"`
	ReleaseOwed bool                    `json:"unswept,omitempty"`
	OldLabels   []string                `json:"old_labels,omitempty"`
	Mislabelled bool                    `json:"mislabelled,omitempty"`
	SpecHashes  []string                `json:"specs,omitempty"`
	NamedZones  []string                `json:"named_zones,omitempty"`
	Snapshot    schedule.Inventory      `json:"snapshot,omitzero"`
	FormerZones []string                `json:"former_zones,omitempty"`
	Imported    bool                    `json:"imported,omitempty"`

	Balancers       []cloud.Balancer `json:"balancers,omitempty"`
	FormerBalancers []cloud.Balancer `json:"former_balancers,omitempty"`
	TargetsOwed     bool             `json:"targets_owed,omitempty"`

	Volumes   map[string][]group.Volume      `json:"volumes,omitempty"`
	Addresses map[string][]group.KeptAddress `json:"addresses,omitempty"`
	Hosts     map[string]group.KeptHost      `json:"hosts,omitempty"`

	Adoptees   map[string]group.Adoptee `json:"adoptees,omitempty"`
	RetainOwed bool                     `json:"spare_owed,omitempty"`
}

// privateEntry is what the attributes lack of one member or retiree.
type privateEntry struct {
	ID       string         `json:"id,omitempty"`
	Serial   string         `json:"serial,omitempty"`
	Subnet   string         `json:"subnet,omitempty"`
	SpecHash string         `json:"spec,omitempty"`
	Trigger  string         `json:"trigger,omitempty"`
	Since    int64          `json:"since,omitempty"` // Unix seconds
	Strikes  map[string]int `json:"strikes,omitempty"`
	OnTrial  bool           `json:"on_trial,omitempty"`

	Readiness        group.Readiness `json:"readiness,omitempty"`
	AwaitsAttachment bool            `json:"awaits_attachment,omitempty"`

	Unconfirmed  bool   `json:"unconfirmed,omitempty"`
	ImportedSpec string `json:"imported_spec,omitempty"`

	// Only retirees have these, since the attributes tell nothing of them but the ID.
	Key      string `json:"key,omitempty"`
	Hostname string `json:"hostname,omitempty"`
	Zone     string `json:"zone,omitempty"`
	Spare    bool   `json:"spare,omitempty"`
}

func newEntry(machine group.Record) privateEntry {
	entry := privateEntry{
		ID:       machine.ID,
		Serial:   machine.Serial,
		Subnet:   machine.Subnet,
		SpecHash: machine.SpecHash,
		Trigger:  machine.Trigger,
	}
	if !machine.Since.IsZero() {
		entry.Since = machine.Since.Unix()
	}
	return entry
}

// complete returns the record with what the entry holds of it.
func (e privateEntry) complete(machine group.Record) group.Record {
	machine.Serial = e.Serial
	machine.Subnet = e.Subnet
	machine.SpecHash = e.SpecHash
	machine.Trigger = e.Trigger
	if e.Since != 0 {
		machine.Since = time.Unix(e.Since, 0)
	}
	return machine
}

func encodePrivate(s group.State) ([]byte, error) {
	private := privateState{
		Version:     privateVersion,
		Members:     map[string]privateEntry{},
		FailedHosts: s.FailedHosts,
		Unsettled:   s.Unsettled.UTC(),
		ReleaseOwed: s.ReleaseOwed,
		OldLabels:   s.OldLabels,
		Mislabelled: s.Mislabelled,
		SpecHashes:  s.SpecHashes,
		NamedZones:  s.NamedZones,
		Snapshot:    s.Snapshot,
		FormerZones: s.FormerZones,
		Imported:    s.Imported,

		Balancers:       s.Balancers,
		FormerBalancers: s.FormerBalancers,
		TargetsOwed:     s.TargetsOwed,

		Volumes:   s.Volumes,
		Addresses: s.Addresses,
		Hosts:     s.Hosts,

		Adoptees:   s.Adoptees,
		RetainOwed: s.RetainOwed,
	}
	for key, member := range s.Members {
		entry := newEntry(member.Machine)
		entry.Strikes = member.Strikes
		entry.OnTrial = member.OnTrial
		entry.Readiness = member.Readiness
		entry.AwaitsAttachment = member.AwaitsAttachment
		entry.Unconfirmed = member.Unconfirmed
		entry.ImportedSpec = member.ImportedSpec
		private.Members[key] = entry
	}
	for _, retiree := range s.Retiring {
		entry := newEntry(retiree.Machine)
		entry.Key = retiree.Key
		entry.Hostname = retiree.Machine.Hostname
		entry.Zone = retiree.Machine.Zone
		entry.Spare = retiree.Spare
		private.Retiring = append(private.Retiring, entry)
	}
	return json.Marshal(private)
}

// decodePrivate completes a state read from the attributes. Private state may be
// absent, as it is when Terraform destroys a tainted group: machines are then
// known by their IDs and marks alone.
func decodePrivate(data []byte, public group.State, now time.Time) (group.State, error) {
	private := privateState{Version: privateVersion}
	if len(data) > 0 {
		if err := json.Unmarshal(data, &private); err != nil {
			return public, fmt.Errorf("it is damaged: %w", err)
		}
	}
	if private.Version != privateVersion {
		return public, fmt.Errorf("it has format %d, and this release reads format %d; "+
			"use the release that wrote it, or a later one", private.Version, privateVersion)
	}

	s := public.Clone()
	s.FailedHosts = private.FailedHosts
	s.Unsettled = private.Unsettled
	s.ReleaseOwed = private.ReleaseOwed
	s.OldLabels = private.OldLabels
	s.Mislabelled = private.Mislabelled
	s.SpecHashes = private.SpecHashes
	s.NamedZones = private.NamedZones
	s.Snapshot = private.Snapshot
	s.FormerZones = private.FormerZones
	s.Imported = private.Imported
	s.Balancers = private.Balancers
	s.FormerBalancers = private.FormerBalancers
	s.TargetsOwed = private.TargetsOwed
	s.Volumes = private.Volumes
	s.Addresses = private.Addresses
	s.Hosts = private.Hosts
	s.Adoptees = private.Adoptees
	s.RetainOwed = private.RetainOwed
	for key, member := range s.Members {
		s.Put(completeMember(member, private.Members[key], now))
		s.RecallVolumes(key)
	}
	s.Retiring = completeRetirees(public.Retiring, private.Retiring)
	return s, nil
}

func completeMember(member group.Member, entry privateEntry, now time.Time) group.Member {
	if entry.ID != member.Machine.ID {
		entry = privateEntry{Serial: group.AnySerial}
		// It may have been launched just now, so its absence from a listing proves nothing yet.
		if member.Status == group.Pending {
			entry.Since = now.Unix()
		}
	}
	member.Strikes = entry.Strikes
	member.OnTrial = entry.OnTrial
	member.Readiness = entry.Readiness
	member.AwaitsAttachment = entry.AwaitsAttachment
	member.Unconfirmed = entry.Unconfirmed
	member.ImportedSpec = entry.ImportedSpec
	if member.HasMachine() {
		member.Machine = entry.complete(member.Machine)
	}
	return member
}

// completeRetirees takes a retiree that has no entry for a spare, since it may be sound.
func completeRetirees(public []group.Retiree, entries []privateEntry) []group.Retiree {
	var retirees []group.Retiree
	hasEntry := map[string]bool{}
	for _, entry := range entries {
		machine := entry.complete(group.Record{ID: entry.ID, Hostname: entry.Hostname, Zone: entry.Zone})
		retirees = append(retirees, group.Retiree{Key: entry.Key, Machine: machine, Spare: entry.Spare})
		hasEntry[entry.ID] = true
	}
	for _, retiree := range public {
		if !hasEntry[retiree.Machine.ID] {
			retiree.Machine.Serial = group.AnySerial
			retiree.Spare = true
			retirees = append(retirees, retiree)
		}
	}
	return retirees
}

// privateStore is the framework's private state, whose type it does not export.
type privateStore interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

func loadPrivate(ctx context.Context, public group.State, store privateStore, diags *diag.Diagnostics) group.State {
	data, readDiags := store.GetKey(ctx, privateKey)
	diags.Append(readDiags...)
	s, err := decodePrivate(data, public, time.Now())
	if err != nil {
		diags.AddError("Cannot read the group's private state", sentence(err))
	}
	return s
}

func savePrivate(ctx context.Context, s group.State, store privateStore, diags *diag.Diagnostics) {
	data, err := encodePrivate(s)
	if err != nil {
		diags.AddError("Cannot write the group's private state", sentence(err))
		return
	}
	diags.Append(store.SetKey(ctx, privateKey, data)...)
}
