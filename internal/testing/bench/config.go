package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// groups is a configuration of like groups.
type groups struct {
	count int // 0 stands for 1
	size  int // of each
	// member, if set, gives the arguments of each member, and the groups have members in place of a size.
	member func(index int) string
	image  string // empty stands for jammy
	// arguments are any others.
	arguments string
	// mayFallShort leaves out the check that every machine came up.
	mayFallShort bool
}

// shape is a way to give a group its machines.
type shape struct {
	name   string
	member func(index int) string // as in groups
}

const mustBeHealthy = `lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = "Some machines did not come up."
    }
  }`

// on returns the configuration for a simulated cloud.
func (g groups) on(c *simtest.Cloud) string {
	g.arguments += "\n" + c.GroupBlock()
	return g.config(c.Kind)
}

func (g groups) config(kind simtest.Kind) string {
	check := mustBeHealthy
	if g.mayFallShort {
		check = ""
	}
	return clitest.Requirements + fmt.Sprintf(`
provider "zoned" {
  %s {}
}
resource "zoned_machine_group" "web" {
  count = %d
  name  = "web${count.index}"
  image = %q
  %s
  %s
  %s
}
`, kind, cmp.Or(g.count, 1), cmp.Or(g.image, "jammy"), g.machines(), g.arguments, check)
}

func (g groups) machines() string {
	if g.member == nil {
		return fmt.Sprint("size = ", g.size)
	}
	var members strings.Builder
	for i := range g.size {
		fmt.Fprintf(&members, "    m%d = { %s }\n", i, g.member(i))
	}
	return "members = {\n" + members.String() + "  }"
}
