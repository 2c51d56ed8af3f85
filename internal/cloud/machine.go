package cloud

// State is where a machine is in its life.
type State string

// The states. Whatever a driver does not recognise is Stopped, which is left alone.
const (
	Building State = "building" // on its first boot
	Booted   State = "booted"   // up, and waiting for Attachments.Attach
	Running  State = "running"
	Stopped  State = "stopped"
	Failed   State = "failed" // will not run, and exists until deleted; also after a failed removal
	// Claimed is a host taken in the group's name by a launch that was cut short
	// before it could add the other marks. Nothing has been installed on it.
	Claimed State = "claimed"
	Dying   State = "dying" // being removed
	Gone    State = "gone"
)

// Machine is what the cloud shows of one machine.
type Machine struct {
	// ID is the ID of its host, where the survey lists hosts.
	ID string
	// Serial tells one launch from another, where the cloud reuses IDs or a
	// repeated launch can make a twin. The driver picks it, and reports the same
	// from Launch and List. It is empty if the machine has none.
	Serial string
	// UniqueID says that the cloud never reuses an ID, so that the ID alone tells this launch from others.
	UniqueID bool
	Marks    Marks // zero where the machine bears none
	// Adopted says that it got its marks from Adopt, and not from Launch.
	Adopted bool
	State   State
	// Scheduled says that the cloud has found room for the machine, so that a
	// refusal for capacity is no longer to be expected. It matters while Building.
	Scheduled bool
	// Fault says why a machine is Failed and, where known, why it is Dying or Gone.
	// Its kind is NoCapacity, BootFailed, Quota or Invalid.
	Fault *Error
	// Erasing says that a Dying machine's disks are being wiped. That can take
	// hours, and is not a sign that the removal hangs.
	Erasing bool
	// StopReason is the cloud's own short account of why a Stopped machine is not
	// running, such as "SHUTOFF". It stays the same from one read to the next, and is
	// empty in every other state.
	StopReason string

	Hostname  string
	Zone      string // where it is or, if the cloud no longer says, where it was sent
	Subnet    string // or a token for its networks; empty unless the settings can limit them; see Spec.AllowsSubnet
	PrivateIP string
	PublicIP  string
	Labels    Labels // everything label-like on it but the marks

	// Addresses has every IP address of the machine, PrivateIP and PublicIP among them, in any order.
	Addresses []string
	// InstanceType and ImageID are what it was built from, as the constraints instance-type and
	// image-id would name them. Each is empty where the cloud does not say.
	InstanceType, ImageID string

	// Caveat says how the machine may depend on another zone, where no plan could tell.
	// It is a clause, such as "its root volume is in zone b". Only Launch sets it.
	Caveat string

	// DoomedVolumes has the IDs of the volumes that the cloud would delete with it, its root among them.
	DoomedVolumes []string

	// Attachments are those that the machine has or was given.
	Attachments []Attachment
}
