package faulttest

import (
	"encoding/json"
	"fmt"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
)

// shownPlan is the group's entry in the JSON of a saved plan, which is all that a policy sees.
type shownPlan struct {
	Actions []string
	// Before is the group as the plan's refresh left it.
	Before       clitest.Group
	After        struct{ Removals map[string]group.Reason }
	AfterUnknown struct{ Removals any } `json:"after_unknown"`
}

// showPlan reads the saved plan.
func (c *cli) showPlan() (shownPlan, error) {
	var document struct {
		Changes []struct {
			Type   string
			Change json.RawMessage
		} `json:"resource_changes"`
	}
	output := c.workspace.Run("show", "-json", planFile).WantExit(0).Output
	if err := json.Unmarshal([]byte(output), &document); err != nil {
		return shownPlan{}, fmt.Errorf("read the saved plan: %w", err)
	}
	for _, resource := range document.Changes {
		if resource.Type == "zoned_machine_group" {
			var shown shownPlan
			err := json.Unmarshal(resource.Change, &shown)
			return shown, err
		}
	}
	return shownPlan{}, fmt.Errorf("the saved plan lacks the group: %s", output)
}

func (p shownPlan) removalsUnknown() bool { return p.AfterUnknown.Removals == true }

// removals returns the attribute's reasons by machine ID. A plan that changes nothing
// still shows those of the last apply, which do not count.
func (p shownPlan) removals() map[string]group.Reason {
	reasons := map[string]group.Reason{}
	if p.Actions[0] == "no-op" {
		return reasons
	}
	for keyOrID, reason := range p.After.Removals {
		if member, isKey := p.Before.Machines[keyOrID]; isKey {
			reasons[member.ID] = reason
		} else {
			reasons[keyOrID] = reason
		}
	}
	return reasons
}

// replaced lists the IDs of the machines that the plan rolls, moves or evacuates.
func (p shownPlan) replaced() (ids []string) {
	for id, reason := range p.removals() {
		if reason == group.WasOutdated || reason == group.Rebalanced || reason == group.ZoneEvacuated {
			ids = append(ids, id)
		}
	}
	return ids
}

func (p shownPlan) members() map[string]group.Status {
	members := map[string]group.Status{}
	for _, m := range p.Before.Machines {
		if m.ID != "" {
			members[m.ID] = group.Status(m.Status)
		}
	}
	return members
}
