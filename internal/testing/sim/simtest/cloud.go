// Package simtest joins each simulator front to its driver, so that one test can
// run on every cloud.
package simtest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/aws"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/maas"
	"github.com/zoned/terraform-provider-zoned/internal/cloud/openstack"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/ec2api"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
)

// Kind is a cloud, spelled like its blocks.
type Kind string

// The clouds.
const (
	MAAS      Kind = "maas"
	OpenStack Kind = "openstack"
	AWS       Kind = "aws"
)

// Kinds lists the clouds.
func Kinds() []Kind { return []Kind{MAAS, OpenStack, AWS} }

// nowhere is a loopback port on which nothing listens.
const nowhere = "http://127.0.0.1:1"

// Cloud is one simulated cloud, and one account on it.
type Cloud struct {
	*sim.Fleet
	Kind Kind
	// Of the fronts, only that of Kind is set.
	MAAS *maasapi.Server
	Nova *novaapi.Server
	EC2  *ec2api.Server

	Handler http.Handler
	// URL is where Handler listens, once Listen has been called.
	URL string
	// Owner is the account, as in sim.Machine.
	Owner string

	refusals *refusals
}

// New returns a cloud with the given zones. A MAAS has no hosts yet.
func New(kind Kind, zones ...string) *Cloud {
	c := &Cloud{Fleet: sim.New(zones...), Kind: kind, URL: nowhere, refusals: &refusals{}}
	switch kind {
	case MAAS:
		c.MAAS = maasapi.New(c.Fleet)
		c.Owner = maasapi.User
		c.Handler = c.Serve(refusingFront{c.MAAS, c})
	case OpenStack:
		c.Nova = novaapi.New(c.Fleet)
		c.Owner = novaapi.User
		c.Handler = c.Serve(refusingFront{c.Nova, c})
	case AWS:
		c.EC2 = ec2api.New(c.Fleet)
		c.Owner = ec2api.Account
		c.Handler = c.Serve(refusingFront{c.EC2, c})
	}
	return c
}

// Roomy returns a cloud with zones z1, z2 and z3 and, on MAAS, so many hosts in each.
func Roomy(kind Kind, hostsPerZone int) *Cloud {
	c := New(kind, "z1", "z2", "z3")
	for _, zone := range []string{"z1", "z2", "z3"} {
		c.AddHosts(zone, hostsPerZone, "compute")
	}
	return c
}

// AddHosts adds like hosts, named as in z1-node0. Only MAAS uses them.
func (c *Cloud) AddHosts(zone string, n int, tags ...string) {
	c.Do(func(w *sim.World) {
		first := len(slices.DeleteFunc(slices.Clone(w.Hosts), func(h *sim.Host) bool { return h.Zone != zone }))
		for i := range n {
			w.Hosts = append(w.Hosts, &sim.Host{
				ID: fmt.Sprintf("h%05d", len(w.Hosts)), Name: fmt.Sprintf("%s-node%d", zone, first+i), Zone: zone,
				Cores: 8, MemMiB: 16 << 10, DiskGB: 100, Tags: slices.Clone(tags),
			})
		}
	})
}

