package acceptance

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// The clouds, spelled like their blocks.
const (
	onMAAS      = "maas"
	onOpenStack = "openstack"
	onAWS       = "aws"
)

// settings is what the ZONED_ACC_* variables say.
type settings struct {
	cloud, image, pool string
	constraints        constraints.Layer
	networks, subnets  []string
	patience           time.Duration
	local              bool
}

func readSettings(getenv func(string) string) (settings, error) {
	get := func(name string) string { return strings.TrimSpace(getenv("ZONED_ACC_" + name)) }
	s := settings{
		cloud: get("CLOUD"), image: get("IMAGE"), pool: get("POOL"), local: get("LOCAL") == "1",
		networks: splitList(get("NETWORKS")), subnets: splitList(get("SUBNET_IDS")),
	}
	switch {
	case s.cloud == "":
		return settings{}, nil
	case !slices.Contains([]string{onMAAS, onOpenStack, onAWS}, s.cloud):
		return s, fmt.Errorf("ZONED_ACC_CLOUD is %q; set it to maas, openstack or aws", s.cloud)
	case s.image == "":
		return s, errors.New("set ZONED_ACC_IMAGE to an image that boots on the cloud")
	case s.local && !onLoopback(s.cloud, getenv):
		return s, errors.New("ZONED_ACC_LOCAL is only for the servers that scripts/testacc starts on loopback")
	}
	var err error
	s.constraints, err = constraints.Parse(get("CONSTRAINTS"))
	if err != nil {
		return s, fmt.Errorf("ZONED_ACC_CONSTRAINTS: %w", err)
	}
	s.patience, err = time.ParseDuration(cmp.Or(get("PATIENCE"), "45m"))
	if err != nil || s.patience <= 0 {
		return s, fmt.Errorf("ZONED_ACC_PATIENCE is %q; give a duration such as 20m", get("PATIENCE"))
	}
	return s, nil
}

func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// onLoopback reports whether the cloud's address is loopback, and nothing overrides it.
func onLoopback(cloud string, getenv func(string) string) bool {
	names := map[string][]string{
		onMAAS:      {"MAAS_API_URL"},
		onOpenStack: {"OS_AUTH_URL", "OS_CLOUD"},
		onAWS: {
			"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_EC2", "AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING_V2",
			"AWS_PROFILE", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
		},
	}[cloud]
	address, err := url.Parse(getenv(names[0]))
	if err != nil || slices.ContainsFunc(names[1:], func(name string) bool { return getenv(name) != "" }) {
		return false
	}
	ip, err := netip.ParseAddr(address.Hostname())
	return err == nil && ip.IsLoopback()
}

// lag is how long the cloud's reads may trail its writes.
func (s settings) lag() time.Duration {
	if s.cloud == onAWS && !s.local {
		return 2 * time.Minute
	}
	return 0
}

// cloudArguments returns what the variables put in a group's block for the cloud.
func (s settings) cloudArguments() string {
	switch {
	case s.cloud == onMAAS && s.pool != "":
		return fmt.Sprintf("pool = %q", s.pool)
	case s.cloud == onOpenStack && s.networks != nil:
		return "networks = " + hclList(s.networks...)
	case s.cloud == onAWS && s.subnets != nil:
		return "subnet_ids = " + hclList(s.subnets...)
	}
	return ""
}

func hclList(items ...string) string {
	text, _ := json.Marshal(items) // Strings always encode.
	return string(text)
}

func TestSettingsRefuseWhatIsUnclearOrUnsafe(t *testing.T) {
	const (
		aws  = "ZONED_ACC_CLOUD=aws ZONED_ACC_IMAGE=noble "
		lab  = "ZONED_ACC_CLOUD=openstack ZONED_ACC_IMAGE=debian ZONED_ACC_LOCAL=1 "
		moto = aws + "ZONED_ACC_LOCAL=1 "
	)
	for variables, blamed := range map[string]string{
		"ZONED_ACC_CLOUD=gcp":                                 "ZONED_ACC_CLOUD",
		"ZONED_ACC_CLOUD=aws":                                 "ZONED_ACC_IMAGE",
		aws + "ZONED_ACC_CONSTRAINTS=colour=red":              "ZONED_ACC_CONSTRAINTS",
		aws + "ZONED_ACC_PATIENCE=20":                         "ZONED_ACC_PATIENCE",
		lab + "OS_AUTH_URL=https://keystone.invalid":          "ZONED_ACC_LOCAL",
		lab + "OS_AUTH_URL=http://127.0.0.1:1 OS_CLOUD=other": "ZONED_ACC_LOCAL",
		moto: "ZONED_ACC_LOCAL",
		moto + "AWS_ENDPOINT_URL=http://127.0.0.1:1 AWS_PROFILE=other": "ZONED_ACC_LOCAL",
	} {
		env := parseEnvironment(strings.Fields(variables))
		_, err := readSettings(func(name string) string { return env[name] })
		if err == nil || !strings.Contains(err.Error(), blamed) {
			t.Errorf("with %s, got %v; want an error about %s", variables, err, blamed)
		}
	}
}
