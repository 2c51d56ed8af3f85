package provision

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zoned/terraform-provider-zoned/internal/schedule"
)

// hostForecast is what the groups that have been planned so far would take.
type hostForecast struct {
	// allotment is nil while there is only one group, which cannot be short because of others.
	allotment   schedule.Allotment
	isToldShort map[string]bool // by group name
	// unnamed counts the groups whose name is not known yet.
	unnamed int
}

// Contend records what a planned group wants of the inventory. It returns, by group and key, the machines
// that would find a host if their group were alone, and will not. It names each group once.
func (p *Provisioner) Contend(want schedule.Want, inventory schedule.Inventory) map[string]map[string]schedule.Reasons {
	if !inventory.ListsHosts || len(want.Requests) == 0 {
		return nil
	}
	// Terraform plans a group again during the apply, when others may be launching.
	p.broker.choosing.Lock()
	defer p.broker.choosing.Unlock()
	taken := p.broker.everTaken()
	inventory = inventory.HeldBy(taken, schedule.BeingAllocated)
	f := &p.broker.forecast
	if want.Group.Name == "" {
		f.unnamed++
		want.Group.Name = fmt.Sprintf("(unnamed %d)", f.unnamed)
	}
	p.broker.wants.put(want)
	others := p.broker.wants.ofOthers(want.Group.Name)
	if len(others) == 0 {
		f.allotment = nil
		return nil
	}
	if f.allotment != nil && f.addIfItFits(want, inventory) {
		return nil
	}

	inventory = inventory.WithHostsFor(others, taken)
	wants := slices.Concat(others, []schedule.Want{want})
	f.allotment = schedule.Share(inventory, wants)
	short := map[string]map[string]schedule.Reasons{}
	for _, w := range wants {
		name := w.Group.Name
		if f.isToldShort[name] {
			continue
		}
		if unplaced := f.allotment.Shortfall(inventory, w); len(unplaced) > 0 {
			short[name] = unplaced
			f.isToldShort[name] = true
		}
	}
	return short
}

// addIfItFits gives the want hosts that no group has been allotted, if there are enough. That spares
// most plans from solving every group again for each.
func (f *hostForecast) addIfItFits(want schedule.Want, inventory schedule.Inventory) (fits bool) {
	left := inventory.HeldBy(f.allotment.Except(want.Group.Name, want.Requests), schedule.Needed)
	added := schedule.Share(left, []schedule.Want{want})
	if len(added) < len(want.Requests) {
		return false
	}
	maps.Copy(f.allotment, added)
	return true
}
