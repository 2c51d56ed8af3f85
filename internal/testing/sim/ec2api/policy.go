package ec2api

import (
	"net/http"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// TagPolicy is an IAM policy with a condition on the tags that a resource has before the call.
// The zero value allows everything.
type TagPolicy struct {
	// Tag must be on whatever is terminated, or has its tags changed after it was made.
	Tag string
	// AlsoTaggable lists the instances whose tags may be changed without it.
	AlsoTaggable []string
}

// SetPolicy replaces the policy of every caller. Deny overrules it.
func (s *Server) SetPolicy(policy TagPolicy) { s.do(func(*sim.World) { s.policy = policy }) }

func (p TagPolicy) allowsTerminating(tags map[string]string) bool {
	_, isTagged := tags[p.Tag]
	return p.Tag == "" || isTagged
}

func (p TagPolicy) allowsTagging(id string, tags map[string]string) bool {
	return p.allowsTerminating(tags) || slices.Contains(p.AlsoTaggable, id)
}

func unauthorized(action string) *apiError {
	return &apiError{http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform this operation. " +
		"No identity-based policy allows the ec2:" + action + " action. Encoded authorization failure message: c2ltdWxhdGVk"}
}
