package acceptance

import (
	"context"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
)

func TestLabFloatingIPsComeAndGoWithTheirServers(t *testing.T) {
	needLocal(t, onOpenStack)
	r := newParallelRig(t, floatingIPsUser)
	releaseFloatingIPsAtEnd(r)
	r.cloudArguments += "\n" + `floating_ip_network = "public"`
	before := r.declare("size = 2").converge(2)
	wantFloatingIPs(r, before)
	r.WantEmptyPlan()

	// Nova leaves the address of a deleted server allocated.
	r.deleteBehindItsBack(before.Machines[r.key(0)].ID)
	after := r.converge(2)
	wantFloatingIPs(r, after)
	equal(t, "the other machine's address", after.Machines[r.key(1)].PublicIP, before.Machines[r.key(1)].PublicIP)

	wantFloatingIPs(r, r.declare("size = 1").converge(1))
	r.destroy()
}

// wantFloatingIPs wants the project to have those of the group's machines, and no others.
func wantFloatingIPs(r *rig, g clitest.Group) {
	r.t.Helper()
	ips, err := r.witness.(openStackWitness).networking(r.t.Context(), "floatingips")
	must(r.t, err)
	got := map[string]string{}
	want := map[string]string{}
	for _, ip := range ips {
		got[ip.FloatingIP] = ip.FixedIP
	}
	for _, m := range g.Machines {
		want[m.PublicIP] = m.PrivateIP
	}
	equal(r.t, "where the floating IPs lead", got, want)
}

// releaseFloatingIPsAtEnd keeps a failure here from failing every later run on the lab.
func releaseFloatingIPsAtEnd(r *rig) {
	w := r.witness.(openStackWitness)
	ctx := context.WithoutCancel(r.t.Context())
	wantEmptyIfLocal(r.t, w)
	r.t.Cleanup(func() {
		ips, err := w.networking(ctx, "floatingips")
		must(r.t, err)
		for _, ip := range ips {
			url := w.neutron.ServiceURL("floatingips", ip.ID)
			_, err := w.neutron.Delete(ctx, url, nil) //nolint:bodyclose // Delete closes it.
			must(r.t, err)
		}
	})
}

func TestLabServersGetTheirSettings(t *testing.T) {
	needLocal(t, onOpenStack)
	r := newParallelRig(t, "bob") // A spare user has no key pair.
	r.cloudArguments += "\nkey_pair = \"lab\"\nsecurity_groups = [\"lab\"]\nconfig_drive = true"
	r.declare("size = 1").converge(1)
	found, err := r.witness.(openStackWitness).servers(t.Context(), r.name)
	must(t, err)
	equal(t, "the key pair", found[0].KeyName, "lab")
	equal(t, "the security groups", found[0].SecurityGroups, []struct{ Name string }{{"lab"}})
	equal(t, "the config drive", found[0].ConfigDrive, "True")
	r.destroy()
}

func TestLabExample(t *testing.T) {
	needLocal(t, onOpenStack)
	r := newExample(t)
	equal(t, "the spread", r.converge(3).Spread("az1", "az2", "az3"), "1/1/1")
	r.WantEmptyPlan()
	r.destroy()
}
