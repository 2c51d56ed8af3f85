package cloud

import "context"

// Belongings is the part of a Driver that looks after what belongs to a key and outlives its
// machines: data volumes and kept addresses. Each is marked with its Owner by the call that
// creates it, and is never one of the attachments that Release or Delete removes. The user's
// labels are put on it when it is made, where the cloud has them, and are not kept up to date.
//
// Every call is safe to repeat, also from another process after a kill. One that makes something
// settles a lost reply by itself. If it cannot, the error is Transient, and a repeat finds what was made.
type Belongings interface {
	// ListBelongings returns the volumes and addresses that are marked with the group's name, and
	// those of the query's IDs whatever their marks. An ID comes back as BelongingGone only after a
	// read by that ID, and is left out if nothing can be learnt of it. When only part of the cloud
	// can be read, it returns that part beside a *PartialListing.
	ListBelongings(ctx context.Context, query BelongingsQuery) (BelongingsList, error)

	// MakeVolume returns an empty volume for a machine in the zone, once it is BelongingFree. If
	// a volume there has the owner's marks already, it returns that instead, in whatever state.
	// A volume that this very call made, and that fails before it is ever free, is removed. A zone
	// that has no room for it is NoCapacity. A volume with an ID exists, even beside an error.
	MakeVolume(ctx context.Context, req VolumeRequest) (Volume, error)

	// AttachVolume gives the volume to a machine that is up or stopped, and returns once it is
	// attached. Deleting the machine never deletes it. It is never taken from another holder.
	AttachVolume(ctx context.Context, v Volume, spec VolumeSpec, machineID string) error

	// RetainVolume keeps the cloud from deleting the volume with the machine that has it.
	RetainVolume(ctx context.Context, v Volume, machineID string) error

	// GrowVolume returns once the volume, attached or not, has at least that size.
	GrowVolume(ctx context.Context, v Volume, sizeGiB int64) error

	// MarkVolume replaces the volume's marks, with v.Zone as its zone. The zero Owner removes them.
	MarkVolume(ctx context.Context, v Volume, owner Owner) error

	// DeleteVolume deletes a volume that a read has just shown free. It never detaches one, nor
	// deletes its snapshots. One that is gone is a success.
	DeleteVolume(ctx context.Context, v Volume) error

	// KeepAddress returns an address with which a machine of the spec can be launched in the zone.
	//
	// That is req.Had if it can serve there and its private part fits, or else one that has the
	// owner's marks and can, or else a new one, which takes over the public part of req.Had or of
	// one of req.NotIDs. In each case it is completed: its public part is made, joined or released as the spec asks,
	// and its security groups become the spec's. Whatever it does not return is left for the
	// caller to release. A zone that has no address left is NoCapacity. An address with an
	// ID exists, even beside an error.
	KeepAddress(ctx context.Context, req AddressRequest) (Address, error)

	// ReleaseAddress removes every part of an address that a read has just shown free, but for a
	// public part that now leads elsewhere. One that is gone is a success.
	ReleaseAddress(ctx context.Context, a Address) error
}

// Owner is the marks of a volume or an address. They have no group ID, since a later
// group of the same name gets a key's belongings back.
type Owner struct {
	Group string `json:"group,omitempty"`
	Key   string `json:"key,omitempty"`
	// Name is that of the key's volume. It is empty for an address.
	Name string `json:"name,omitempty"`
}

// BelongingState says whether a volume or an address can be given to a machine. Its values are stored.
type BelongingState string

// The states. Whatever a driver does not recognise is BelongingBusy.
const (
	BelongingFree BelongingState = "free"
	// BelongingHeld is for one that a machine has, or has reserved.
	BelongingHeld BelongingState = "held"
	// BelongingBusy is for one that is being made, attached, detached or changed.
	BelongingBusy BelongingState = "busy"
	// BelongingBroken is for one that the cloud has given up, and that exists until it is deleted.
	BelongingBroken BelongingState = "broken"
	// BelongingGone is also for one that is being deleted.
	BelongingGone BelongingState = "gone"
)

// Belonging is what volumes and addresses have in common. It is stored in private state.
type Belonging struct {
	ID    string `json:"id"`
	Owner Owner  `json:"owner,omitzero"` // zero where it bears no marks
	// Zone is the only zone whose machines may have it. It is empty if any may.
	Zone  string         `json:"zone,omitempty"`
	State BelongingState `json:"state"`
	// Holder is the ID of the machine that has it, if the cloud says.
	Holder string `json:"holder,omitempty"`
}

// BelongingsQuery selects the belongings of a group.
type BelongingsQuery struct {
	Group string
	// Volumes and Addresses say how much is asked of each kind. Nothing is sent for one that is NotAsked.
	Volumes, Addresses    Asking
	VolumeIDs, AddressIDs []string
}

// AsksNothing reports whether the answer is sure to be empty.
func (q BelongingsQuery) AsksNothing() bool { return q.Volumes == NotAsked && q.Addresses == NotAsked }

// Asking says how hard a driver tries to list one kind of belonging.
type Asking int

// The ways of asking.
const (
	NotAsked Asking = iota
	// AskedInCase is for a group that is not known to have any. A service that is absent,
	// denied or out of reach has none, and is not waited for.
	AskedInCase
	Asked
)

// BelongingsList is the answer to a BelongingsQuery.
type BelongingsList struct {
	Volumes   []Volume
	Addresses []Address
}

// NoBelongings is embedded by a driver whose Check refuses volumes and kept addresses.
type NoBelongings struct{}

func errNoBelongings() error { return Errorf(Invalid, "this cloud has no volumes or kept addresses") }

// ListBelongings finds none.
func (NoBelongings) ListBelongings(context.Context, BelongingsQuery) (BelongingsList, error) {
	return BelongingsList{}, nil
}

// MakeVolume refuses.
func (NoBelongings) MakeVolume(context.Context, VolumeRequest) (Volume, error) {
	return Volume{}, errNoBelongings()
}

// AttachVolume refuses.
func (NoBelongings) AttachVolume(context.Context, Volume, VolumeSpec, string) error {
	return errNoBelongings()
}

// RetainVolume refuses.
func (NoBelongings) RetainVolume(context.Context, Volume, string) error { return errNoBelongings() }

// GrowVolume refuses.
func (NoBelongings) GrowVolume(context.Context, Volume, int64) error { return errNoBelongings() }

// MarkVolume refuses.
func (NoBelongings) MarkVolume(context.Context, Volume, Owner) error { return errNoBelongings() }

// DeleteVolume refuses.
func (NoBelongings) DeleteVolume(context.Context, Volume) error { return errNoBelongings() }

// KeepAddress refuses.
func (NoBelongings) KeepAddress(context.Context, AddressRequest) (Address, error) {
	return Address{}, errNoBelongings()
}

// ReleaseAddress refuses.
func (NoBelongings) ReleaseAddress(context.Context, Address) error { return errNoBelongings() }
