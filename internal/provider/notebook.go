package provider

import (
	"sync"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// notebook holds what earlier calls of the same plan or apply have shown of each group.
// Terraform configures the provider anew for each of those, and tells it neither a resource's
// address nor its lifecycle settings. The order of its calls gives some of that away.
type notebook struct {
	mu        sync.Mutex
	fates     map[string]fate          // by group ID
	refreshed map[string]bool          // by group ID
	takenOver map[string]bool          // by group ID
	written   map[string]tftypes.Value // configurations, by group name
}

// fate is what a plan does with a group at one address.
type fate int

const (
	unplanned fate = iota
	configured
	destroyed
)

func newNotebook() *notebook {
	return &notebook{
		fates:     map[string]fate{},
		refreshed: map[string]bool{},
		takenOver: map[string]bool{},
		written:   map[string]tftypes.Value{},
	}
}

// notePlan reports whether the plan conflicts with one for the same group at another address.
// Terraform plans each address's prior state once, so a second plan is for a second address.
// Two plans to destroy the group do not conflict.
func (n *notebook) notePlan(groupID string, planned fate) (conflicts bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	earlier := n.fates[groupID]
	if earlier != configured {
		n.fates[groupID] = planned
	}
	return earlier == configured || (earlier == destroyed && planned == configured)
}

func (n *notebook) noteRefresh(groupID string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.refreshed[groupID] = true
}

// wasRefreshed is true only while Terraform makes a plan. It is false when it plans again
// during the apply, and in a plan that does not refresh, and nothing tells those two apart.
func (n *notebook) wasRefreshed(groupID string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.refreshed[groupID]
}

// noteTakeover notes that a new group means to adopt machines of the group. It reports whether
// Terraform has shown that some resource holds that one, and so is to destroy it.
func (n *notebook) noteTakeover(groupID string) (conflicts bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.takenOver[groupID] = true
	return n.refreshed[groupID] || n.fates[groupID] != unplanned
}

func (n *notebook) isTakenOver(groupID string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.takenOver[groupID]
}

// noteWritten records a configuration as the user wrote it. Terraform validates that just
// before each plan, and only then applies ignore_changes.
func (n *notebook) noteWritten(name string, config tftypes.Value) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.written[name] = config
}

// ignoredArguments lists the arguments that say what is built or where, and for which
// ignore_changes has put another value into the group's configuration or plan.
func (n *notebook) ignoredArguments(name string, group tftypes.Value) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	written := entries(n.written[name])
	inForce := entries(group)
	var ignored []string
	for _, argument := range buildArguments() {
		value, wasValidated := written[argument]
		if wasValidated && inForce[argument].IsFullyKnown() && !equalAttributes(inForce[argument], value) {
			ignored = append(ignored, argument)
		}
	}
	return ignored
}

// writtenConfig returns the configuration that noteWritten last recorded, if there is one.
func (n *notebook) writtenConfig(name string) (tftypes.Value, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	config, ok := n.written[name]
	return config, ok
}

// buildArguments leaves out those that are write-only, which are null in every plan.
func buildArguments() []string {
	arguments := []string{
		"members", "constraints", "zones", "evacuate", "image", "user_data", "user_data_base64", "member_user_data",
		"user_data_wo_version", "placeholders", "data_volume", "keep_address",
	}
	for _, binding := range clouds {
		arguments = append(arguments, string(binding.name))
	}
	return arguments
}
