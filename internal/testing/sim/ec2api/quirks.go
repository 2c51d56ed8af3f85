package ec2api

import (
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// Quirks are behaviours that depend on the account, or that AWS neither promises nor rules out.
type Quirks struct {
	// UntaggedReads is how many reads show a new instance without its tags.
	UntaggedReads int
	// TagLag is how long after a change to an instance's tags reads and searches still go by the old ones.
	TagLag time.Duration
	// SpotSharesIndex gives every Spot Instance the launch index 0.
	SpotSharesIndex bool
	// SpotChangesToken lists a Spot Instance with another token than its launch gave.
	SpotChangesToken bool
	// QuotaCountsMaxCount refuses a launch whose MaxCount is over the quota, whatever its MinCount.
	QuotaCountsMaxCount bool
	// MostPerLaunch, unless it is 0, refuses a launch of more instances.
	MostPerLaunch int
	// MetadataTagsByDefault is the account's setting that shows tags in instance metadata.
	MetadataTagsByDefault bool
	// FreePlan launches only the types that AWS's free plan covers.
	FreePlan bool
	// OnlyType, unless it is empty, is the one instance type that the caller's policy allows.
	OnlyType string
	// MappingReplaces takes a request's block device mapping in place of the launch template's
	// for the same device. Otherwise the two are merged. AWS's wording allows both.
	MappingReplaces bool
	// VolumeTime, unless it is 0, is how long a data volume takes to be made, attached, grown or deleted.
	VolumeTime time.Duration
	// VolumesFail ends every new data volume in the state "error".
	VolumesFail bool
	// ElasticIPQuota, unless it is 0, replaces the default of 5.
	ElasticIPQuota int
	// DetachIsUnannounced shows an interface as attached, and not as detaching, for World.DetachTime.
	DetachIsUnannounced bool
}

// SetQuirks replaces the quirks, of which a new server has none.
func (s *Server) SetQuirks(quirks Quirks) { s.do(func(*sim.World) { s.quirks = quirks }) }

// Lag hides a subnet or a security group from the next calls that ask for it, as if it were new.
// Given an instance, it has the next registrations take it for one that does not run yet.
func (s *Server) Lag(id string, calls int) { s.do(func(*sim.World) { s.lagging[id] = calls }) }

// lags counts one call about the resource, and reports whether that call misses it.
func (c *call) lags(id string) bool {
	c.lagging[id]--
	return c.lagging[id] >= 0
}

// RefuseNext answers the next calls of an action with an error of that HTTP status and code.
func (s *Server) RefuseNext(calls int, action string, status int, code string) {
	s.do(func(*sim.World) {
		for range calls {
			s.refusals[action] = append(s.refusals[action], &apiError{status, code, "The request was refused."})
		}
	})
}

func (c *call) takeRefusal() *apiError {
	queue := c.refusals[c.action]
	if len(queue) == 0 {
		return nil
	}
	c.refusals[c.action] = queue[1:]
	return queue[0]
}
