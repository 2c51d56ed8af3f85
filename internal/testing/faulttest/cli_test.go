package faulttest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const (
	planFile  = "saved.tfplan"
	stateFile = "terraform.tfstate"
	// killedExit is the status of a command that a signal ended.
	killedExit = -1
)

// cli is the real Terraform. clitest ends the test at any command that accuses the
// provider of an inconsistent plan or result.
type cli struct {
	*world
	workspace *clitest.Workspace
	plans     int
	stored    stored
	shown     shownPlan // the saved plan
}

func TestSequencesThroughCLI(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs the CLI")
	}
	mirror, err := clitest.Build(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	counts := newTally()
	t.Cleanup(func() { t.Log(counts) })
	for _, kind := range simtest.Kinds() {
		for _, seed := range seeds(*cliCount) {
			t.Run(fmt.Sprintf("%s/seed=%d", kind, seed), func(t *testing.T) {
				t.Parallel()
				s := generate(kind, seed, true)
				w := newWorld(t.Context(), s, counts)
				w.realTime = true
				w.Listen(t)
				t.Cleanup(func() {
					if t.Failed() {
						t.Logf("%s -seed=%d:\n%s", kind, seed, w.story())
					}
				})
				if err := newTrial(w, &cli{world: w, workspace: mirror.Workspace(t, nil)}).play(s.steps); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func (c *cli) state() stored { return c.stored }

func (c *cli) run(p *process, args ...string) clitest.Result {
	c.tally.add("commands", 1)
	command := c.workspace.Start(args...)
	// A second signal would make Terraform give up its state, or find no process.
	signalled := false
	p.onSignal(func(kind eventKind) {
		if kind == killed {
			command.Signal(syscall.SIGKILL)
		} else if !signalled {
			command.Signal(syscall.SIGINT)
		}
		signalled = true
	})
	result := command.Wait()
	p.onSignal(func(eventKind) {})
	if result.Exit == 1 || result.Says("Warning:") {
		c.log("  %s", headlines(result.Output))
	}
	return result
}

func headlines(output string) (lines []string) {
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, "Error: ") || strings.HasPrefix(line, "Warning: ") {
			lines = append(lines, strings.TrimSpace(line)+";")
		}
	}
	return lines
}

// change runs a command that may change the state.
func (c *cli) change(p *process, args ...string) (outcome, error) {
	backup := c.readStateFile()
	result := c.run(p, args...)
	// Terraform rewrites a local state file in place, so a kill can leave it cut short.
	if result.Exit == killedExit && len(backup) > 0 && !json.Valid(c.readStateFile()) {
		c.log("  the state file is restored from its backup")
		c.tally.add("state files restored", 1)
		c.workspace.Write(stateFile, string(backup))
	}
	g, _ := c.workspace.Group(groupName)
	c.stored = stored{id: g.ID, machineIDs: g.IDs(), members: map[string]string{}}
	for key, m := range g.Machines {
		c.stored.members[key] = m.ID
	}
	c.log("  to %v, retiring %v", g.Machines, g.Retiring)
	out := outcome{
		ok: result.Exit == 0, nameInUse: g.ID == "" && result.Says("The group's name is in use"),
		unsettled: result.Says("the next refresh will find it"),
	}
	if g.WhollyTainted {
		return out, fmt.Errorf("%w: the whole group is tainted:\n%s", errDestroyed, result.Output)
	}
	return out, nil
}

// readStateFile returns nothing if there is no state yet.
func (c *cli) readStateFile() []byte {
	data, _ := os.ReadFile(filepath.Join(c.workspace.Dir, stateFile))
	return data
}

func (c *cli) configure(with config, unknown []input) {
	c.workspace.Configure(with.hcl(c.Cloud, c.plans, unknown))
}

func (c *cli) refresh(with config, p *process) (outcome, error) {
	c.configure(with, nil)
	return c.change(p, "apply", "-auto-approve", "-refresh-only")
}

func (c *cli) plan(with config, how plan, proc *process) (proposal, error) {
	c.plans++
	c.configure(with, how.unknown)
	result := c.run(proc, "plan", "-detailed-exitcode", "-out="+planFile, fmt.Sprint("-refresh=", !how.noRefresh))
	p := proposal{
		ok: result.Exit == 0 || result.Exit == 2, empty: result.Exit == 0,
		pinsInTheWay: result.Says("Pinned machines") || result.Says("it is pinned, and tainted"),
		superseded:   result.Says("The state may be out of date"),
		halted:       result.Says("The roll is halted"),
	}
	p.unconfirmed = unconfirmedKeys(result.Output)
	if !p.ok {
		return p, nil
	}
	shown, err := c.showPlan()
	if err != nil {
		return proposal{}, err
	}
	c.shown = shown
	p.members = shown.members()
	p.reasonsUnknown = shown.removalsUnknown()
	removals := shown.removals()
	c.log("  removals %v, unknown=%t", removals, p.reasonsUnknown)
	c.tally.add("machines in removals", len(removals))

	// A machine must be named both to a person and, unless the list is unknown, to a policy.
	summary := "Machines will be destroyed"
	if how.noRefresh {
		summary = "This change destroys machines"
	}
	_, warning, _ := strings.Cut(result.Output, "Warning: "+summary)
	warning, _, _ = strings.Cut(warning, "Warning: ")
	p.names = func(id string) bool {
		return strings.Contains(warning, id) && (removals[id] != "" || shown.removalsUnknown())
	}
	return p, nil
}

var unconfirmedList = regexp.MustCompile(`now gives for these keys: (.*?)\. An argument may be missing`)

// unconfirmedKeys reads the keys from the warning about an import, if the output has it.
func unconfirmedKeys(output string) []string {
	match := unconfirmedList.FindStringSubmatch(strings.Join(strings.Fields(output), " "))
	if match == nil {
		return nil
	}
	return strings.Split(match[1], ", ")
}

func (c *cli) apply(p *process) (outcome, error) {
	out, err := c.change(p, "apply", planFile)
	out.replaced = c.shown.replaced()
	return out, err
}

func (c *cli) destroy(with config, p *process) (outcome, error) {
	c.configure(with, nil)
	return c.change(p, "destroy", "-auto-approve")
}

func (c *cli) importGroup(with config, id string, p *process) (outcome, error) {
	c.configure(with, nil)
	return c.change(p, "import", "zoned_machine_group."+groupName, strings.TrimSuffix(groupName+"/"+id, "/"))
}
