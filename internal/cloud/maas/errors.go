package maas

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// powerAdvice is for a deploy or release that MAAS could not carry out.
const powerAdvice = "MAAS may be unable to switch that machine's power, " +
	"so check its BMC, and that a connected rack controller reaches it"

// lostReply is the error of a request that was sent, and got no reply that could be read.
type lostReply struct{ error }

func (e lostReply) Unwrap() error { return e.error }

// refusal is a reply other than 200.
type refusal struct {
	status int
	// decidedByMAAS says that MAAS itself judged the request. It is false for a
	// proxy's error page, and for a reply that only says when to try again.
	decidedByMAAS bool
	text          string
	parameters    []string // those that a 400 blames, sorted
}

func (r *refusal) Error() string {
	if r.text == "" {
		return fmt.Sprintf("MAAS answered %d %s", r.status, http.StatusText(r.status))
	}
	return fmt.Sprintf("MAAS answered %d: %s", r.status, r.text)
}

// blamesRequest says whether the status is a 4xx.
func (r *refusal) blamesRequest() bool {
	return r.status >= http.StatusBadRequest && r.status < http.StatusInternalServerError
}

// maasRefusal returns the refusal in err, if MAAS itself decided it. Otherwise it
// returns an empty refusal, whose status is 0. It never returns nil.
func maasRefusal(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok && r.decidedByMAAS {
		return r
	}
	return &refusal{}
}

// effect is what a failed write may have done, from least to most doubtful.
type effect int

const (
	didNotHappen    effect = iota
	mayHaveHappened        // the request is over, so a read shows what it did
	mayYetHappen           // MAAS may still be working on it, so a read may come too soon
)

// effectOf says what a write that failed with err may have done. For nil it is didNotHappen.
func effectOf(err error) effect {
	if _, ok := errors.AsType[lostReply](err); ok {
		return mayYetHappen
	}
	r, refused := errors.AsType[*refusal](err)
	switch {
	case !refused:
		return didNotHappen
	case r.status == http.StatusBadGateway, r.status == http.StatusGatewayTimeout:
		return mayYetHappen
	case r.status >= http.StatusInternalServerError:
		return mayHaveHappened
	default:
		return didNotHappen
	}
}

// during says what was being done when err happened, and keeps its kind and field.
// It returns nil if err is nil.
func during(err error, format string, args ...any) error {
	e, ok := errors.AsType[*cloud.Error](cloud.Classified(err))
	if !ok {
		return nil
	}
	wrapped := *e
	wrapped.Err = fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), e.Err)
	return &wrapped
}

// oneLine fits MAAS's words into a sentence of ours: one line of limited length, with no full stop.
func oneLine(text string) string {
	line := strings.Join(strings.Fields(text), " ")
	shortened := fmt.Sprintf("%.600s", line)
	return strings.TrimSuffix(shortened, ".")
}

// isWithheld says whether a read failed because this user, or this MAAS, does not allow it.
func isWithheld(err error) bool {
	return cloud.KindOf(err) == cloud.Denied || cloud.KindOf(err) == cloud.Invalid
}
