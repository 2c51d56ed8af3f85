package cloudtest_test

import (
	"os"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/testing/cloudtest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func TestMain(m *testing.M) {
	simtest.Isolate()
	os.Exit(m.Run())
}

func TestDriversConformOnTheSimulator(t *testing.T) {
	for _, kind := range simtest.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			c := simtest.Roomy(kind, 2)
			conform(t, c, c.Spec("jammy"))
		})
	}
	t.Run("maas 3.7", func(t *testing.T) {
		c := simtest.Roomy(simtest.MAAS, 2)
		c.MAAS.Version = maasapi.V37
		conform(t, c, c.Spec("jammy"))
	})
	t.Run("openstack with floating IPs", func(t *testing.T) {
		c := simtest.Roomy(simtest.OpenStack, 2)
		conform(t, c, simtest.WithFloatingIP(c.Spec("jammy")))
	})
}

func conform(t *testing.T, c *simtest.Cloud, spec cloud.Spec) {
	t.Parallel()
	c.Listen(t)
	c.Do(func(w *sim.World) {
		w.BootTime = 30 * time.Millisecond
		w.DeleteTime = 30 * time.Millisecond
		w.PageSize = 2
		w.LagReads = 2
	})
	cloudtest.Run(t, cloudtest.Target{NewDriver: c.Driver, Spec: spec, Patience: time.Minute})
	if remains := c.Remains(); len(remains) > 0 {
		t.Errorf("the suite left %v", remains)
	}
}
