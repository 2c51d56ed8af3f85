package provider

import "sync"

// addressBook records what one command has asked about each group, by the group's ID.
// Terraform never tells a provider a resource's address. But it configures the provider anew
// for each plan and each apply, and plans each address's prior state once in each. So a group
// that is planned twice is at two addresses.
type addressBook struct {
	mu        sync.Mutex
	fates     map[string]fate
	refreshed map[string]bool
}

// fate is what a plan does with a group at one address.
type fate int

const (
	unplanned fate = iota
	configured
	destroyed
)

func newAddressBook() *addressBook {
	return &addressBook{fates: map[string]fate{}, refreshed: map[string]bool{}}
}

// notePlan reports whether the plan conflicts with one for the same group at another address.
// Two plans to destroy it do not.
func (b *addressBook) notePlan(groupID string, planned fate) (conflicts bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	earlier := b.fates[groupID]
	if earlier != configured {
		b.fates[groupID] = planned
	}
	return earlier == configured || (earlier == destroyed && planned == configured)
}

func (b *addressBook) noteRefresh(groupID string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refreshed[groupID] = true
}

// wasRefreshed is true only while Terraform makes a plan. It is false when it plans again
// during the apply, and under -refresh=false, and nothing tells those two apart.
func (b *addressBook) wasRefreshed(groupID string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.refreshed[groupID]
}
