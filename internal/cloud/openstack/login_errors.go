package openstack

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// wantsSecondFactor reports whether Keystone took the password, and asks for more.
func wantsSecondFactor(err error) bool {
	answer, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	return ok && answer.ResponseHeader.Get("Openstack-Auth-Receipt") != ""
}

// explainLogin words Keystone's refusals, leaving out its text, which can quote the request.
func (c *client) explainLogin(cause error) error {
	conn := c.connection
	err := c.classify("log in at "+conn.authURL, cause)
	answer := refusalOf(err)
	denied := func(argument, what string) error {
		e := cloud.Errorf(cloud.Denied, "%s refused %s; check the provider's openstack block and %s",
			conn.authURL, what, conn.origin)
		e.Field = cloud.ProviderField(argument)
		return e
	}
	switch {
	case answer.status == 0 || cloud.MayPass(err):
		return err
	case wantsSecondFactor(cause):
		e := cloud.Errorf(cloud.Denied, "%s wants a second factor from the user %s, which the provider cannot give; "+
			"use an application credential", conn.authURL, conn.user)
		e.Field = cloud.ProviderField("password")
		return e
	case answer.status != http.StatusUnauthorized && answer.name != "error":
		return cloud.Invalidf(cloud.ProviderField("auth_url"),
			"%s answered a login with HTTP %d; check that it is Keystone's URL", conn.authURL, answer.status)
	case conn.method == byCredential:
		return denied("application_credential_secret", fmt.Sprintf(
			"the application credential %s (HTTP %d): it is unknown or has expired, or the secret is wrong",
			conn.credential, answer.status))
	case conn.trust != "":
		return denied("password", fmt.Sprintf(
			"%s (HTTP %d): a name or the password is wrong, or the trust is not this user's or has expired",
			conn.describeLogins(c.domains), answer.status))
	default:
		return denied("password", fmt.Sprintf(
			"%s (HTTP %d): a name or the password is wrong, or the user has no role there",
			conn.describeLogins(c.domains), answer.status))
	}
}

func (conn *connection) describeLogins(tried []domains) string {
	var logins []string
	for _, in := range tried {
		scope := fmt.Sprintf("the project %s of domain %s", conn.project, in.project)
		if conn.trust != "" {
			scope = fmt.Sprintf("the trust %q", conn.trust)
		}
		logins = append(logins, fmt.Sprintf("the user %s of domain %s for %s", conn.user, in.user, scope))
	}
	if len(logins) == 1 {
		return logins[0]
	}
	return strings.Join(logins, ", and ") + ", as user_domain_name and project_domain_name can be read either way"
}
