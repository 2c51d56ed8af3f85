package ec2api

import (
	"slices"
	"strconv"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// ZoneID returns the ID of the fleet's zone at that index, counted from 0.
func ZoneID(index int) string { return "use1-az" + strconv.Itoa(index+1) }

// MakeLocal turns one of the fleet's zones into a Local Zone that is opted in to.
func (s *Server) MakeLocal(zone string) { s.do(func(*sim.World) { s.localZones[zone] = true }) }

// SetOutage starts or ends a disruption of the zone. It fails every launch there, every call about
// an instance, a data volume or an interface there, and every DescribeInstances that gives no instance IDs.
func (s *Server) SetOutage(zone string, down bool) {
	s.do(func(*sim.World) {
		if down {
			s.downZones[zone] = true
		} else {
			delete(s.downZones, zone)
		}
	})
}

func (c *call) zoneID(name string) string {
	return ZoneID(slices.IndexFunc(c.world.Zones, func(z *sim.Zone) bool { return z.Name == name }))
}

func (c *call) describeZones() *apiError {
	zones, err := filtered(c, c.world.Zones, fields[*sim.Zone]{
		"zone-name": func(z *sim.Zone, _ string) []string { return one(z.Name) },
	})
	if err != nil {
		return err
	}
	writeItems(c.out, "availabilityZoneInfo", shuffled(zones), func(z *sim.Zone) {
		state := "available"
		kind := "availability-zone"
		optIn := "opt-in-not-required"
		if z.Disabled {
			state = "unavailable"
		}
		if c.localZones[z.Name] {
			kind = "local-zone"
			optIn = "opted-in"
		}
		c.out.text("zoneName", z.Name)
		c.out.text("zoneId", c.zoneID(z.Name))
		c.out.text("zoneState", state)
		c.out.text("zoneType", kind)
		c.out.text("optInStatus", optIn)
		c.out.text("regionName", Region)
	})
	return nil
}
