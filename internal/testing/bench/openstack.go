package main

import (
	"context"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// labCalls are by the command of a cycle. The peer's were recorded once, so -shrink does not apply.
var labCalls = []struct{ target, peer int }{{100, 404}, {10, 151}, {60, 242}}

func (s *section) openStack(ctx context.Context) error {
	// The lab's services use CPU even when idle.
	s.beginAlone()
	env, stop, err := startLab(ctx)
	if err != nil {
		return err
	}
	defer stop()
	counter := newCounter(ctx, loopbackProxy())
	env["OS_AUTH_URL"] = throughProxy(counter.URL, env["OS_AUTH_URL"])

	servers := groups{size: 30, image: "debian", arguments: `constraints = "instance-type=small"
  openstack { networks = ["private"] }`}
	w, err := newWorkspace(ctx, s.current, counter, env, servers.config(simtest.OpenStack))
	if err != nil {
		return err
	}
	measures, err := w.runEach(ctx, cycle...)
	if err != nil {
		return err
	}
	s.table("30 machines on the OpenStack lab", "Command", "Time", "Calls", "Peer's calls, as recorded", "MiB")
	for i, m := range measures {
		s.row(cycle[i].name, seconds(m.wall), atMost(m.calls, labCalls[i].target), number(labCalls[i].peer),
			number(m.providerMiB))
	}
	return nil
}
