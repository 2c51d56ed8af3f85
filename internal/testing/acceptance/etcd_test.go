package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// longestElection is far more than etcd needs to replace a leader that was killed, even on a busy computer.
const longestElection = 15 * time.Second

func TestEtcdKeepsItsWritesAndItsQuorum(t *testing.T) {
	t.Parallel()
	for _, size := range []int{3, 5} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			c := newCluster(t, size, attachedVolume)
			c.create()
			c.wantUnharmed("a roll", size, func() { c.applyImage("noble").WantExit(0) })
			c.wantUnharmed("a repair", 1, func() {
				c.fleet.setPhase(c.group.Machines["etcd-1"].ID, sim.Gone)
				c.rig.apply().WantExit(0)
			})
		})
	}
}

func TestEtcdIsNotRolledWhileAMemberIsDown(t *testing.T) {
	c := newCluster(t, 3, attachedVolume)
	c.create()
	down := c.group.Machines["etcd-2"].ID
	c.wantUnharmed("a roll with one member down", 0, func() {
		c.fleet.setPhase(down, sim.Stopped)
		c.applyImage("noble").WantExit(1).Want("Rolls and moves were put off")
		c.fleet.setPhase(down, sim.Running)
	})
	c.wantUnharmed("the roll once it is back", 3, func() { c.rig.apply().WantExit(0) })
}

// This follows the guide's steps.
func TestEtcdLeavesAZoneThatIsLost(t *testing.T) {
	c := newCluster(t, 3, attachedVolume)
	c.create()
	lost := c.group.Machines["etcd-2"]
	c.wantUnharmed("leaving a zone", 1, func() {
		c.fleet.BreakZone(lost.Zone, simtest.PoweredOff)
		member := regexp.MustCompile(`(?m)^(\w+), started, etcd-2,`).FindStringSubmatch(c.etcdctl("member", "list"))
		if member == nil {
			t.Fatal("etcd-2 is no member")
		}
		c.etcdctl("member", "remove", member[1])
		c.etcdctl("member", "add", "etcd-2", "--peer-urls=http://"+lost.PrivateIP+":2380")

		c.rig.Env["TF_VAR_evacuate"] = hclList(lost.Zone)
		c.rig.Env["TF_VAR_taint_ids"] = hclList(lost.Volumes["data"])
		c.rig.Env["TF_VAR_added_keys"] = hclList("etcd-2")
		c.rig.apply().WantExit(0)
	})
	equal(t, "the spread", c.group.Spread(), "2/1")
	c.rig.WantEmptyPlan()
}

// The check goes too, since it would end the roll at the first member that came back empty.
func TestEtcdLosesBothWithoutItsVolumesAndItsCheck(t *testing.T) {
	c := newCluster(t, 3, ephemeralDisk)
	c.config = regexp.MustCompile(`(?s)(data_volume|health_check) \{.*?\n  \}`).ReplaceAllString(c.config, "")
	c.create()

	harm := c.change("a roll", 3, func() { c.applyImage("noble").WantExit(0) })
	if harm.lostWrites == 0 || harm.fewestServing >= 2 {
		t.Error("the cluster kept its writes or its quorum, so the other tests prove nothing of that")
	}
}

// cluster is examples/etcd on an etcdFleet.
type cluster struct {
	// Of the rig, only the workspace is used.
	rig    *rig
	t      *testing.T
	fleet  *etcdFleet
	size   int
	config string

	group clitest.Group
	// acknowledged has every write since the cluster was formed.
	acknowledged []string
}

func newCluster(t *testing.T, size int, disk secondDisk) *cluster {
	t.Helper()
	etcd := os.Getenv("ZONED_ACC_ETCD")
	if etcd == "" {
		t.Skip("run scripts/testacc etcd, on Linux")
	}
	t.Parallel()
	m, err := mirror()
	must(t, err)
	fleet := newEtcdFleet(t, etcd, disk)
	c := &cluster{rig: &rig{Workspace: m.Workspace(t, fleet.Env()), t: t}, t: t, fleet: fleet, size: size}

	c.rig.Write("user-data.sh", exampleText(t, "etcd", "user-data.sh"))
	const check = "health_check {\n"
	const haste = "interval = \"200ms\"\nstable_for = \"0s\"\ntimeout = \"1m\"\n"
	c.config = strings.Replace(exampleText(t, "etcd", "main.tf"), check, check+haste, 1)
	c.rig.Env["TF_VAR_size"] = strconv.Itoa(size)
	return c
}

