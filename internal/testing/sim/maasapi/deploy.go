package maasapi

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// deploy also allocates a Ready machine, unless it answers 400.
func (c *call) deploy(h *sim.Host) reply {
	status := c.status(h)
	quirks := c.quirks[h.ID]
	img, known := c.image(cmp.Or(c.form.Get("distro_series"), defaultSeries))
	kernel, badKernel := c.workingKernel(h, img)
	switch {
	case locked(h) || quirks.ViewOnly:
		return forbidden()
	case status != Ready && status != Allocated:
		return text(http.StatusConflict, "Can't deploy a machine that is in the '%s' state", status)
	case !known:
		return c.badSeries()
	case badKernel != "":
		return badField("hwe_kernel", "%s", badKernel)
	case quirks.NoRack || len(c.kernelsFor(img, arch(h))) == 0:
		return text(http.StatusBadRequest, "Deployment operating system %s %s is unavailable.", img.os, img.series)
	case quirks.PreseedClash:
		return text(http.StatusBadRequest, "Failed to render preseed: duplicate key value violates unique constraint %q\n"+
			"DETAIL:  Key (email)=(node-init-user@localhost) already exists.\n", "auth_user_email_1c89df09_uniq")
	case quirks.UnroutableBMC && c.Version >= V35:
		return unroutable(h)
	}
	m := h.Holder()
	if m == nil {
		m = c.take(h)
	}
	a := c.allocationOf(m)
	badPower := quirks.BadPower || quirks.UnroutableBMC
	if quirks.FullSubnet || (badPower && c.Version < V36) {
		a.message = "Failed to query node's BMC - (" + c.user +
			") - Aborting DEPLOYING and reverting to ALLOCATED. Unable to power control the node. Please " +
			"check power credentials."
		if quirks.FullSubnet {
			return text(http.StatusServiceUnavailable, "No more IPs available in subnet: 198.51.100.0/30.")
		}
		return c.powerFailed(h, Deploying)
	}
	if badPower {
		m.Failure = sim.BadBoot
	}
	a.Kernel = kernel
	return c.boot(h, m, img)
}

func (c *call) boot(h *sim.Host, m *sim.Machine, img image) reply {
	m.Image = img.series
	m.UserData = c.form.Get("user_data")
	if decoded, err := base64.StdEncoding.DecodeString(m.UserData); err == nil {
		m.UserData = string(decoded)
	}
	a := c.allocationOf(m)
	a.seriesCleared = false
	a.DeployComment = c.form.Get("comment")
	c.world.Boot(m)

	// The power and the address come after the reply is made.
	v := c.view(h)
	v.PowerState = "off"
	m.IP = c.addressOf(m)
	return c.one(v)
}

func (s *Server) addressOf(m *sim.Machine) string {
	if s.Loopback {
		return fmt.Sprintf("127.10.%d.%d", m.Serial>>8&0xff, m.Serial&0xff)
	}
	return fmt.Sprintf("10.%d.%d.%d", m.Serial>>16&0xff, m.Serial>>8&0xff, m.Serial&0xff)
}

func (c *call) badSeries() reply {
	choices := []string{""}
	for _, img := range c.images {
		choices = append(choices, img.os+"/"+img.series)
	}
	return badField("distro_series", "'%s' is not a valid distro_series.  It should be one of: '%s'.",
		c.form.Get("distro_series"), strings.Join(choices, "', '"))
}

// workingKernel returns the kernel that the host is to get, or why there is none. A name
// that is not a kernel's counts as no name.
func (c *call) workingKernel(h *sim.Host, img image) (kernel, refusal string) {
	if img.version == "" {
		return "generic", ""
	}
	asked := c.form.Get("hwe_kernel")
	least := c.quirks[h.ID].MinKernel
	kernels := c.kernelsFor(img, arch(h))
	wellFormed := strings.HasPrefix(asked, "ga-") || strings.HasPrefix(asked, "hwe-")
	newEnough := func(kernel string) bool { return least == "" || kernelAge(kernel) >= kernelAge(least) }
	first := slices.IndexFunc(kernels, newEnough)
	switch {
	case wellFormed && !slices.Contains(kernels, asked):
		return "", fmt.Sprintf("%s is not available for %s/%s on %s/generic.", asked, img.os, img.series, arch(h))
	case wellFormed && !newEnough(asked):
		return "", fmt.Sprintf("chosen kernel (%s) is older than minimal kernel required by the machine (%s).", asked, least)
	case wellFormed:
		return asked, ""
	case first >= 0:
		return kernels[first], ""
	case least != "":
		return "", fmt.Sprintf("%s has no kernels available which meet min_hwe_kernel(%s).", img.series, least)
	default:
		return "", img.series + " has no kernels available."
	}
}

// kernelAge sorts the simulator's kernels from the oldest: by release, and then ga before hwe.
func kernelAge(kernel string) string {
	parts := strings.Split(kernel, "-")
	parts[0], parts[1] = parts[1], parts[0]
	return strings.Join(parts, "-")
}

// installationLog is gone once a release has begun.
func (c *call) installationLog(h *sim.Host) reply {
	if m := h.Holder(); m == nil || m.Image == "" || c.seriesCleared(h) {
		return text(http.StatusBadRequest, `Unknown id "current-installation" must be current-commissioning, `+
			`current-testing, current-installation, or the id number of a specific result.`)
	}
	return text(http.StatusOK, "%s", c.quirks[h.ID].InstallLog).as("application/binary")
}
