package acceptance

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/testing/cloudtest"
)

// fullZone is a proxy for moto, which never lacks room. It refuses the launches in one zone as EC2 would.
type fullZone struct {
	moto     http.Handler
	zone     string
	hasRoom  atomic.Bool
	refusals atomic.Int64
}

func (z *fullZone) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	form, _ := url.ParseQuery(string(body))
	launchesThere := form.Get("Action") == "RunInstances" && form.Get("Placement.AvailabilityZone") == z.zone
	if !launchesThere || z.hasRoom.Load() {
		z.moto.ServeHTTP(reply, r)
		return
	}
	z.refusals.Add(1)
	reply.WriteHeader(http.StatusInternalServerError)
	_, _ = io.WriteString(reply, "<Response><Errors><Error><Code>InsufficientInstanceCapacity</Code>"+
		"<Message>The zone has no capacity.</Message></Error></Errors></Response>")
}

func TestMotoKeysKeepTheirVolumesAndAddresses(t *testing.T) {
	r, _ := newMotoRig(t)
	zones := []string{"us-east-1a", "us-east-1b", "us-east-1c"}
	full := &fullZone{moto: passToMoto(t), zone: zones[0]}
	proxy := httptest.NewServer(full)
	t.Cleanup(proxy.Close)

	r.login = fmt.Sprintf("endpoint = %q", proxy.URL)
	r.constraints += " allocate-public-ip=true"
	runStatefulLife(r, zones, func() {
		if full.refusals.Load() == 0 {
			t.Fatal("the full zone was never tried")
		}
		full.hasRoom.Store(true)
	})
}

func TestMotoBelongingsConform(t *testing.T) {
	needLocal(t, onAWS)
	spec := target.spec()
	spec.Constraints.AllocatePublicIP = constraints.Yes
	cloudtest.RunBelongings(t, cloudtest.Target{Spec: spec, Patience: target.patience, NewDriver: newDriver})
	wantEmptyIfLocal(t, newAWSWitness(t))
}
