package provider

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

// refusal is a configuration, the start of the line that its one error must
// point at, and what that error must say.
type refusal struct {
	config, line string
	says         []string
}

// refuses plans each configuration, and checks that nothing was written to the cloud.
func (r *rig) refuses(refusals ...refusal) {
	for _, c := range refusals {
		var text string
		r.runCase(resource.TestCase{
			Steps:      []resource.TestStep{{Config: c.config, PlanOnly: true}},
			ErrorCheck: func(err error) error { text = err.Error(); return nil },
		})
		if strings.Count(text, "\nError: ") != 1 || !says(append([]string{": " + c.line}, c.says...)...).MatchString(text) {
			r.Errorf("want one error at %q that says %q; got:\n%s", c.line, c.says, text)
		}
	}
	equal(r, "writes", sim.Count(r.TakeCalls(), sim.Launch, sim.Start, sim.Mark, sim.Delete), 0)
}

// bad is a group of one machine with a line that is refused.
func (r *rig) bad(line string, texts ...string) refusal {
	start, _, _ := strings.Cut(line, " ")
	if start == "size" || start == "members" {
		return refusal{r.group(line), start, texts}
	}
	return refusal{r.group("size = 1", line), start, texts}
}

func TestMistakesInTheConfigurationNameTheirCause(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	r.refuses(
		r.bad(`constraints = "memory=8G"`, `"memory" is not a constraint`, "mem, root-disk"),
		r.bad(`constraints = "mem=8K"`, `"8K" is not a size`, "8G"),
		r.bad(`constraints = "instance-type=m1 cores=2"`, "either instance-type, or cores and mem"),
		r.bad(fmt.Sprintf(`constraints = "tags=%s"`, strings.Repeat("x", 5000)), "the limit is 4096"),
		r.bad("size = 10001", "a whole number from 0 to 10,000", "it is 10001"),
		r.bad("size = 2.5", "size must be a whole number from 0 to 10,000, and it is 2.5."),
		r.bad(`members = { for p in setproduct(range(73), range(137)) : join("-", p) => {} }`, "10,001 entries", "the limit is 10,000"),
		r.bad(`members = { a = { constraint = "mem=8G" } }`, `has a setting "constraint"`, "series and base"),
		r.bad(`members = { a = { series = "jammy", base = "ubuntu@24.04" } }`, "keep one"),
		r.bad(`members = { "a b" = {} }`, "letters, digits"),
		r.bad(`name = "web*"`, "letters, digits"),
		r.bad(fmt.Sprintf(`name = %q`, strings.Repeat("n", 49)), "the limit is 48"),
		r.bad(`rolling_update { pause = "5" }`, "not a duration"),
		r.bad(`queue_timeout = "0s"`, "must be longer than zero"),
		r.bad(`constraints = "cores=1 cpu-power=250 mem=2G"`, "cpu-power=250", "this provider cannot honour"),
		refusal{r.group("size = 1", `constraints = "zones=z1"`, `zones = ["z2"]`), "zones", []string{"Keep one"}},
		refusal{r.group("size = 1", `constraints = "image-id=noble"`), "image", []string{"jammy", "noble", "keep one"}},
		refusal{r.group(), "", []string{"Exactly one of", "size", "members"}},
	)
}

// The limits are checked only in validation, which the CLI must therefore repeat once it knows a value.
func TestAValueThatIsKnownOnlyAtApplyIsHeldToItsLimit(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	const late = `resource "terraform_data" "late" { input = 2.5 }` + "\n"
	r.run(resource.TestStep{
		Config: late + r.group("size = terraform_data.late.output") +
			`data "zoned_zones" "it" { zone_weights = { z1 = terraform_data.late.output * 1000 } }`,
		ExpectError: says("Invalid number", "must be a", "Invalid number", "must be a"),
	}, resource.TestStep{Config: r.provider()})
	equal(t, "writes", sim.Count(r.TakeCalls(), sim.Launch, sim.Start, sim.Mark, sim.Delete), 0)
}

