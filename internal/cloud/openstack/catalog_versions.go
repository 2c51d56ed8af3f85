package openstack

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// apiVersions has the path of the API that the driver speaks to each service.
var apiVersions = map[service]string{nova: "v2.1", glance: "v2", neutron: "v2.0", cinder: "v3", octavia: "v2"}

// versionAtEnd matches a version that ends a URL. It cannot match a host.
var versionAtEnd = regexp.MustCompile(`([^/])/v\d+(\.\d+)?$`)

// versioned gives a URL the version that the driver speaks, in place of another or of
// none, and a final slash. A project's ID stays behind the version.
func versioned(kind service, url, projectID string) string {
	url = strings.TrimRight(url, "/")
	version := apiVersions[kind]
	takesProject := kind == nova || kind == cinder
	if takesProject && slices.Contains(pathSegments(url), version) {
		return url + "/"
	}
	project := ""
	if rest, found := strings.CutSuffix(url, "/"+projectID); found && takesProject {
		url = rest
		project = projectID + "/"
	}
	return versionAtEnd.ReplaceAllString(url, "$1") + "/" + version + "/" + project
}

func pathSegments(url string) []string {
	_, hostAndPath, _ := strings.Cut(url, "://")
	return strings.Split(hostAndPath, "/")[1:]
}

// computeEndpoint returns the URL of Nova's current API. That is usually below /v2.1,
// and /v2 is the legacy API, which drops microversions without a word. Some clouds
// serve the current one at the listed URL all the same, so any other form is asked.
func (c *client) computeEndpoint(ctx context.Context, s *session, listed string) (string, error) {
	listed = strings.TrimRight(listed, "/") + "/"
	usual := versioned(nova, listed, s.projectID)
	if usual == listed {
		return listed, nil
	}
	header, err := c.probeCompute(ctx, s, listed, leastMicroversion)
	if cloud.MayPass(err) {
		return "", withoutCause(err)
	}
	hasMicroversions := header.Get("OpenStack-API-Version") != "" || header.Get("X-OpenStack-Nova-API-Version") != ""
	if hasMicroversions {
		return listed, nil
	}
	_, err = c.probeCompute(ctx, s, usual, leastMicroversion)
	if cloud.MayPass(err) {
		return "", withoutCause(err)
	}
	if err != nil && refusalOf(err).status != http.StatusNotAcceptable {
		return listed, c.refuseLegacyAPI(ctx, s, listed)
	}
	tflog.Debug(ctx, "using another version of Nova's URL", map[string]any{"listed": listed, "used": usual})
	return usual, nil
}

// refuseLegacyAPI knows that API by its taking a microversion that does not exist.
// Any other fault of the endpoint is left for the first real call to report.
func (c *client) refuseLegacyAPI(ctx context.Context, s *session, endpoint string) error {
	_, err := c.probeCompute(ctx, s, endpoint, "2.9999")
	takesAnyVersion := err == nil
	if !takesAnyVersion {
		return nil
	}
	return cloud.Invalidf(cloudField, "%s is Nova's legacy API, which cannot tag a server as it is created; "+
		"give the URL of its v2.1 API as %s in clouds.yaml", endpoint, nova.key("endpoint_override"))
}

// probeCompute makes a call that every user of the provider is allowed.
func (c *client) probeCompute(ctx context.Context, s *session, endpoint, microversion string) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	api := c.serviceClient(nova, endpoint, s.token, cloud.MaxReplyBytes)
	api.Microversion = microversion
	accept := &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK}}
	resp, err := api.Get(ctx, endpoint+"os-availability-zone", nil, accept) //nolint:bodyclose // gophercloud closes it.
	if err != nil {
		return nil, c.classify("find Nova's API at "+endpoint, err)
	}
	return resp.Header, nil
}
