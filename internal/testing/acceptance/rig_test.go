package acceptance

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
)

const address = "zoned_machine_group.web"

// rig is one group, the workspace that manages it, and a witness to what the cloud holds.
type rig struct {
	*clitest.Workspace
	t       *testing.T
	name    string
	witness witness

	// These go into the next configuration, and start as the variables have them.
	image, constraints, login, cloudArguments string
	// doomed is an operation that cannot finish, and so gets a short timeout: create, update or delete.
	doomed string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	return newRigFor(t, uniqueName(), environment())
}

func uniqueName() string { return "zoned-acc-" + strings.ToLower(rand.Text()[:10]) }

// newRigFor returns a rig that logs in with env, and removes the group's machines
// when the test ends.
func newRigFor(t *testing.T, name string, env map[string]string) *rig {
	t.Helper()
	needCloud(t)
	m, err := mirror()
	must(t, err)
	r := &rig{
		Workspace: m.Workspace(t, env), t: t, name: name, witness: newWitness(t, env),
		image: target.image, constraints: target.constraints.Value().String(),
		cloudArguments: target.cloudArguments(),
	}
	t.Logf("the group is %s", name)
	removeAtEnd(t, r.witness, name)
	return r
}

// environment returns the process's own, less the settings of the CLI.
func environment() map[string]string {
	env := parseEnvironment(os.Environ())
	maps.DeleteFunc(env, func(name, _ string) bool { return strings.HasPrefix(name, "TF_") })
	return env
}

func parseEnvironment(entries []string) map[string]string {
	env := map[string]string{}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

// declare configures the group, with these lines among its arguments.
func (r *rig) declare(lines ...string) *rig {
	r.t.Helper()
	r.Configure(fmt.Sprintf(`
provider "zoned" {
  %[1]s {
    %[2]s
  }
}

resource "zoned_machine_group" "web" {
  name        = %[3]q
  image       = %[4]q
  constraints = %[5]q
  %[6]s

  %[1]s {
    %[7]s
  }

  timeouts {
    create = %[8]q
    update = %[9]q
    delete = %[10]q
  }
}
`, target.cloud, r.login, r.name, r.image, r.constraints, strings.Join(lines, "\n"), r.cloudArguments,
		r.timeout("create"), r.timeout("update"), r.timeout("delete")))
	return r
}

func (r *rig) timeout(operation string) string {
	if operation == r.doomed {
		return "20s"
	}
	return target.patience.String()
}

// newExample returns a rig for the cloud's example, as published, with these variables.
func newExample(t *testing.T, variables ...string) *rig {
	t.Helper()
	r := newRigFor(t, "web", environment())
	r.Write("main.tf", exampleText(t, target.cloud, "main.tf"))
	r.Write("terraform.tfvars", strings.Join(variables, "\n"))
	r.run("init").WantExit(0)
	return r
}

// run passes an interrupt on to the CLI, which is in a process group of its own,
// and ends the test once the CLI has stopped.
func (r *rig) run(args ...string) clitest.Result {
	r.t.Helper()
	process := r.Start(args...)
	defer context.AfterFunc(interrupted, func() { process.Signal(syscall.SIGINT) })()
	result := process.Wait()
	must(r.t, context.Cause(interrupted))
	return result
}

func (r *rig) apply() clitest.Result {
	r.t.Helper()
	return r.run("apply", "-auto-approve")
}

// converge applies, and wants so many machines, all running, and no others.
func (r *rig) converge(size int) clitest.Group {
	r.t.Helper()
	result := r.apply().WantExit(0)
	g := r.accounted()
	if !g.Healthy || g.WhollyTainted || len(g.Machines) != size || len(g.Keys("running")) != size || len(g.Retiring) > 0 {
		r.t.Fatalf("the group is %+v; want %d running machines:\n%s", g, size, result.Output)
	}
	must(r.t, within(target.lag(), func() error {
		seen := r.machines()
		for key, m := range g.Machines {
			if s := seen[m.ID]; !s.running || s.zone != m.Zone || !slices.Contains(s.addresses, m.PrivateIP) {
				return fmt.Errorf("the state has %s as %+v, and the cloud as %+v", key, m, s)
			}
		}
		return nil
	}))
	return g
}

// accounted returns the group from the state, which must know exactly the machines that the cloud has.
func (r *rig) accounted() clitest.Group {
	r.t.Helper()
	g := r.MustGroup("web")
	wantMachines(r.t, r.witness, r.name, g.IDs())
	return g
}

// wantLabels checks every machine. An empty value wants the label absent.
func (r *rig) wantLabels(want map[string]string) {
	r.t.Helper()
	must(r.t, within(target.lag(), func() error {
		for id, m := range r.machines() {
			for key, value := range want {
				if got, has := m.labels[key]; got != value || has != (value != "") {
					return fmt.Errorf("%s has labels %v; want %s to be %q", id, m.labels, key, value)
				}
			}
		}
		return nil
	}))
}

func (r *rig) machines() map[string]sighting {
	r.t.Helper()
	seen, err := r.witness.machines(r.t.Context(), r.name)
	must(r.t, err)
	return seen
}

// deleteBehindItsBack deletes a machine as another tool would, and waits until it is gone.
func (r *rig) deleteBehindItsBack(id string) {
	r.t.Helper()
	if _, ours := r.machines()[id]; !ours {
		r.t.Fatalf("%s is not a machine of %s", id, r.name)
	}
	must(r.t, r.witness.remove(r.t.Context(), id))
	r.awaitGone(id)
}

func (r *rig) awaitGone(id string) {
	r.t.Helper()
	must(r.t, within(target.patience, func() error {
		if _, there := r.machines()[id]; there {
			return fmt.Errorf("%s has not gone", id)
		}
		return nil
	}))
}

func (r *rig) loseState() {
	r.t.Helper()
	must(r.t, os.Remove(filepath.Join(r.Dir, "terraform.tfstate")))
}

// destroy wants nothing left of the group, nor anything at all in a local account.
func (r *rig) destroy() {
	r.t.Helper()
	r.run("destroy", "-auto-approve").WantExit(0)
	wantMachines(r.t, r.witness, r.name, nil)
	wantEmptyIfLocal(r.t, r.witness)
}

func (r *rig) key(n int) string { return fmt.Sprintf("%s-%d", r.name, n) }

// privateIPs lists the addresses of the group's machines, in the order of their keys.
func privateIPs(g clitest.Group) (ips []string) {
	for _, key := range g.Keys("") {
		ips = append(ips, g.Machines[key].PrivateIP)
	}
	return ips
}
