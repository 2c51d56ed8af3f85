package aws

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// requestTimeout is set on the HTTP client, not on a context, because the SDK
// fetches credentials under a context that never ends.
const requestTimeout = 45 * time.Second

// session is the actions of the SDK's clients, and their credentials.
type session struct {
	ec2         ec2Actions
	elb         elbActions
	sts         *sts.Client
	region      string
	credentials sdk.CredentialsProvider
	config      Config
	// reached says that a call has succeeded, so that the address and the
	// credentials are right, and a failure to connect is worth waiting out.
	reached atomic.Bool
}

func newSession(ctx context.Context, c Config) (*session, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	// The endpoint is ours, else the service's own, else the environment's for all services.
	// The driver repeats calls itself, since the SDK would repeat a refusal for capacity, which is
	// an HTTP 500. The credential chain's other clients keep the SDK's repeats.
	//
	// Loading needs routeSTS, which reads cfg only later, when a client is built or called.
	var cfg sdk.Config
	routeSTS := func(o *sts.Options) {
		o.BaseEndpoint = cmp.Or(c.endpointFor("sts"), o.BaseEndpoint, cfg.BaseEndpoint)
		o.HTTPClient = c.httpClient(o.HTTPClient)
		o.Retryer = sdk.NopRetryer{}
	}
	routeEC2 := func(o *ec2.Options) {
		o.BaseEndpoint = cmp.Or(c.endpointFor("ec2"), o.BaseEndpoint, cfg.BaseEndpoint)
		o.HTTPClient = c.httpClient(o.HTTPClient)
		o.Retryer = sdk.NopRetryer{}
	}
	cfg, err := config.LoadDefaultConfig(ctx, c.loadOptions(routeSTS)...)
	if err != nil {
		return nil, loadError(err)
	}
	if cfg.Region == "" {
		return nil, cloud.Invalidf(cloud.ProviderField("region"),
			"no AWS region is set; set region, AWS_REGION, or the region of the profile")
	}
	if role := c.AssumeRole; role.RoleARN != "" {
		client := sts.NewFromConfig(cfg, routeSTS)
		provider := stscreds.NewAssumeRoleProvider(client, role.RoleARN, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = role.sessionName()
			o.ExternalID = optional(role.ExternalID)
			o.Duration = role.Duration
		})
		cfg.Credentials = sdk.NewCredentialsCache(provider)
	}
	ec2Client := ec2.NewFromConfig(cfg, routeEC2)
	// Instances that are not at AWS have no target groups there.
	besideEC2 := unlessAWS(ec2Client.Options().BaseEndpoint)
	routeELB := func(o *elb.Options) {
		o.BaseEndpoint = cmp.Or(c.endpointFor(elbService), o.BaseEndpoint, cfg.BaseEndpoint, besideEC2)
		o.HTTPClient = c.httpClient(o.HTTPClient)
		o.Retryer = sdk.NopRetryer{}
	}
	return &session{
		ec2:         ec2ActionsOf(ec2Client),
		elb:         elbActionsOf(elb.NewFromConfig(cfg, routeELB)),
		sts:         sts.NewFromConfig(cfg, routeSTS),
		region:      cfg.Region,
		credentials: cfg.Credentials,
		config:      c,
	}, nil
}

func (c Config) loadOptions(routeSTS func(*sts.Options)) []func(*config.LoadOptions) error {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(c.Region),
		config.WithSharedConfigProfile(c.Profile),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(requestTimeout)),
		config.WithLogger(logging.Nop{}),
		config.WithAPIOptions([]func(*middleware.Stack) error{addBodyCheck}),
		// The mode "auto" asks the instance metadata service while loading.
		config.WithDefaultsMode(sdk.DefaultsModeLegacy),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = chainSTS{client, routeSTS}
			}
		}),
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = chainSTS{client, routeSTS}
			}
		}),
	}
	// The user agent is a load option, so that the credential chain's own clients send it too.
	for product := range strings.FieldsSeq(c.UserAgent) {
		name, version, _ := strings.Cut(product, "/")
		addProduct := awsmiddleware.AddUserAgentKeyValue(name, version)
		options = append(options, config.WithAPIOptions([]func(*middleware.Stack) error{addProduct}))
	}
	if c.AccessKey != "" {
		keys := credentials.NewStaticCredentialsProvider(c.AccessKey, c.SecretKey, c.Token)
		options = append(options, config.WithCredentialsProvider(keys))
	}
	return options
}

// httpClient returns the SDK's client, unless a test carries the calls.
func (c Config) httpClient(client sdk.HTTPClient) sdk.HTTPClient {
	if c.Transport != nil {
		return &http.Client{Transport: c.Transport, Timeout: requestTimeout}
	}
	return client
}

// chainSTS routes a client of the SDK's credential chain. The SDK builds those
// before it has read the endpoint, so they would go to AWS regardless.
type chainSTS struct {
	client *sts.Client
	route  func(*sts.Options)
}

func (c chainSTS) AssumeRole(
	ctx context.Context, in *sts.AssumeRoleInput, options ...func(*sts.Options),
) (*sts.AssumeRoleOutput, error) {
	return c.client.AssumeRole(ctx, in, append(options, c.route)...)
}

func (c chainSTS) AssumeRoleWithWebIdentity(ctx context.Context, in *sts.AssumeRoleWithWebIdentityInput,
	options ...func(*sts.Options),
) (*sts.AssumeRoleWithWebIdentityOutput, error) {
	return c.client.AssumeRoleWithWebIdentity(ctx, in, append(options, c.route)...)
}

// optional returns nil for the zero value, so that only what was set is sent.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
