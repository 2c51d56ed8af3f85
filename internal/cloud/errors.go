package cloud

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

// ErrorKind classifies a failure by what can be done about it.
type ErrorKind string

// The kinds of failure.
const (
	NoCapacity ErrorKind = "no capacity" // this zone has no room for this spec: try another
	HostTaken  ErrorKind = "host taken"  // the host is no longer free or fit: look again
	BootFailed ErrorKind = "boot failed" // this try failed: remove what is left and try elsewhere
	Throttled  ErrorKind = "throttled"   // refused for rate, with no effect: wait
	Transient  ErrorKind = "outage"      // the cloud is failing or out of reach: wait
	Unsettled  ErrorKind = "unsettled"   // a launch may have taken effect: do not try elsewhere
	Quota      ErrorKind = "quota"       // no other zone helps: stop
	Invalid    ErrorKind = "invalid"     // the configuration is wrong: stop
	Denied     ErrorKind = "denied"      // credentials, permissions or a lock: stop
)

// Field names the setting that an error is about: a constraint key, or the
// path of an argument with its parts joined by dots. Each driver has constants
// for the arguments of its own block.
type Field string

// The arguments that every cloud has.
const (
	FieldUserData Field = "user_data"
	FieldLabels   Field = "labels"
)

// ProviderField names an argument of the cloud's block in the provider
// configuration, such as "api_key".
func ProviderField(name string) Field { return Field("provider." + name) }

// Error is a failed cloud call, classified so that callers never parse its text.
// The text reaches users and state: it says why and what to do, and holds no secret.
type Error struct {
	Kind  ErrorKind
	Field Field // empty if no one setting is at fault
	// Missing marks an Invalid reference to something that does not exist yet, and
	// that another resource of the same apply may be about to create.
	Missing bool
	// CanCompromise marks a NoCapacity that a Request with Compromise may get past.
	// The answer to such a request never has it.
	CanCompromise bool
	RetryAfter    time.Duration // the wait that the cloud asked for, if any
	// Final marks a Transient or Throttled failure that Retry does not repeat: the reply
	// was past a limit, or Retry has already given up.
	Final bool
	Err   error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf makes an error of the given kind.
func Errorf(kind ErrorKind, format string, args ...any) *Error {
	return &Error{Kind: kind, Err: fmt.Errorf(format, args...)}
}

// Invalidf makes an Invalid error about one setting or constraint.
func Invalidf[F Field | constraints.Key](field F, format string, args ...any) *Error {
	return &Error{Kind: Invalid, Field: Field(field), Err: fmt.Errorf(format, args...)}
}

// KindOf returns the kind of err: "" for nil, and Transient if it is
// unclassified, as a context's error is.
func KindOf(err error) ErrorKind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	if err != nil {
		return Transient
	}
	return ""
}

// MayPass reports whether waiting may cure the failure, which then says nothing about the request.
func MayPass(err error) bool {
	kind := KindOf(err)
	return kind == Transient || kind == Throttled
}

// IsFinal reports whether err, or any error that it wraps, is marked Final.
func IsFinal(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (e.Final || IsFinal(e.Err))
}

// IsMissing reports whether err is marked Missing.
func IsMissing(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Missing
}

// CanCompromise reports whether err is marked CanCompromise.
func CanCompromise(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.CanCompromise
}

// Classified returns nil or an *Error as it is. It takes any other error for the
// end of a context, and makes it Transient.
func Classified(err error) error {
	if _, ok := errors.AsType[*Error](err); ok || err == nil {
		return err
	}
	return Errorf(Transient, "stopped waiting for the cloud: %w", err)
}

// FieldOf returns the setting that err is about, or "".
func FieldOf(err error) Field {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Field
	}
	return ""
}

// RefuseOtherKeys returns an Invalid error for the first constraint that is not
// among those the cloud honours, so that none is ever ignored.
func RefuseOtherKeys(cloudName string, v constraints.Value, honoured ...constraints.Key) error {
	honoured = append(slices.Clone(honoured), constraints.Zones)
	slices.Sort(honoured)
	for _, key := range v.Keys() {
		if !slices.Contains(honoured, key) {
			return Invalidf(key, "%s cannot honour the constraint %s; it honours %s",
				cloudName, key, constraints.JoinKeys(slices.Compact(honoured)))
		}
	}
	return nil
}

// Choices lists names for a message, sorted and cut to a readable length.
func Choices(names []string) string {
	const most = 30
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	default:
		return strings.Join(names, ", ")
	}
}