func (c *cluster) create() {
	c.t.Helper()
	c.rig.Write("main.tf", c.config)
	c.rig.run("init").WantExit(0)
	c.applyImage("jammy").WantExit(0).WantNo("Warning:")
	c.readGroup()
}

func (c *cluster) applyImage(image string) clitest.Result {
	c.t.Helper()
	c.rig.Env["TF_VAR_image"] = image
	return c.rig.apply()
}

// readGroup waits until every member serves.
func (c *cluster) readGroup() {
	c.t.Helper()
	c.group = c.rig.MustGroup("etcd")
	must(c.t, within(time.Minute, func() error {
		if serving := c.fleet.serving(); serving != c.size {
			return fmt.Errorf("%d members serve; want %d", serving, c.size)
		}
		return nil
	}))
}

// etcdctl asks the first member. etcd refuses a change of members until they have been in touch for some seconds.
func (c *cluster) etcdctl(args ...string) string {
	c.t.Helper()
	var output []byte
	must(c.t, within(time.Minute, func() (err error) {
		cmd := exec.CommandContext(c.t.Context(), filepath.Join(filepath.Dir(c.fleet.etcd), "etcdctl"), args...)
		cmd.Env = []string{"ETCDCTL_ENDPOINTS=http://" + privateIPs(c.group)[0] + ":2379"}
		output, err = cmd.CombinedOutput()
		if err != nil {
			return fmt.Errorf("etcdctl %v: %w: %s", args, err, output)
		}
		return nil
	}))
	return string(output)
}

// harm is what a change cost the cluster.
type harm struct {
	writes
	// lostWrites counts the acknowledged writes, of this change or an earlier one, that some member lacks.
	lostWrites    int
	fewestServing int
}

// change runs under constant writes, and wants new machines for so many keys, at the same addresses.
func (c *cluster) change(name string, replaced int, do func()) harm {
	c.t.Helper()
	before := c.group
	ips := privateIPs(c.group)
	start := time.Now()
	c.fleet.takeFewestServing()
	h := harm{writes: underWrites(c.t.Context(), ips, do)}
	h.fewestServing = c.fleet.takeFewestServing()
	took := time.Since(start)
	c.acknowledged = append(c.acknowledged, h.acknowledged...)

	c.readGroup()
	equal(c.t, "the keys with another machine", len(c.group.Changed(before)), replaced)
	equal(c.t, "the addresses", privateIPs(c.group), ips)
	lost := map[string]bool{}
	for _, ip := range ips {
		has, err := keysAt(c.t.Context(), ip)
		must(c.t, err)
		for _, key := range c.acknowledged {
			if !has[key] {
				lost[key] = true
			}
		}
	}
	h.lostWrites = len(lost)
	c.t.Logf("%s, in %.1fs: %d writes acknowledged, %d lost; at least %d of %d members served; longest gap %.1fs",
		name, took.Seconds(), len(h.acknowledged), h.lostWrites, h.fewestServing, c.size, h.longestGap.Seconds())
	return h
}

// wantUnharmed wants no more than one member down at a time, which is more than a quorum needs.
func (c *cluster) wantUnharmed(name string, replaced int, do func()) {
	c.t.Helper()
	h := c.change(name, replaced, do)
	equal(c.t, "the writes lost", h.lostWrites, 0)
	equal(c.t, "the fewest members that served", h.fewestServing, c.size-1)
	if h.longestGap > longestElection {
		c.t.Fatalf("during %s, no write was acknowledged for %v", name, h.longestGap)
	}
}
