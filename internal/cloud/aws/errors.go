package aws

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// refusal is an error that AWS answered with.
type refusal struct{ action, code, message string }

func (r *refusal) Error() string {
	return fmt.Sprintf("AWS answered %s with %s: %s", r.action, r.code, r.message)
}

// unsent wraps the failure of a request that never left, and so had no effect.
type unsent struct{ error }

func (u unsent) Unwrap() error { return u.error }

// interrupted is the error of a call whose context ended before it was sent.
func interrupted(err error) *cloud.Error {
	return cloud.Errorf(cloud.Transient, "the call to AWS was not begun: %w", unsent{err})
}

// refusalOf returns AWS's answer, or the zero refusal if it gave none.
func refusalOf(err error) refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return *r
	}
	return refusal{}
}

func hasCode(err error, codes ...string) bool { return slices.Contains(codes, refusalOf(err).code) }

// kinds holds the codes that the HTTP status alone would misjudge.
var kinds = map[string]cloud.ErrorKind{
	"InsufficientInstanceCapacity":         cloud.NoCapacity,
	"InsufficientAddressCapacity":          cloud.NoCapacity,
	"InsufficientCapacity":                 cloud.NoCapacity,
	"InsufficientHostCapacity":             cloud.NoCapacity,
	"InsufficientReservedInstanceCapacity": cloud.NoCapacity,
	"InsufficientVolumeCapacity":           cloud.NoCapacity,
	"InsufficientFreeAddressesInSubnet":    cloud.NoCapacity,
	"InvalidSubnetID.NotFound":             cloud.NoCapacity,
	"ReservationCapacityExceeded":          cloud.NoCapacity,
	"SpotMaxPriceTooLow":                   cloud.NoCapacity,
	"UnavailableHostRequirements":          cloud.NoCapacity,
	"UnfulfillableCapacity":                cloud.NoCapacity,
	"VolumeTypeNotAvailableInZone":         cloud.NoCapacity,

	"RequestLimitExceeded": cloud.Throttled,
	"RequestThrottled":     cloud.Throttled,
	"Throttling":           cloud.Throttled,
	"ThrottlingException":  cloud.Throttled,

	"ConcurrentTagAccess":   cloud.Transient,
	"IDPCommunicationError": cloud.Transient,

	"AddressLimitExceeded":            cloud.Quota,
	"AttachmentLimitExceeded":         cloud.Quota,
	"InstanceLimitExceeded":           cloud.Quota,
	"MaxIOPSLimitExceeded":            cloud.Quota,
	"MaxSpotInstanceCountExceeded":    cloud.Quota,
	"NetworkInterfaceLimitExceeded":   cloud.Quota,
	"TooManyRegistrationsForTargetId": cloud.Quota,
	"TooManyTargets":                  cloud.Quota,
	"VcpuLimitExceeded":               cloud.Quota,
	"VolumeLimitExceeded":             cloud.Quota,

	"AccessDenied":          cloud.Denied,
	"AuthFailure":           cloud.Denied,
	"Blocked":               cloud.Denied,
	"ExpiredToken":          cloud.Denied,
	"OperationNotPermitted": cloud.Denied,
	"OptInRequired":         cloud.Denied,
	"PendingVerification":   cloud.Denied,
	"RequestExpired":        cloud.Denied,
	"UnauthorizedOperation": cloud.Denied,
}

// fields holds the setting at fault, by the part of a code before its first dot.
var fields = map[string]cloud.Field{
	"InvalidAMIID":              cloud.Field(constraints.ImageID),
	"InvalidBlockDeviceMapping": FieldRootVolume,
	"InvalidGroup":              FieldSecurityGroupIDs,
	"InvalidKeyPair":            FieldKeyName,
	"InvalidLaunchTemplateId":   FieldLaunchTemplate,
	"InvalidLaunchTemplateName": FieldLaunchTemplate,
	"InvalidUserData":           cloud.FieldUserData,
	"TagLimitExceeded":          cloud.FieldLabels,
}

