package cloud

import "context"

// AttachmentKind says what sort of resource an attachment is.
type AttachmentKind string

// PublicAddress is a public IP address that is a resource of its own. Its ID is the address.
const PublicAddress AttachmentKind = "public address"

// Attachment is a resource that the cloud does not create or remove with its machine.
type Attachment struct {
	Kind AttachmentKind
	ID   string
}

// Attachments is the part of a Driver that looks after attachments.
type Attachments interface {
	// Attach gives a Booted machine the attachments that its spec asks for, and
	// returns it Running. Repeating it is safe, also on a machine that is Running.
	Attach(ctx context.Context, m Machine) (Machine, error)

	// Release removes the attachments that bear the group ID and whose machine is
	// gone. It leaves all others alone. Repeating it is safe.
	Release(ctx context.Context, groupID string) error
}

// NoAttachments is embedded by a driver whose machines have no attachments, and
// so are never Booted.
type NoAttachments struct{}

// Attach returns the machine as it is.
func (NoAttachments) Attach(_ context.Context, m Machine) (Machine, error) { return m, nil }

// Release has nothing to remove.
func (NoAttachments) Release(context.Context, string) error { return nil }
