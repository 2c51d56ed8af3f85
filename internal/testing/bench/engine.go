package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// scaleWithoutCLI leaves out EC2, since this program has the driver as it is: see buildUnpaced.
func (s *section) scaleWithoutCLI(ctx context.Context, small, large int) error {
	s.table(fmt.Sprintf("From %s to %s machines, without Terraform", number(small), number(large)),
		"Cloud", "CPU", "Growth", "MiB", "Growth")
	for _, kind := range []simtest.Kind{simtest.MAAS, simtest.OpenStack} {
		from, err := engineUsage(ctx, kind, small)
		if err != nil {
			return err
		}
		to, err := engineUsage(ctx, kind, large)
		if err != nil {
			return err
		}
		s.row(append([]string{string(kind)}, growth(from, to)...)...)
	}
	return nil
}

// engineUsage measures runEngine in a process of its own, apart from the simulator.
func engineUsage(ctx context.Context, kind simtest.Kind, size int) (usage, error) {
	ctx, cancel := context.WithTimeout(ctx, commandLimit)
	defer cancel()
	server := newCounter(ctx, roomFor(kind, size).Handler)
	arguments := fmt.Sprintf("%s,%d,%s", kind, size, server.URL)
	out, err := exec.CommandContext(ctx, "/proc/self/exe", "-engine", arguments).CombinedOutput()
	if err != nil {
		return usage{}, fmt.Errorf("run the engine on %s: %w\n%s", kind, err, out)
	}
	var used usage
	_, err = fmt.Sscan(string(out), &used.providerCPU, &used.providerMiB)
	return used, err
}

// runEngine prints the nanoseconds of CPU and the peak MiB of a group's whole life.
func runEngine(ctx context.Context, arguments string) error {
	var kind, url string
	var size int
	if _, err := fmt.Sscan(strings.ReplaceAll(arguments, ",", " "), &kind, &size, &url); err != nil {
		return fmt.Errorf("read CLOUD,SIZE,URL: %w", err)
	}
	c := simtest.New(simtest.Kind(kind))
	c.URL = url

	before := cpuUsed()
	driver, err := c.Driver(ctx)
	if err != nil {
		return err
	}
	desired := group.Desired{
		Name: "web", Sized: true, Size: size, Base: group.NewMemberSpec(c.Spec("jammy")), MaxAttempts: 1,
	}
	if err := createPlanDestroy(ctx, provision.New(driver), desired); err != nil {
		return err
	}
	fmt.Println(int64(cpuUsed()-before), peakMiB(procFile("/proc/self/status")))
	return nil
}

func createPlanDestroy(ctx context.Context, p *provision.Provisioner, desired group.Desired) error {
	state, _, err := p.Create(ctx, desired)
	if err != nil {
		return err
	}
	fresh, err := p.Refresh(ctx, desired, state)
	if err != nil {
		return err
	}
	plan, err := group.Decide(desired, fresh.State)
	if err != nil {
		return err
	}
	if plan.Touches() {
		return fmt.Errorf("the group did not come up whole: %d running", state.Count(group.Running))
	}
	_, err = p.Destroy(ctx, fresh.State, desired.Settings)
	return err
}
