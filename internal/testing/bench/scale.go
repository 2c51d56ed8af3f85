package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/group"
	"github.com/zoned/terraform-provider-zoned/internal/provision"
	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

func (b bench) scale(ctx context.Context) error {
	heading("Our own share: create, refresh, plan and destroy without Terraform", "Cloud", "CPU at 100", "CPU at 1,000", "Growth", "MiB at 100", "MiB at 1,000", "Growth")
	for _, kind := range simtest.Kinds() {
		small, err := b.engineCost(ctx, kind, 100)
		if err != nil {
			return err
		}
		large, err := b.engineCost(ctx, kind, 1000)
		if err != nil {
			return err
		}
		growth := func(ratio float64) string { return against(fmt.Sprintf("%.1fx", ratio), "12x", ratio <= 12) }
		row(string(kind), seconds(small.providerCPU), seconds(large.providerCPU), growth(large.providerCPU.Seconds()/small.providerCPU.Seconds()),
			fmt.Sprint(small.providerMiB), fmt.Sprint(large.providerMiB), growth(float64(large.providerMiB)/float64(small.providerMiB)))
	}
	return b.floor(ctx)
}

// engineCost measures runEngine in a process of its own, apart from the simulator.
func (b bench) engineCost(ctx context.Context, kind simtest.Kind, size int) (measure, error) {
	var runs []measure
	for range b.runs {
		_, counter := simulate(kind, size)
		out, err := exec.CommandContext(ctx, "/proc/self/exe", "-engine", fmt.Sprintf("%s,%d,%s", kind, size, counter.URL)).CombinedOutput()
		counter.Close()
		var m measure
		if err == nil {
			_, err = fmt.Sscan(string(out), &m.providerCPU, &m.providerMiB)
		}
		if err != nil {
			return m, fmt.Errorf("%w\n%s", err, out)
		}
		runs = append(runs, m)
	}
	return median(runs), nil
}

// runEngine prints the nanoseconds of CPU and the peak MiB of a group's whole life.
func runEngine(ctx context.Context, arguments string) error {
	parts := strings.SplitN(arguments, ",", 3)
	c := simtest.New(simtest.Kind(parts[0]))
	c.URL = parts[2]
	before := cpuUsed()
	driver, err := c.Driver(ctx)
	if err != nil {
		return err
	}
	p := provision.New(driver)
	d := group.Desired{Name: "web", Sized: true, Size: atoi(parts[1]), Base: group.NewMemberSpec(c.Spec("jammy")), MaxAttempts: 1}
	s, _, err := p.Create(ctx, d)
	if err != nil {
		return err
	}
	fresh, err := p.Refresh(ctx, d, s)
	if err != nil {
		return err
	}
	if plan, err := group.Decide(d, fresh.State); err != nil || plan.Touches() {
		return fmt.Errorf("the group did not come up whole: %d running", s.Count(group.Running))
	}
	if _, err := p.Destroy(ctx, fresh.State, d.Settings); err != nil {
		return err
	}
	fmt.Println(int64(cpuUsed()-before), atoi(peakResident.FindStringSubmatch(procFile("/proc/self/status"))[1])>>10)
	return nil
}

// floor plans one state with the provider, and with one of the same schema that does nothing.
func (b bench) floor(ctx context.Context) error {
	idle := b
	idle.mirror.Dir = filepath.Join(b.mirror.Dir, "floor")
	var err error
	if idle.mirror, err = clitest.BuildPackage(ctx, idle.mirror.Dir, "./internal/testing/bench/floor"); err != nil {
		return err
	}
	heading("A no-change plan beside the floor, on the simulated EC2", "Machines", "Time", "Floor's time", "Ratio", "CLI's CPU", "Framework's CPU", "Our CPU", "Peak MiB", "Floor's MiB")
	for _, size := range []int{100, 1000} {
		us, floor, err := b.planBeside(ctx, idle, size)
		if err != nil {
			return err
		}
		ratio := us.wall.Seconds() / floor.wall.Seconds()
		shown := fmt.Sprintf("%.2fx", ratio)
		if size == group.MaxMachines {
			shown = against(shown, "1.3x", ratio <= 1.3)
		}
		row(fmt.Sprint(size), seconds(us.wall), seconds(floor.wall), shown, seconds(us.cliCPU), seconds(floor.providerCPU),
			seconds(max(time.Duration(0), us.providerCPU-floor.providerCPU)), fmt.Sprint(us.providerMiB), fmt.Sprint(floor.providerMiB))
	}
	return nil
}

func (b bench) planBeside(ctx context.Context, idle bench, size int) (us, floor measure, err error) {
	c, counter := simulate(simtest.AWS, 0)
	defer counter.Close()
	var sides [2]workspace
	for i, side := range []bench{b, idle} {
		if sides[i], err = side.simulated(ctx, c, counter, 1, size); err != nil {
			return us, floor, err
		}
	}
	if _, err = sides[0].run(ctx, "apply", "-auto-approve"); err == nil {
		err = os.Link(filepath.Join(sides[0].dir, "terraform.tfstate"), filepath.Join(sides[1].dir, "terraform.tfstate"))
	}
	var runs [2][]measure
	for i := 0; err == nil && i < 2*b.runs; i++ {
		var m measure
		m, err = sides[i%2].run(ctx, "plan", "-detailed-exitcode")
		runs[i%2] = append(runs[i%2], m)
	}
	if err != nil {
		return us, floor, err
	}
	return median(runs[0]), median(runs[1]), nil
}
