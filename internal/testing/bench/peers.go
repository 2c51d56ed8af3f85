package main

import (
	"context"
	"fmt"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const peerVersion = "6.46.0"

// Both sides put 100 like instances of one of moto's images in the same three zones.
const (
	ourInstances = `image = "ami-785db401"
  constraints = "instance-type=t3.micro zones=us-east-1a,us-east-1b,us-east-1c"`

	peerInstances = `
terraform {
  required_providers { aws = { source = "hashicorp/aws" } }
}
resource "aws_instance" "web" {
  count             = 100
  ami               = "ami-785db401"
  instance_type     = "t3.micro"
  availability_zone = element(["us-east-1a", "us-east-1b", "us-east-1c"], count.index)
}
`
)

func (b bench) aws(ctx context.Context) error {
	var runs [3][]measure
	for range b.runs {
		cycle, err := b.onMoto(ctx, groupsConfig(simtest.AWS, 1, 100, ourInstances))
		if err != nil {
			return err
		}
		for step, m := range cycle {
			runs[step] = append(runs[step], m)
		}
	}
	var peer [3]measure
	if b.awsProvider != "" {
		err := b.mirror.Add("hashicorp/aws", peerVersion, b.awsProvider)
		if err == nil {
			peer, err = b.onMoto(ctx, peerInstances)
		}
		if err != nil {
			return err
		}
	}

	heading("100 machines on moto, beside terraform-provider-aws "+peerVersion,
		"Command", "Time", "Peer's time", "Of which silent", "Ratio", "Calls", "Peer's calls", "Peak MiB", "Peer's MiB")
	for step, target := range [...]struct{ ratio, calls int }{{30, 130}, {8, 8}, {30, 20}} {
		us, them := median(runs[step]), peer[step]
		ratio := them.wall.Seconds() / us.wall.Seconds()
		row(stepNames[step], seconds(us.wall), seconds(them.wall), seconds(them.waited),
			against(fmt.Sprintf("%.1fx", ratio), fmt.Sprint(target.ratio, "x"), ratio >= float64(target.ratio)),
			atMost(us.calls, target.calls), fmt.Sprint(them.calls), atMost(us.providerMiB, 100), fmt.Sprint(them.providerMiB))
	}
	return nil
}

// onMoto runs one cycle on a moto of its own, since moto slows with every instance
// that it has ever had.
func (b bench) onMoto(ctx context.Context, config string) (cycle [3]measure, err error) {
	url, stop, err := b.startMoto(ctx)
	if err != nil {
		return cycle, err
	}
	defer stop()
	counter := newCounter(loopbackProxy())
	defer counter.Close()
	env := ec2api.Environment(throughProxy(counter.URL, url))

	// moto loads its catalogues on first use, which is no client's cost.
	warm, err := b.workspace(ctx, counter, env, groupsConfig(simtest.AWS, 1, 1, ourInstances))
	if err == nil {
		_, err = warm.cycle(ctx, 1)
	}
	if err != nil {
		return cycle, err
	}
	w, err := b.workspace(ctx, counter, env, config)
	if err != nil {
		return cycle, err
	}
	return w.cycle(ctx, 1)
}

func (b bench) openStack(ctx context.Context) error {
	env, stop, err := startLab(ctx)
	if err != nil {
		return err
	}
	defer stop()
	counter := newCounter(loopbackProxy())
	defer counter.Close()
	env["OS_AUTH_URL"] = throughProxy(counter.URL, env["OS_AUTH_URL"])

	w, err := b.workspace(ctx, counter, env, groupsConfig(simtest.OpenStack, 1, 30, `image = "debian"
  constraints = "instance-type=small"
  openstack { networks = ["private"] }`))
	if err != nil {
		return err
	}
	cycle, err := w.cycle(ctx, 1)
	if err != nil {
		return err
	}
	heading("30 machines on the OpenStack lab", "Command", "Time", "Calls", "Peer's calls, as recorded", "Ratio", "Peak MiB")
	for step, target := range [...]struct{ calls, peer int }{{100, 404}, {10, 151}, {60, 242}} {
		m := cycle[step]
		row(stepNames[step], seconds(m.wall), atMost(m.calls, target.calls), fmt.Sprint(target.peer),
			fmt.Sprintf("%.1fx", float64(target.peer)/float64(m.calls)), fmt.Sprint(m.providerMiB))
	}
	return nil
}