func TestWhatMAASLacksIsRefusedAtPlanWithTheChoices(t *testing.T) {
	r := roomy(t, simtest.MAAS)
	refusals := []refusal{
		r.bad(`constraints = "zones=z4"`, `no zone named "z4"`, "z1, z2, z3"),
		r.bad(`zones = ["^Z1"]`, `Case matters: write "z1"`),
		r.bad(`zones = []`, "zones is empty", "z1, z2, z3"),
		r.bad(`zones = [""]`, "zones is empty"),
		r.bad(`zones = ["^z1", "^z2", "^z3"]`, "leaves none"),
		r.bad(`zone_weights = { z9 = 2 }`, `no zone named "z9"`),
		r.bad(`constraints = "tags=comptue"`, "comptue", "compute"),
		r.bad(`members = { a = {}, b = { constraints = "tags=gpu" } }`, "gpu", "compute", `members["b"]`),
		r.bad(`image = "jamy"`, "jamy", "jammy"),
		r.bad(`constraints = "instance-type=large"`, "MAAS cannot honour the constraint instance-type", "tags"),
		r.bad(`labels = { "a/b" = "c" }`, "a/b"),
		{r.group("size = 1", "aws { spot = true }"), "", []string{"configured for maas"}},
	}
	r.defaults = "zones=^pod"
	r.refuses(append(refusals, refusal{r.group("size = 1"), "", []string{`no zone named "pod"`, "default_constraints"}})...)
}

func TestWhatOpenStackAndAWSLackIsRefusedAtPlanWithTheChoices(t *testing.T) {
	t.Parallel()
	t.Run("openstack", func(t *testing.T) {
		r := roomy(t, simtest.OpenStack)
		r.refuses(
			r.bad(`constraints = "tags=compute"`, "OpenStack cannot honour the constraint tags"),
			r.bad(`constraints = "instance-type=smol"`, "smol", "small"),
			r.bad(`image = "debain"`, "debain", "debian"),
			r.bad(`zones = ["internal"]`, `no zone named "internal"`),
		)
	})
	t.Run("aws", func(t *testing.T) {
		r := roomy(t, simtest.AWS)
		r.refuses(
			r.bad(`constraints = "spaces=dmz"`, "AWS cannot honour the constraint spaces"),
			r.bad(`constraints = "instance-type=t3.mikro"`, "t3.mikro"),
			r.bad(`aws { subnet_ids = [] }`, "subnet_ids is empty"),
			refusal{r.group("size = 1", `zones = ["z2"]`, fmt.Sprintf("aws { subnet_ids = [%q] }", ec2api.SubnetID("z1"))), "zones", []string{"z2:", "subnet"}},
			r.bad(`image = "ami-00000000"`, "ami-00000000"),
			refusal{r.group("size = 1", `constraints = "root-disk=20G"`, "aws {\n root_volume { size = 30 }\n}"), "root_volume", []string{"30G", "20G"}},
		)
	})
}

func TestWrongAddressOrCredentialGivesOneErrorOnItsAttribute(t *testing.T) {
	onEveryCloud(t, func(r *rig) {
		config := r.group("size = 1") + r.resource("db", "size = 1")
		with := func(old, now, line string, texts ...string) refusal {
			return refusal{strings.Replace(config, old, now, 1), line, texts}
		}
		switch r.Kind {
		case simtest.MAAS:
			r.refuses(
				with(r.URL, "http://127.0.0.1:1", "api_url", "connection refused"),
				with(r.URL+"/MAAS", r.URL+"/other", "api_url"),
				with(maasapi.APIKey, "a:b", "api_key", "consumer:token:secret"),
				with(maasapi.APIKey, maasapi.APIKey+"x", "api_key"),
				with(r.Login(), "", "", "exactly one of the blocks"),
			)
		case simtest.OpenStack:
			r.refuses(
				with(r.URL, "http://127.0.0.1:1", "auth_url", "connection refused"),
				with(fmt.Sprintf("password = %q", novaapi.Password), `password = "wrong"`, "password"),
			)
		case simtest.AWS:
			r.refuses(with(r.URL, "http://127.0.0.1:1", "endpoint", "connection refused"))
		}
	})
}
