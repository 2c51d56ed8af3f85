package cloud

import (
	"context"
	"slices"
	"strings"
)

// AttachmentKind says what sort of resource an attachment is.
type AttachmentKind string

// The kinds of attachment.
const (
	// PublicAddress is a public IP address that is a resource of its own. Its ID is the address.
	PublicAddress AttachmentKind = "public address"
	// RootVolume is a disk that is made before its machine. Its ID is empty if its create went unanswered.
	RootVolume AttachmentKind = "root volume"
)

// Attachment is a resource that the cloud does not create or remove with its machine. It is stored in
// private state, where callers heed only whether a machine has any.
type Attachment struct {
	Kind AttachmentKind
	ID   string
}

// Attachments is the part of a Driver that looks after attachments.
type Attachments interface {
	// Attach gives a Booted machine the attachments that its spec asks for, and
	// returns it Running. Repeating it is safe, also on a machine that is Running.
	Attach(ctx context.Context, m Machine) (Machine, error)

	// ExpectLeftovers says that the group may have attachments which none of its machines
	// shows. Release then waits longer for a service that the group might not use.
	ExpectLeftovers(groupID string)

	// Release removes the attachments that bear the group ID and whose machine is
	// gone. It leaves all others alone. Repeating it is safe. It names those that it
	// must not or cannot remove in a *LeftBehind.
	Release(ctx context.Context, groupID string) error
}

// LeftBehind is the error of a Release that did all it could, and left attachments that have no machine.
type LeftBehind struct {
	// Items has a line for each, which says why it is left and what the user can do.
	Items []string
	// Unfinished says that the cloud is still at work on some, so that a later Release may remove them.
	Unfinished bool
	// Kept has a line for each data volume that outlives its group. No driver sets it.
	Kept []string
}

func (l *LeftBehind) Error() string { return strings.Join(slices.Concat(l.Items, l.Kept), "\n") }

// NoAttachments is embedded by a driver whose machines have no attachments, and
// so are never Booted.
type NoAttachments struct{}

// Attach returns the machine as it is.
func (NoAttachments) Attach(_ context.Context, m Machine) (Machine, error) { return m, nil }

// ExpectLeftovers has nothing to note.
func (NoAttachments) ExpectLeftovers(string) {}

// Release has nothing to remove.
func (NoAttachments) Release(context.Context, string) error { return nil }