func (r *refusal) kind(status int) cloud.ErrorKind {
	if kind, ok := kinds[r.code]; ok {
		return kind
	}
	switch {
	// Another type or zone may support it, whatever the message says.
	case r.code == "Unsupported" && r.action == "RunInstances":
		return cloud.NoCapacity
	case status == http.StatusTooManyRequests:
		return cloud.Throttled
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return cloud.Denied
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return cloud.Transient
	default:
		return cloud.Invalid
	}
}

// classify turns the error of an SDK call into ours.
func (s *session) classify(err error) *cloud.Error {
	e := s.diagnose(err)
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		e.RetryAfter = cloud.RetryAfter(response.Response.Header)
	}
	return e
}

// diagnose gives an SDK call's error its kind, its field and its text.
func (s *session) diagnose(err error) *cloud.Error {
	action := "a call"
	if op, ok := errors.AsType[*smithy.OperationError](err); ok {
		action = op.OperationName
		err = op.Err
	}
	status := 0
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		status = response.HTTPStatusCode()
		err = response.Err
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return s.refused(&refusal{action, api.ErrorCode(), safeMessage(api.ErrorMessage())}, status)
	}
	if status >= http.StatusMultipleChoices {
		return s.refused(&refusal{action, fmt.Sprintf("HTTP %d", status), "the answer is not in AWS's format"}, status)
	}
	_, sendFailed := errors.AsType[*smithyhttp.RequestSendError](err)
	switch {
	case cannotConnect(err) && !s.reached.Load():
		return cloud.Invalidf(s.addressField(),
			"cannot connect to AWS for %s: %w; check the region, the endpoint and the network", action, unsent{err})
	case cannotConnect(err):
		return cloud.Errorf(cloud.Transient, "cannot connect to AWS for %s: %w", action, unsent{err})
	case sendFailed, status != 0, isContextError(err):
		return cloud.Errorf(cloud.Transient, "no usable answer from AWS to %s: %w", action, err)
	default:
		return cloud.Invalidf(s.addressField(), "cannot send %s to AWS: %w", action, unsent{err})
	}
}

// credentialCodes are the refusals that blame the credentials or the signature.
var credentialCodes = []string{
	"AuthFailure", "ExpiredToken", "InvalidClientTokenId", "RequestExpired", "SignatureDoesNotMatch",
}

// optionalActions has the service, as IAM names it, of each action that a group can
// do without, and that a policy or an endpoint is therefore likely to lack.
var optionalActions = map[string]string{
	"DeregisterTargets":       elbService,
	"DescribeInstanceStatus":  "ec2",
	"DescribeLoadBalancers":   elbService,
	"DescribeTargetGroups":    elbService,
	"DescribeTargetHealth":    elbService,
	"ModifyInstanceAttribute": "ec2",
	"RegisterTargets":         elbService,
}

// isUnimplemented reports whether the endpoint does not know the action.
func (r *refusal) isUnimplemented(status int) bool {
	return status == http.StatusNotImplemented || hasCode(r, "InvalidAction", "NoSuchVersion", "NotImplemented",
		"UnknownOperationException", "Unsupported", "UnsupportedOperation")
}

