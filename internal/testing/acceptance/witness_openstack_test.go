package acceptance

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/config"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
)

type openStackWitness struct {
	provider      *gophercloud.ProviderClient
	nova, neutron *gophercloud.ServiceClient
	// cinder and glance are nil except on the lab: another cloud need not have Cinder.
	cinder, glance *gophercloud.ServiceClient
}

func newOpenStackWitness(t *testing.T, env map[string]string) openStackWitness {
	t.Helper()
	auth, endpoint, trust := openStackLogin(t, env)
	auth.AllowReauth = true
	client := http.Client{
		Timeout: 2 * time.Minute, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust},
	}
	provider, err := config.NewProviderClient(t.Context(), auth, config.WithHTTPClient(client))
	must(t, err)
	nova, err := openstack.NewComputeV2(provider, endpoint)
	must(t, err)
	neutron, err := openstack.NewNetworkV2(provider, endpoint)
	must(t, err)
	w := openStackWitness{provider: provider, nova: nova, neutron: neutron}
	if target.local {
		w.cinder, err = openstack.NewBlockStorageV3(provider, endpoint)
		must(t, err)
		w.glance, err = openstack.NewImageV2(provider, endpoint)
		must(t, err)
	}
	return w
}

// openStackLogin reads an openrc's variables itself, as gophercloud ignores their domains.
func openStackLogin(
	t *testing.T, env map[string]string,
) (gophercloud.AuthOptions, gophercloud.EndpointOpts, *tls.Config) {
	t.Helper()
	if env["OS_CLOUD"] != "" {
		auth, endpoint, trust, err := clouds.Parse()
		must(t, err)
		auth.Password = cmp.Or(auth.Password, env["OS_PASSWORD"])
		return auth, endpoint, trust
	}
	auth := gophercloud.AuthOptions{IdentityEndpoint: env["OS_AUTH_URL"], UserID: env["OS_USER_ID"]}
	if auth.UserID == "" {
		auth.Username = env["OS_USERNAME"]
		auth.DomainID, auth.DomainName = domain(env, "OS_USER_DOMAIN")
	}
	if secret := env["OS_APPLICATION_CREDENTIAL_SECRET"]; secret != "" {
		auth.ApplicationCredentialID = env["OS_APPLICATION_CREDENTIAL_ID"]
		auth.ApplicationCredentialName = env["OS_APPLICATION_CREDENTIAL_NAME"]
		auth.ApplicationCredentialSecret = secret
	} else {
		auth.Password = env["OS_PASSWORD"]
		auth.Scope = &gophercloud.AuthScope{ProjectID: env["OS_PROJECT_ID"]}
		if auth.Scope.ProjectID == "" {
			auth.Scope.ProjectName = env["OS_PROJECT_NAME"]
			auth.Scope.DomainID, auth.Scope.DomainName = domain(env, "OS_PROJECT_DOMAIN")
		}
	}
	endpoint := gophercloud.EndpointOpts{
		Region: env["OS_REGION_NAME"], Availability: gophercloud.Availability(env["OS_INTERFACE"]),
	}
	return auth, endpoint, openStackTrust(t, env)
}

// domain returns one of an ID and a name.
func domain(env map[string]string, prefix string) (id, name string) {
	id = env[prefix+"_ID"]
	if id != "" {
		return id, ""
	}
	return "", cmp.Or(env[prefix+"_NAME"], "Default")
}

func openStackTrust(t *testing.T, env map[string]string) *tls.Config {
	t.Helper()
	trust := &tls.Config{}
	trust.InsecureSkipVerify, _ = strconv.ParseBool(env["OS_INSECURE"])
	if path := env["OS_CACERT"]; path != "" {
		pem, err := os.ReadFile(path)
		must(t, err)
		trust.RootCAs = x509.NewCertPool()
		trust.RootCAs.AppendCertsFromPEM(pem)
	}
	return trust
}

type novaServer struct {
	ID, Status     string
	Zone           string `json:"OS-EXT-AZ:availability_zone"`
	Metadata       map[string]string
	Name           string
	Tags           []string
	Addresses      map[string][]struct{ Addr string }
	KeyName        string                  `json:"key_name"`
	ConfigDrive    string                  `json:"config_drive"`
	SecurityGroups []struct{ Name string } `json:"security_groups"`
}

// servers lists those whose names match the pattern. Nova goes on listing a server,
// as DELETED, for a moment after its guest and its ports have gone.
func (w openStackWitness) servers(ctx context.Context, pattern string) (found []novaServer, _ error) {
	pages, err := servers.List(w.nova, servers.ListOpts{Name: pattern}).AllPages(ctx)
	if err != nil {
		return nil, err
	}
	err = servers.ExtractServersInto(pages, &found)
	return slices.DeleteFunc(found, func(s novaServer) bool { return s.Status == "DELETED" }), err
}

func (w openStackWitness) machines(ctx context.Context, group string) (map[string]sighting, error) {
	found, err := w.servers(ctx, "") // An adopted server keeps its own name.
	seen := map[string]sighting{}
	for _, s := range found {
		if s.Metadata["zoned:group"] != group {
			continue
		}
		m := sighting{zone: s.Zone, running: s.Status == "ACTIVE", labels: s.Metadata}
		for _, network := range s.Addresses {
			for _, a := range network {
				m.addresses = append(m.addresses, a.Addr)
			}
		}
		seen[s.ID] = m
	}
	return seen, err
}

func (w openStackWitness) remove(ctx context.Context, id string) error {
	return servers.Delete(ctx, w.nova, id).ExtractErr()
}

type neutronResource struct {
	ID          string
	FloatingIP  string `json:"floating_ip_address"`
	FixedIP     string `json:"fixed_ip_address"`
	Description string
	DeviceID    string     `json:"device_id"`
	FixedIPs    []ports.IP `json:"fixed_ips"`
	Port        struct {
		DeviceID string `json:"device_id"`
	} `json:"port_details"`
}

// networking lists the project's ports or floatingips.
func (w openStackWitness) networking(ctx context.Context, collection string) ([]neutronResource, error) {
	var reply map[string][]neutronResource
	url := w.neutron.ServiceURL(collection)
	_, err := w.neutron.Get(ctx, url, &reply, nil) //nolint:bodyclose // Get closes what it decodes.
	return reply[collection], err
}

func (w openStackWitness) holdings(ctx context.Context) (held []string, _ error) {
	found, err := w.servers(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, s := range found {
		held = append(held, "servers/"+s.ID)
	}
	for _, collection := range []string{"ports", "floatingips"} {
		resources, err := w.networking(ctx, collection)
		if err != nil {
			return nil, err
		}
		for _, r := range resources {
			held = append(held, collection+"/"+r.ID)
		}
	}
	disks, err := w.volumes(ctx)
	for _, v := range disks {
		held = append(held, "volumes/"+v.ID)
	}
	return held, err
}
