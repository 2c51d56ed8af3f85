package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/zoned/terraform-provider-zoned/internal/group"
)

// The ledger is the part of a group's state that users need not see, kept as JSON
// in private state. Every later release must read it: add fields freely, but
// raise the version and migrate for any other change.
const (
	ledgerKey     = "ledger"
	ledgerVersion = 1
)

type ledger struct {
	Version     int                    `json:"version"`
	Members     map[string]ledgerEntry `json:"members,omitempty"`
	Retiring    []ledgerEntry          `json:"retiring,omitempty"`
	FailedHosts []string               `json:"failed_hosts,omitempty"`
	Unsettled   time.Time              `json:"unsettled,omitzero"`
	Unswept     bool                   `json:"unswept,omitempty"`
	OldLabels   []string               `json:"old_labels,omitempty"`
	Mislabelled bool                   `json:"mislabelled,omitempty"`
	Specs       []string               `json:"specs,omitempty"`
	NamedZones  []string               `json:"named_zones,omitempty"`
	Snapshot    group.Facts            `json:"snapshot,omitzero"`
}

type ledgerEntry struct {
	ID      string         `json:"id,omitempty"`
	Serial  string         `json:"serial,omitempty"`
	Subnet  string         `json:"subnet,omitempty"`
	Spec    string         `json:"spec,omitempty"`
	Trigger string         `json:"trigger,omitempty"`
	Since   int64          `json:"since,omitempty"` // Unix seconds
	Strikes map[string]int `json:"strikes,omitempty"`

	// Only leftovers have these, since the attributes tell nothing of them but the ID.
	Key      string `json:"key,omitempty"`
	Hostname string `json:"hostname,omitempty"`
	Zone     string `json:"zone,omitempty"`
	Spare    bool   `json:"spare,omitempty"`
}

func newEntry(r group.Record) ledgerEntry {
	e := ledgerEntry{ID: r.ID, Serial: r.Serial, Subnet: r.Subnet, Spec: r.Spec, Trigger: r.Trigger}
	if !r.Since.IsZero() {
		e.Since = r.Since.Unix()
	}
	return e
}

func (e ledgerEntry) completes(r group.Record) group.Record {
	r.Serial, r.Subnet, r.Spec, r.Trigger = e.Serial, e.Subnet, e.Spec, e.Trigger
	if e.Since != 0 {
		r.Since = time.Unix(e.Since, 0)
	}
	return r
}

func encodeLedger(s group.State) ([]byte, error) {
	l := ledger{
		Version: ledgerVersion, Members: map[string]ledgerEntry{}, FailedHosts: s.FailedHosts, Unsettled: s.Unsettled.UTC(),
		Unswept: s.Unswept, OldLabels: s.OldLabels, Mislabelled: s.Mislabelled, Specs: s.Specs, NamedZones: s.NamedZones, Snapshot: s.Snapshot,
	}
	for key, m := range s.Members {
		entry := newEntry(m.Record)
		entry.Strikes = m.Strikes
		l.Members[key] = entry
	}
	for _, left := range s.Retiring {
		entry := newEntry(left.Record)
		entry.Key, entry.Hostname, entry.Zone, entry.Spare = left.Key, left.Hostname, left.Zone, left.Spare
		l.Retiring = append(l.Retiring, entry)
	}
	return json.Marshal(l)
}

// decodeLedger completes a state read from the attributes. The ledger may be
// absent, as it is when Terraform destroys a tainted group: machines are then
// known by their IDs and marks alone.
func decodeLedger(data []byte, public group.State, now time.Time) (group.State, error) {
	l := ledger{Version: ledgerVersion}
	if len(data) > 0 {
		if err := json.Unmarshal(data, &l); err != nil {
			return public, fmt.Errorf("it is damaged: %w", err)
		}
	}
	if l.Version != ledgerVersion {
		return public, fmt.Errorf("it has format %d, and this release reads format %d; use the release that wrote it, or a later one", l.Version, ledgerVersion)
	}

	s := public.Clone()
	s.FailedHosts, s.Unsettled, s.OldLabels, s.Mislabelled = l.FailedHosts, l.Unsettled, l.OldLabels, l.Mislabelled
	s.Unswept, s.Specs, s.NamedZones, s.Snapshot = l.Unswept, l.Specs, l.NamedZones, l.Snapshot
	for key, m := range s.Members {
		entry := l.Members[key]
		if entry.ID != m.ID {
			entry = ledgerEntry{Serial: group.AnySerial}
			if m.Status == group.Pending {
				entry.Since = now.Unix()
			}
		}
		if m.Strikes = entry.Strikes; m.ID != "" {
			m.Record = entry.completes(m.Record)
		}
		s.Members[key] = m
	}

	s.Retiring = nil
	described := map[string]bool{}
	for _, e := range l.Retiring {
		record := e.completes(group.Record{ID: e.ID, Hostname: e.Hostname, Zone: e.Zone})
		s.Retiring, described[e.ID] = append(s.Retiring, group.Leftover{Record: record, Key: e.Key, Spare: e.Spare}), true
	}
	for _, left := range public.Retiring {
		if !described[left.ID] {
			left.Serial, left.Spare = group.AnySerial, true
			s.Retiring = append(s.Retiring, left)
		}
	}
	return s, nil
}

// privateState is the framework's private state, whose type it does not export.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// load returns the arguments and the state that were stored.
func load(ctx context.Context, state tfsdk.State, private privateState, diags *diag.Diagnostics) (groupModel, group.State) {
	m, machines := getModel(ctx, state, diags)
	data, readDiags := private.GetKey(ctx, ledgerKey)
	diags.Append(readDiags...)
	s, err := decodeLedger(data, m.publicState(machines), time.Now())
	if err != nil {
		diags.AddError("Cannot read the group's private state", sentence(err))
	}
	return m, s
}

func saveLedger(ctx context.Context, s group.State, private privateState, diags *diag.Diagnostics) {
	data, err := encodeLedger(s)
	if err != nil {
		diags.AddError("Cannot write the group's private state", sentence(err))
		return
	}
	diags.Append(private.SetKey(ctx, ledgerKey, data)...)
}
