package main

import (
	"fmt"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// roomFor returns a simulated cloud of three zones with room for so many machines.
func roomFor(kind simtest.Kind, machines int) *simtest.Cloud {
	return simtest.Roomy(kind, machines/3+1)
}

func zoneNames(zones int) []string {
	names := make([]string, zones)
	for i := range names {
		names[i] = fmt.Sprint("z", i+1)
	}
	return names
}

// maasOf returns a MAAS whose like, Ready hosts are dealt out to the zones in turn.
func maasOf(hosts, zones int) *simtest.Cloud {
	names := zoneNames(zones)
	c := simtest.New(simtest.MAAS, names...)
	c.Do(func(w *sim.World) {
		for i := range hosts {
			w.Hosts = append(w.Hosts, &sim.Host{
				ID: fmt.Sprintf("h%05d", i), Name: fmt.Sprint("node", i), Zone: names[i%zones],
				Cores: 8, MemMiB: 16 << 10, DiskGB: 100,
			})
		}
	})
	return c
}

// wantsTag is the argument of a group that takes only the hosts that tagFirst has tagged.
const wantsTag = `constraints = "tags=compute"`

func tagFirst(c *simtest.Cloud, hosts int) {
	c.Do(func(w *sim.World) {
		for _, h := range w.Hosts[:hosts] {
			h.Tags = []string{"compute"}
		}
	})
}
