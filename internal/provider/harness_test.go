package provider

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const web = "zoned_machine_group.web"

func TestMain(m *testing.M) {
	simtest.Isolate()
	flag.Parse()
	if !testing.Short() {
		useLocalCLI()
	}
	os.Exit(m.Run())
}

// useLocalCLI keeps terraform-plugin-testing from downloading one.
func useLocalCLI() {
	cli, err := clitest.FindCLI()
	if err != nil {
		log.Fatal(err)
	}
	env := map[string]string{"TF_ACC_TERRAFORM_PATH": cli, "TF_CLI_CONFIG_FILE": os.DevNull}
	if clitest.IsOpenTofu(cli) {
		env["TF_ACC_PROVIDER_HOST"], env["TF_ACC_PROVIDER_NAMESPACE"] = "registry.opentofu.org", "hashicorp"
	}
	for name, value := range env {
		_ = os.Setenv(name, value)
	}
}

// rig is one test's simulated cloud, and the steps that it runs through the CLI.
type rig struct {
	*testing.T
	*simtest.Cloud
	// defaults is the provider's default_constraints.
	defaults string
	// previous is the group as the last step with a check left it.
	previous clitest.Group
	serials  map[string]int // of its machines, by ID
}

func newRig(t *testing.T, c *simtest.Cloud) *rig {
	t.Parallel()
	return &rig{T: t, Cloud: c.Listen(t)}
}

func roomy(t *testing.T, kind simtest.Kind) *rig { return newRig(t, simtest.Roomy(kind, 4)) }

func onEveryCloud(t *testing.T, test func(r *rig)) {
	t.Parallel()
	for _, kind := range simtest.Kinds() {
		t.Run(string(kind), func(t *testing.T) { test(roomy(t, kind)) })
	}
}

func (r *rig) provider() string {
	return fmt.Sprintf("provider \"zoned\" {\n default_constraints = %q\n %s\n}\n", r.defaults, r.Login())
}

// group returns a configuration with one group, web, that has the given lines and
// whatever else this cloud needs.
func (r *rig) group(lines ...string) string { return r.provider() + r.resource("web", lines...) }

func (r *rig) resource(name string, lines ...string) string {
	has := func(prefix string) bool {
		return slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, prefix) })
	}
	for prefix, line := range map[string]string{"name ": fmt.Sprintf("name = %q", name), "image ": `image = "jammy"`, string(r.Kind) + " ": r.GroupBlock()} {
		if !has(prefix) {
			lines = append(slices.Clip(lines), line)
		}
	}
	return fmt.Sprintf("resource \"zoned_machine_group\" %q {\n%s\n}\n", name, strings.Join(lines, "\n"))
}

// run runs the steps, destroys what they built, and checks that nothing is left.
func (r *rig) run(steps ...resource.TestStep) {
	r.Helper()
	r.runCase(resource.TestCase{
		Steps: steps,
		CheckDestroy: func(*terraform.State) error {
			if remains := r.Remains(); len(remains) > 0 {
				return fmt.Errorf("destroy left %v", remains)
			}
			return nil
		},
	})
}

func (r *rig) runCase(c resource.TestCase) {
	r.Helper()
	clitest.SkipIfShort(r.T)
	c.ProtoV6ProviderFactories = map[string]func() (tfprotov6.ProviderServer, error){
		"zoned": func() (tfprotov6.ProviderServer, error) { return NewServer("test"), nil }, //nolint:unparam // The library sets the signature.
	}
	resource.UnitTest(r.T, c)
}

// world returns a PreConfig that changes the cloud and forgets the calls so far.
func (r *rig) world(change func(w *sim.World)) func() {
	return func() {
		r.Do(change)
		r.TakeCalls()
	}
}

type checkFunc func(context.Context, statecheck.CheckStateRequest, *statecheck.CheckStateResponse)

func (f checkFunc) CheckState(ctx context.Context, req statecheck.CheckStateRequest, resp *statecheck.CheckStateResponse) {
	f(ctx, req, resp)
}

// attributes returns a check that hands a resource's attributes to inspect.
func attributes[T any](address string, inspect func(T)) statecheck.StateCheck {
	return checkFunc(func(_ context.Context, req statecheck.CheckStateRequest, resp *statecheck.CheckStateResponse) {
		resp.Error = fmt.Errorf("the state has no %s, or has it as tainted", address)
		for _, res := range req.State.Values.RootModule.Resources {
			if res.Address == address && !res.Tainted {
				var value T
				data, _ := json.Marshal(res.AttributeValues)
				if resp.Error = json.Unmarshal(data, &value); resp.Error == nil {
					inspect(value)
				}
			}
		}
	})
}

// check inspects the group web, having made sure that the state and the cloud
// agree on which machines exist.
func (r *rig) check(inspect func(g clitest.Group)) []statecheck.StateCheck {
	return []statecheck.StateCheck{attributes(web, func(g clitest.Group) {
		var exist []string
		for _, m := range r.Machines() {
			if m.Owner == r.Owner {
				exist = append(exist, m.ID)
			}
		}
		slices.Sort(exist)
		equal(r, "the machines in state", g.IDs(), exist)
		inspect(g)
		r.previous, r.serials = g, r.serialsNow()
	})}
}

// spread checks that every machine runs, in these numbers, and that only these keys got a new one.
func (r *rig) spread(want string, rebuilt ...string) []statecheck.StateCheck {
	return r.check(func(g clitest.Group) {
		equal(r, "the spread", g.Spread(), want)
		equal(r, "the running keys", g.Keys("running"), g.Keys(""))
		equal(r, "the keys rebuilt", r.rebuilt(g), rebuilt)
		equal(r, "healthy", g.Healthy, true)
	})
}

// rebuilt lists the keys that had a machine at the previous check and now have
// another. A MAAS host keeps its ID, so the launches are compared.
func (r *rig) rebuilt(g clitest.Group) []string {
	serials := r.serialsNow()
	var keys []string
	for _, key := range g.Keys("") {
		if old := r.previous.Machines[key]; old.ID != "" && r.serials[old.ID] != serials[g.Machines[key].ID] {
			keys = append(keys, key)
		}
	}
	return keys
}

func (r *rig) serialsNow() map[string]int {
	serials := map[string]int{}
	for _, m := range r.Machines() {
		serials[m.ID] = m.Serial
	}
	return serials
}

func (r *rig) machine(id string) sim.Machine {
	machines := r.Machines()
	i := slices.IndexFunc(machines, func(m sim.Machine) bool { return m.ID == id })
	if i < 0 {
		r.Fatalf("the cloud has no machine %q", id)
	}
	return machines[i]
}

// equal compares by how the values print, so that nil and empty are the same.
func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %v; want %v", what, got, want)
	}
}

func contains(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %s", what, part, text)
		}
	}
}

// says matches output that has the texts in order, however the CLI wrapped them.
func says(texts ...string) *regexp.Regexp {
	patterns := make([]string, len(texts))
	for i, text := range texts {
		patterns[i] = strings.Join(strings.Fields(regexp.QuoteMeta(text)), `\s+`)
	}
	return regexp.MustCompile("(?s)" + strings.Join(patterns, ".*"))
}

// afterPlan is a plan check that only marks a moment.
type afterPlan func()

func (f afterPlan) CheckPlan(context.Context, plancheck.CheckPlanRequest, *plancheck.CheckPlanResponse) {
	f()
}
