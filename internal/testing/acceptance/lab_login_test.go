package acceptance

import (
	"context"
	"fmt"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// Each login has nothing but its own settings, and must find and change the same group.
func TestLabEveryLoginReachesTheSameGroup(t *testing.T) {
	needLocal(t, onOpenStack)
	r := newParallelRig(t, loginUser)
	openrc := r.Env
	credential := newApplicationCredential(t, r)
	url := openrc["OS_AUTH_URL"]
	r.Write("clouds.yaml", fmt.Sprintf(`clouds:
  password:
    auth:
      auth_url: %[1]q
      username: %[2]q
      project_name: %[2]q
      user_domain_name: Default
      project_domain_name: Default
  credential:
    auth_type: v3applicationcredential
    auth: {auth_url: %[1]q, application_credential_id: %[3]q}
`, url, openrc["OS_USERNAME"], credential.ID))
	r.Write("secure.yaml", fmt.Sprintf(`clouds:
  password: {auth: {password: %q}}
  credential: {auth: {application_credential_secret: %q}}
`, openrc["OS_PASSWORD"], credential.Secret))
	first := r.declare("size = 1").converge(1)

	for _, login := range []struct {
		name, block string
		env         map[string]string
	}{
		{name: "password in clouds.yaml", env: map[string]string{"OS_CLOUD": "password"}},
		{name: "credential in clouds.yaml", block: `cloud = "credential"`},
		{name: "credential in an openrc", env: map[string]string{
			"OS_AUTH_URL": url, "OS_AUTH_TYPE": "v3applicationcredential",
			"OS_APPLICATION_CREDENTIAL_ID": credential.ID, "OS_APPLICATION_CREDENTIAL_SECRET": credential.Secret,
		}},
		{name: "credential by name in the block", block: fmt.Sprintf(
			"auth_url = %q\nuser_name = %q\nuser_domain_name = \"Default\"\n"+
				"application_credential_name = %q\napplication_credential_secret = %q",
			url, openrc["OS_USERNAME"], credential.Name, credential.Secret)},
	} {
		t.Log(login.name)
		r.Env = login.env
		r.login = login.block
		g := r.declare("size = 1", fmt.Sprintf("labels = { login = %q }", login.name)).converge(1)
		equal(t, "the machines", g.IDs(), first.IDs())
		r.wantLabels(map[string]string{"login": login.name})
	}

	t.Log("another project")
	r.Env = openrc
	r.login = "user_name = \"alice\"\nproject_name = \"alice\""
	r.declare("size = 1").apply().WantExit(1).Want("OpenStack project")
	equal(t, "the machines", r.accounted().IDs(), first.IDs())

	r.login = ""
	r.declare("size = 1").destroy()
}

func newApplicationCredential(t *testing.T, r *rig) *applicationcredentials.ApplicationCredential {
	t.Helper()
	provider := r.witness.(openStackWitness).provider
	user, err := provider.GetAuthResult().(tokens.CreateResult).ExtractUser()
	must(t, err)
	keystone, err := openstack.NewIdentityV3(provider, gophercloud.EndpointOpts{})
	must(t, err)
	credential, err := applicationcredentials.Create(t.Context(), keystone, user.ID,
		applicationcredentials.CreateOpts{Name: r.name}).Extract()
	must(t, err)
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		must(t, applicationcredentials.Delete(ctx, keystone, user.ID, credential.ID).ExtractErr())
	})
	return credential
}
