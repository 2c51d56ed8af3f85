package group

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/failover"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

// Status is a member's condition as users see it.
type Status string

// The statuses.
const (
	Running Status = "running"
	Stopped Status = "stopped"
	Pending Status = "pending"
	Tainted Status = "tainted"
)

// Member is one key of the group. It outlives its machines: only Machine and the
// fields after it go with one.
type Member struct {
	Key string
	// PlannedZone is the zone that was the first choice for the key.
	PlannedZone string
	// Attachments is as last seen by this process. It is not stored.
	Attachments []cloud.Attachment
	// Strikes is what went wrong for the key while it waited for a new machine.
	Strikes failover.Strikes
	// Unconfirmed says that no machine is known to match the key's spec since the group was
	// imported. ImportedSpec is then the hash that its own machine had, if it had one.
	Unconfirmed  bool
	ImportedSpec string
	// Shown is as of the last refresh or apply.
	Shown Shown

	Status Status
	Error  string

	Machine  Record // zero if it has none
	Outdated bool
	// Readiness is Accepted whenever the status is Running.
	Readiness Readiness
	// OnTrial says that the machine was built during a roll that has not finished. If it
	// stops, its spec may be to blame, and not a person.
	OnTrial bool
	// AwaitsAttachment says that a pending machine had booted when it was last read. Finishing
	// it then needs nothing of its zone, which may be down.
	AwaitsAttachment bool
}

// HasMachine reports whether the member has a machine, in whatever state.
func (member Member) HasMachine() bool { return member.Machine.ID != "" }

// HasRun reports whether the member's machine has finished its first boot, and has not failed since.
func (member Member) HasRun() bool { return member.Status == Running || member.Status == Stopped }

// stoppedOnTrial reports whether a machine that an unfinished roll built has stopped.
func (member Member) stoppedOnTrial() bool { return member.OnTrial && member.Status == Stopped }

// mayServe reports whether the member has a machine that the cloud has not given up.
func (member Member) mayServe() bool { return member.Status != Tainted || member.Readiness == Unready }

// countsInSpread reports whether the member takes up a place in a zone.
func (member Member) countsInSpread() bool { return member.mayServe() && member.Machine.Zone != "" }

// Taint returns the member with no machine, and the reason.
func (member Member) Taint(reason string) Member {
	member.Machine = Record{}
	member.Outdated = false
	member.Readiness = Accepted
	member.OnTrial = false
	member.AwaitsAttachment = false
	member.Status = Tainted
	member.Error = reason
	return member
}

// AnySerial stands for the serial of a machine of which only the ID was stored.
const AnySerial = "*"

// Record is what is remembered of one machine. The zero Record is no machine.
type Record struct {
	ID, Serial string
	Hostname   string
	Zone       string
	Subnet     string
	PrivateIP  string
	PublicIP   string
	Addresses  Addresses

	InstanceType, ImageID string

	SpecHash string // of what it was built from
	Trigger  string // the hash of the trigger that it answers to, if any
	// Since is when it was launched or taken in. Until LagWindow has passed, a
	// listing that lacks it proves nothing.
	Since time.Time
}

// NewRecord describes a machine that was launched or taken in at the given time.
func NewRecord(m cloud.Machine, at time.Time) Record {
	return Record{ID: m.ID, Trigger: m.Marks.Trigger, Since: at}.Updated(m)
}

// Updated returns the record with what the cloud now shows of the machine.
func (r Record) Updated(m cloud.Machine) Record {
	r.Serial = m.Serial
	r.PrivateIP = m.PrivateIP
	r.PublicIP = m.PublicIP
	r.Addresses = NewAddresses(slices.Concat(m.Addresses, []string{m.PrivateIP, m.PublicIP})...)
	r.InstanceType = cmp.Or(m.InstanceType, r.InstanceType)
	r.ImageID = cmp.Or(m.ImageID, r.ImageID)
	r.Hostname = cmp.Or(m.Hostname, r.Hostname)
	r.Zone = cmp.Or(m.Zone, r.Zone)
	r.Subnet = cmp.Or(m.Subnet, r.Subnet)
	r.SpecHash = cmp.Or(r.SpecHash, m.Marks.Spec)
	return r
}

// Is reports whether m is the very launch that the record describes.
func (r Record) Is(m cloud.Machine) bool {
	return r.ID == m.ID && (m.UniqueID || r.Serial == m.Serial || r.Serial == AnySerial)
}

// Spot returns where the machine is. Its host matters only where the cloud lists
// hosts, and there a machine has its host's ID.
func (r Record) Spot() placement.Spot { return placement.Spot{Zone: r.Zone, Host: r.ID} }

// Describe names the machine for a message, as in "node7 (abc123) in z3".
func (r Record) Describe() string {
	text := r.ID
	if r.Hostname != "" && r.Hostname != r.ID {
		text = fmt.Sprintf("%s (%s)", r.Hostname, r.ID)
	}
	if r.Zone != "" {
		text += " in " + r.Zone
	}
	return text
}

// Retiree is a machine of the group that no member has.
type Retiree struct {
	Key     string // that it was launched for
	Machine Record
	// Spare marks a machine that may be sound and whose removal no plan has named,
	// such as the replacement that an interrupted roll left. The next plan either
	// gives it to its key or names it for removal.
	Spare bool
}

// NewRetiree describes a stray. It is a spare unless it will never run again.
func NewRetiree(m cloud.Machine, at time.Time) Retiree {
	return Retiree{Key: m.Marks.Key, Machine: NewRecord(m, at), Spare: !Doomed(m)}
}
