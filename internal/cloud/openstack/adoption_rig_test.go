package openstack

import (
	"net/http"
	"strings"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/novaapi"
)

func (r *rig) foreign() string { return r.front.AddForeign(novaapi.User, "az1", "debian") }

// byHand creates a server through the API, as another tool would.
func (r *rig) byHand(changes ...func(*createBody)) string {
	r.Helper()
	body := createBody{Server: newServer{
		Name: "legacy", Zone: "az1", Flavor: novaapi.ID("flavor", "small"), Image: novaapi.ID("image", "debian"),
		Networks: []networkChoice{{ID: novaapi.ID("network", "private")}},
	}}
	for _, change := range changes {
		change(&body)
	}
	var reply serverReply
	r.ok(r.api.do(r.Context(), request{service: nova, method: http.MethodPost, path: "servers", body: body, reply: &reply}))
	return reply.Server.ID
}

// onRootVolume boots the server from a new volume of the type "standard".
func (r *rig) onRootVolume(sizeGiB int, goesWithServer bool) func(*createBody) {
	var reply volumeReply
	body := map[string]any{"volume": map[string]any{"size": sizeGiB, "imageRef": novaapi.ID("image", "debian")}}
	r.ok(r.api.do(r.Context(), request{service: cinder, method: http.MethodPost, path: "volumes", body: body, reply: &reply}))
	return withDevice(reply.Volume.ID, 0, goesWithServer)
}

func withDevice(volumeID string, bootIndex int, goesWithServer bool) func(*createBody) {
	return func(b *createBody) {
		b.Server.BlockDevices = append(b.Server.BlockDevices, blockDevice{
			BootIndex: bootIndex, SourceType: "volume", SourceID: volumeID, DestinationType: "volume",
			DeleteOnTermination: goesWithServer,
		})
	}
}

// giveFloatingIP attaches one of the user's own to the server.
func (r *rig) giveFloatingIP(id string) {
	r.Helper()
	ports, err := r.portsOfMachines(r.Context(), []cloud.Machine{{ID: id}})
	r.ok(err)
	r.send(neutron, http.MethodPost, "floatingips",
		floatingIPBody{FloatingIP: newFloatingIP{NetworkID: novaapi.ID("network", "public"), PortID: ports[0].ID}})
}

func candidate(id string, changes ...func(*cloud.Request)) cloud.Candidate {
	req := member(0, changes...)
	return cloud.Candidate{ID: id, Marks: req.Marks, Spec: req.Spec, Labels: req.Labels}
}

// constrained replaces the constraints, and keeps the image unless they name one.
func (r *rig) constrained(text string) func(*cloud.Request) {
	if !strings.Contains(text, "image-id") {
		text += " image-id=debian"
	}
	parsed, err := constraints.Parse(text)
	r.ok(err)
	return func(req *cloud.Request) { req.Spec.Constraints = parsed.Value() }
}

func withSettings(edit func(*Settings)) func(*cloud.Request) {
	return func(req *cloud.Request) { editSettings(&req.Spec, edit) }
}

func (r *rig) appraise(c cloud.Candidate) cloud.Appraisal {
	r.Helper()
	appraisals, err := r.Appraise(r.Context(), []cloud.Candidate{c})
	r.ok(err)
	return appraisals[0]
}

func (r *rig) tryAdopting(candidates ...cloud.Candidate) ([]cloud.Machine, []error) {
	machines, errs := make([]cloud.Machine, len(candidates)), make([]error, len(candidates))
	r.Adopt(r.Context(), candidates, func(i int, m cloud.Machine, err error) { machines[i], errs[i] = m, err })
	return machines, errs
}

func (r *rig) adopt(c cloud.Candidate) cloud.Machine {
	r.Helper()
	machines, errs := r.tryAdopting(c)
	r.ok(errs...)
	return machines[0]
}

func (r *rig) read(id string) server {
	r.Helper()
	s, err := r.getServer(r.Context(), id)
	r.ok(err)
	return s
}

func (r *rig) wantAsForeign(id string) {
	r.Helper()
	s := r.read(id)
	equal(r.T, "metadata", s.Metadata, map[string]string{"team": "shop"})
	equal(r.T, "tags", s.Tags, []string{novaapi.ForeignTag})
}

// wantClauses wants one clause for each part, in order.
func (r *rig) wantClauses(what string, got []string, parts ...string) {
	r.Helper()
	if len(got) != len(parts) {
		r.Fatalf("the %s are %q; want %q", what, got, parts)
	}
	for i, part := range parts {
		if !strings.Contains(got[i], part) {
			r.Errorf("of the %s, %q lacks %q", what, got[i], part)
		}
	}
}
