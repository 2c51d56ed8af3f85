package sim

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"time"
)

// Op is what a call does, in terms common to the clouds.
type Op string

// The ops. Only Auth and Read change nothing.
const (
	Auth   Op = "auth"
	Read   Op = "read"
	Launch Op = "launch" // allocate, create server, RunInstances
	Start  Op = "start"  // deploy, create floating IP
	Mark   Op = "mark"   // annotations, metadata, tags
	Delete Op = "delete"
)

// Call is one request.
type Call struct {
	Op   Op
	Name string // the API's own name for it, such as "RunInstances"
	Text string // the request's URI and body, as sent
}

// Fault is what goes wrong with one call.
type Fault string

// The faults.
const (
	None      Fault = ""
	Throttle  Fault = "throttle"   // refused for rate; no effect
	Outage    Fault = "outage"     // 503; no effect
	Drop      Fault = "drop"       // the connection drops; no effect
	LostReply Fault = "lost reply" // takes effect, then the connection drops
	LateError Fault = "late error" // takes effect, then answers as an outage
	SlowLost  Fault = "slow lost"  // the connection drops, and it takes effect LateBy later
	Stall     Fault = "stall"      // takes effect, and never answers
)

// The faults that spoil the body of a successful reply. The call takes effect, and
// keeps its status and headers. A reply that has nothing to spoil is left as it is.
const (
	Blank     Fault = "blank"     // no body
	Truncated Fault = "truncated" // the first half of the body
	Hollow    Fault = "hollow"    // a well-formed document with nothing in it, not even a list
	Empty     Fault = "empty"     // a listing with no items; a read by ID is not a listing
	NoID      Fault = "no ID"     // nothing in the reply has its ID
	NoState   Fault = "no state"  // nothing in the reply has its state or status
)

// SpoiltReplies lists the faults that spoil the body of a reply.
func SpoiltReplies() []Fault { return []Fault{Blank, Truncated, Hollow, Empty, NoID, NoState} }

// LateBy is how long after the connection drops a SlowLost call takes effect.
const LateBy = 800 * time.Millisecond

// Script picks the fault of each call. It runs concurrently, before the call,
// and may sleep or use Fleet.Do.
type Script func(Call) Fault

// SetScript replaces the script. Nil clears it.
func (f *Fleet) SetScript(script Script) {
	f.callMu.Lock()
	defer f.callMu.Unlock()
	f.script = script
}

// FirstCalls scripts a fault for the first n calls of one op.
func FirstCalls(n int, op Op, fault Fault) Script {
	var seen atomic.Int64
	return func(c Call) Fault {
		if c.Op == op && seen.Add(1) <= int64(n) {
			return fault
		}
		return None
	}
}

// TakeCalls returns the calls received since it was last called.
func (f *Fleet) TakeCalls() []Call {
	f.callMu.Lock()
	defer f.callMu.Unlock()
	calls := f.calls
	f.calls = nil
	return calls
}

// Count returns how many of the calls have one of the ops.
func Count(calls []Call, ops ...Op) (n int) {
	for _, c := range calls {
		if slices.Contains(ops, c.Op) {
			n++
		}
	}
	return n
}

// Front is one cloud's HTTP API, without faults.
type Front interface {
	http.Handler
	// Classify says what a request does. It must not read r.Body.
	Classify(r *http.Request, body []byte) (op Op, name string)
	// Refuse writes the cloud's answer for Throttle or Outage.
	Refuse(w http.ResponseWriter, r *http.Request, fault Fault)
}

// Serve returns a handler that logs each call and applies the script to it.
func (f *Fleet) Serve(front Front) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		op, name := front.Classify(r, body)

		call := Call{op, name, r.URL.RequestURI() + " " + string(body)}
		switch fault := f.record(call); fault {
		case None:
			front.ServeHTTP(w, r)
		case Throttle, Outage:
			front.Refuse(w, r, fault)
		case LateError:
			front.ServeHTTP(httptest.NewRecorder(), r)
			front.Refuse(w, r, Outage)
		case SlowLost:
			late := r.Clone(context.WithoutCancel(r.Context()))
			time.AfterFunc(LateBy, func() { front.ServeHTTP(httptest.NewRecorder(), late) })
			panic(http.ErrAbortHandler)
		case LostReply, Stall:
			front.ServeHTTP(httptest.NewRecorder(), r)
			if fault == Stall {
				<-r.Context().Done()
			}
			panic(http.ErrAbortHandler)
		case Blank, Truncated, Hollow, Empty, NoID, NoState:
			whole := httptest.NewRecorder()
			front.ServeHTTP(whole, r)
			writeSpoilt(w, whole, call, fault)
		case Drop:
			panic(http.ErrAbortHandler)
		}
	})
}

func (f *Fleet) record(call Call) Fault {
	f.callMu.Lock()
	f.calls = append(f.calls, call)
	script := f.script
	f.callMu.Unlock()
	if script == nil {
		return None
	}
	return script(call)
}
