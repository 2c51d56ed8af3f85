package simtest

import "github.com/zoned/terraform-provider-zoned/internal/testing/sim"

// AddForeign adds a running machine that another tool has built from the image, and returns its ID.
// On MAAS the zone must have a free host.
func (c *Cloud) AddForeign(zone, image string) string {
	switch c.Kind {
	case MAAS:
		return c.MAAS.AddForeign(c.Owner, zone, image)
	case OpenStack:
		return c.Nova.AddForeign(c.Owner, zone, image)
	default:
		return c.EC2.AddForeign(c.Owner, zone, image)
	}
}

// GiveDisk attaches a new volume of 10 GiB that the cloud would delete with the machine.
func (c *Cloud) GiveDisk(machineID, volumeID string) {
	c.Do(func(w *sim.World) {
		m := w.Machine(machineID)
		v := &sim.Volume{ID: volumeID, Zone: m.Zone, Owner: c.Owner, SizeGiB: 10, GoesWithHolder: true}
		w.Volumes = append(w.Volumes, v)
		w.AttachVolume(v, m)
	})
}