// refused makes our error of a refusal, with the setting at fault and advice where there is any.
func (s *session) refused(r *refusal, status int) *cloud.Error {
	family, _, _ := strings.Cut(r.code, ".")
	e := &cloud.Error{Kind: r.kind(status), Field: fields[family], Err: r}
	e.Missing = e.Field != "" && strings.Contains(r.code, "NotFound")
	service, isOptional := optionalActions[r.action]
	switch {
	case isOptional && hasCode(r, "AccessDenied", "UnauthorizedOperation"):
		e.Err = fmt.Errorf("%w; grant the permission %s:%s", r, service, r.action)
	case r.action == "DescribeInstanceStatus" && r.isUnimplemented(status):
		e.Kind = cloud.Denied
		e.Err = fmt.Errorf("%w; the endpoint does not offer status checks", r)
	case service == elbService && r.isUnimplemented(status):
		e.Kind = cloud.Invalid
		e.Field = FieldTargetGroupARNs
		e.Err = fmt.Errorf("%w; the endpoint does not offer Elastic Load Balancing; leave the provider's endpoint out, "+
			"and set AWS_ENDPOINT_URL_EC2, AWS_ENDPOINT_URL_STS and AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING_V2", r)
	case r.code == "AddressLimitExceeded":
		e.Err = fmt.Errorf("%w; keep_address with allocate-public-ip takes an Elastic IP for each key; "+
			"ask AWS to raise the quota, which starts at 5 in each region", r)
	case r.code == "AttachmentLimitExceeded":
		e.Err = fmt.Errorf("%w; give the machines fewer volumes, or a larger instance type", r)
	case r.code == "Gateway.NotAttached":
		e.Field = cloud.Field(constraints.AllocatePublicIP)
		e.Err = fmt.Errorf("%w; a kept public address needs an internet gateway in the VPC", r)
	case e.Kind == cloud.Quota:
		e.Err = fmt.Errorf("%w; ask AWS to raise the quota, or build fewer or smaller machines", r)
	case r.code == "UnauthorizedOperation":
		e.Err = fmt.Errorf("%w; grant the permissions that the provider's AWS guide lists", r)
	case strings.Contains(r.message, "is not a valid tag key"):
		e.Field = cloud.FieldLabels
		e.Err = fmt.Errorf("%w; the instance shows its tags in its metadata, which may be the account's default; "+
			"rename the label, or set aws.metadata_options.instance_metadata_tags to disabled", r)
	case strings.Contains(r.message, "not eligible for Free Tier"):
		e.Field = cloud.Field(constraints.InstanceType)
		e.Err = fmt.Errorf("%w; name only eligible types, such as t3.micro, in instance-type and "+
			"aws.fallback_instance_types, or move the account to a paid plan", r)
	case slices.Contains(credentialCodes, r.code):
		e.Field = s.config.credentialsField()
		e.Err = fmt.Errorf("%w; check the credentials, the region and this computer's clock", r)
	}
	return e
}

// safeMessage keeps the first line of a message, since the rest can quote the signed
// headers and so the session token.
func safeMessage(message string) string {
	message, _, _ = strings.Cut(message, "\n")
	message, _, _ = strings.Cut(message, "Encoded authorization failure message")
	return strings.TrimRight(message, ". ")
}

func cannotConnect(err error) bool {
	op, isOp := errors.AsType[*net.OpError](err)
	_, isDNS := errors.AsType[*net.DNSError](err)
	_, isCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, isNotTLS := errors.AsType[tls.RecordHeaderError](err)
	isDial := isOp && (op.Op == "dial" || op.Op == "proxyconnect")
	return isDial || isDNS || isCertificate || isNotTLS || errors.Is(err, http.ErrSchemeMismatch)
}

func isContextError(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// addressField is the argument to point at when AWS cannot be reached.
func (s *session) addressField() cloud.Field {
	if s.config.Endpoint != "" {
		return cloud.ProviderField("endpoint")
	}
	return cloud.ProviderField("region")
}

// missingf makes an Invalid error about something that may be about to exist.
func missingf[F cloud.Field | constraints.Key](field F, format string, args ...any) *cloud.Error {
	e := cloud.Invalidf(field, format, args...)
	e.Missing = true
	return e
}

// blame names the setting at fault in an Invalid error that names none.
func blame(field cloud.Field, err error) error {
	if e, ok := errors.AsType[*cloud.Error](err); ok && e.Kind == cloud.Invalid && e.Field == "" {
		e.Field = field
	}
	return err
}

// isBadSpec tells an error in the spec from one in reaching AWS.
func isBadSpec(err error) bool {
	field := string(cloud.FieldOf(err))
	return cloud.KindOf(err) == cloud.Invalid && field != "" && !strings.HasPrefix(field, string(cloud.ProviderField("")))
}

// reclassified gives an error another kind, and no field.
func reclassified(kind cloud.ErrorKind, err error) error {
	if e, ok := errors.AsType[*cloud.Error](err); ok {
		return &cloud.Error{Kind: kind, Err: e.Err}
	}
	return err
}