// Listen serves the cloud on loopback until the test ends.
func (c *Cloud) Listen(t testing.TB) *Cloud {
	server := httptest.NewServer(c.Handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	c.URL = server.URL
	return c
}

// As returns the same cloud as another account sees it. On AWS, owner is 12 digits.
func (c *Cloud) As(owner string) *Cloud {
	other := *c
	other.Owner = owner
	return &other
}

// Driver returns a new driver. Unless the cloud listens, its requests use no socket.
func (c *Cloud) Driver(ctx context.Context) (cloud.Driver, error) {
	var transport http.RoundTripper
	if c.URL == nowhere {
		transport = sim.Transport{Handler: c.Handler}
	}
	switch c.Kind {
	case MAAS:
		return maas.New(maas.Config{APIURL: c.URL + "/MAAS", APIKey: maasapi.Key(c.Owner), Transport: transport})
	case OpenStack:
		return openstack.New(openstack.Config{
			AuthURL: c.URL + novaapi.AuthPath, UserName: c.Owner, Password: novaapi.Password, ProjectName: c.Owner,
			UserDomainName: "Default", ProjectDomainName: "Default", Transport: transport,
		})
	default:
		return aws.New(ctx, aws.Config{
			Region: ec2api.Region, Endpoint: c.URL, AccessKey: ec2api.KeyFor(c.Owner), SecretKey: ec2api.SecretKey,
			Transport: transport,
		})
	}
}

// Env returns the variables with which an empty provider block reaches the cloud.
func (c *Cloud) Env() map[string]string {
	switch c.Kind {
	case MAAS:
		return map[string]string{"MAAS_API_URL": c.URL + "/MAAS", "MAAS_API_KEY": maasapi.Key(c.Owner)}
	case OpenStack:
		return map[string]string{
			"OS_AUTH_URL": c.URL + novaapi.AuthPath, "OS_USERNAME": c.Owner, "OS_PASSWORD": novaapi.Password,
			"OS_PROJECT_NAME": c.Owner, "OS_USER_DOMAIN_NAME": "Default", "OS_PROJECT_DOMAIN_NAME": "Default",
		}
	default:
		env := ec2api.Environment(c.URL)
		env["AWS_ACCESS_KEY_ID"] = ec2api.KeyFor(c.Owner)
		return env
	}
}

// Login returns the cloud's block of a provider configuration.
func (c *Cloud) Login() string {
	switch c.Kind {
	case MAAS:
		return fmt.Sprintf("maas {\n api_url = %q\n api_key = %q\n}", c.URL+"/MAAS", maasapi.Key(c.Owner))
	case OpenStack:
		return fmt.Sprintf("openstack {\n auth_url = %q\n user_name = %q\n project_name = %[2]q\n password = %q\n"+
			" user_domain_name = \"Default\"\n project_domain_name = \"Default\"\n}", c.URL+novaapi.AuthPath, c.Owner,
			novaapi.Password)
	default:
		return fmt.Sprintf("aws {\n endpoint = %q\n region = %q\n access_key = %q\n secret_key = %q\n}",
			c.URL, ec2api.Region, ec2api.KeyFor(c.Owner), ec2api.SecretKey)
	}
}

// Spec returns the least that builds a machine from the image: jammy, noble or sim.BrokenImage.
func (c *Cloud) Spec(image string) cloud.Spec {
	var spec cloud.Spec
	spec.Constraints.ImageID = image
	if c.Kind == OpenStack {
		spec.Settings = openstack.Settings{Networks: []string{"private"}}
	}
	return spec
}

// WithFloatingIP returns an OpenStack spec that also asks for a floating IP.
func WithFloatingIP(spec cloud.Spec) cloud.Spec {
	settings, _ := spec.Settings.(openstack.Settings)
	settings.FloatingIPNetwork = "public"
	spec.Settings = settings
	return spec
}

// WithRootVolume returns an OpenStack spec that boots from a volume of the type "fast".
func WithRootVolume(spec cloud.Spec) cloud.Spec {
	settings, _ := spec.Settings.(openstack.Settings)
	settings.VolumeType = "fast"
	spec.Settings = settings
	return spec
}

// GroupBlock returns what a group needs on this cloud beside its name, size and image.
func (c *Cloud) GroupBlock() string {
	if c.Kind == OpenStack {
		return `openstack { networks = ["private"] }`
	}
	return ""
}

// Remains describes everything that the account still has, but for data volumes, which are meant to stay.
func (c *Cloud) Remains() []string {
	var remains []string
	for _, m := range c.Machines() {
		if m.Owner == c.Owner {
			remains = append(remains, fmt.Sprintf("%s in %s, %s", m.ID, m.Zone, m.Phase))
		}
	}
	if c.Kind == OpenStack {
		remains = append(remains, c.Nova.Leftovers()...)
	}
	if c.Kind == AWS {
		remains = append(remains, c.EC2.Leftovers()...)
	}
	return remains
}

// Isolate keeps this process, and those it starts, away from the developer's own
// clouds and from the network. Call it from TestMain.
func Isolate() {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "OS_") || strings.HasPrefix(name, "MAAS_") || strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	env := ec2api.Environment(nowhere)
	env["CHECKPOINT_DISABLE"] = "1"
	for name, value := range env {
		_ = os.Setenv(name, value)
	}
}
